#include "ringmux/app/bundled.h"

#include <fmt/core.h>

#include <map>
#include <optional>
#include <tuple>

#include "ringmux/app/bundled_server.h"
#include "ringmux/app/socket_folder.h"

namespace ringmux::app {

class BundledServers::Supervisor {
 public:
  ~Supervisor() { stop_all(running_); }

  void provide(config::Config& config) {
    Servers started;
    for (config::Pool& pool : config.pools) {
      if (pool.bundled) start_missing(pool, started);
    }
    for (const auto& [key, server] : started) server.await_ready();
    running_.merge(started);
  }

  void retain(const config::Config& config) {
    Servers unneeded = std::exchange(running_, {});
    for (const config::Pool& pool : config.pools) {
      if (!pool.bundled) continue;
      for (const config::Server& server : pool.servers) {
        auto entry = unneeded.extract(key_of(pool, server));
        if (!entry) continue;
        entry.mapped().set_memory(pool.bundled->memory);
        running_.insert(std::move(entry));
      }
    }
    stop_all(unneeded);
  }

 private:
  using Key = std::tuple<std::string, config::Protocol, std::string>;
  using Servers = std::map<Key, BundledServer>;

  static Key key_of(const config::Pool& pool, const config::Server& server) {
    return {pool.name, pool.protocol, server.name};
  }

  // Signals them all before waiting for any, so that they save side by side.
  static void stop_all(Servers& servers) {
    for (auto& [key, server] : servers) server.stop();
    servers.clear();
  }

  // Null for a cache. Throws if the pool's data would not survive these settings.
  std::shared_ptr<DataFolder> data_folder(const config::Pool& pool) const try {
    const config::Bundled& wanted = *pool.bundled;
    const auto running = running_.find(key_of(pool, pool.servers.front()));
    if (running == running_.end()) {
      if (wanted.persistence == config::Persistence::kNone) return nullptr;
      return std::make_shared<DataFolder>(pool);
    }
    const BundledServer& server = running->second;
    if (wanted.persistence != server.settings().persistence ||
        wanted.dir != server.settings().dir) {
      throw std::runtime_error(
          "a reload cannot change 'persistence' or 'dir', because the servers would lose their "
          "data");
    }
    if (server.data()) server.data()->check(pool);
    return server.data();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("pool '{}': {}", pool.name, error.what()));
  }

  void start_missing(config::Pool& pool, Servers& started) {
    const std::shared_ptr<DataFolder> data = data_folder(pool);
    if (!sockets_) sockets_.emplace();
    for (std::size_t index = 0; index < pool.servers.size(); ++index) {
      const Key key = key_of(pool, pool.servers[index]);
      auto entry = running_.find(key);
      const BundledServer& server =
          entry != running_.end()
              ? entry->second
              : started.try_emplace(key, pool, index, sockets_->new_socket(), data).first->second;
      pool.servers[index].address = {.path = server.socket()};
    }
  }

  std::optional<SocketFolder> sockets_;  // Made when first needed.
  Servers running_;
};

BundledServers::BundledServers() : supervisor_(std::make_unique<Supervisor>()) {}
BundledServers::~BundledServers() = default;
void BundledServers::provide(config::Config& config) { supervisor_->provide(config); }
void BundledServers::retain(const config::Config& config) { supervisor_->retain(config); }

}  // namespace ringmux::app
