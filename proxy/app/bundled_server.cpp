#include "ringmux/app/bundled_server.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

#include "ringmux/log/log.h"

namespace ringmux::app {
namespace {

constexpr std::chrono::seconds kLongestSilentStart{30};
constexpr rlim_t kMemcachedConnections = 4096;

}  // namespace

std::string ask_server(const std::string& socket, const std::string& line) {
  const Descriptor link(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 2};
  setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  sockaddr_un address{.sun_family = AF_UNIX};
  socket.copy(address.sun_path, sizeof address.sun_path - 1);
  if (connect(link.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) < 0) return "";

  const std::string request = line + "\r\n";
  send(link.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply(4096, '\0');
  reply.resize(std::max<ssize_t>(recv(link.get(), reply.data(), reply.size(), 0), 0));
  return reply;
}

BundledServer::BundledServer(const config::Pool& pool, std::size_t index, std::string socket,
                             std::shared_ptr<DataFolder> data)
    : label_(fmt::format("pool '{}': bundled server '{}'", pool.name, pool.servers[index].name)),
      redis_(pool.protocol == config::Protocol::kRedis),
      settings_(*pool.bundled),
      index_(index),
      socket_(std::move(socket)),
      data_(std::move(data)),
      child_(command()) {}

void BundledServer::await_ready() const {
  using Clock = std::chrono::steady_clock;
  for (auto last_heard = Clock::now(); Clock::now() - last_heard < kLongestSilentStart;) {
    const std::string reply = ask_server(socket_, redis_ ? "PING" : "version");
    if (reply.starts_with(redis_ ? "+PONG" : "VERSION")) return;
    if (reply.starts_with("-LOADING")) last_heard = Clock::now();
    if (const auto reason = child_.last_exit()) throw std::runtime_error(label_ + ": " + *reason);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  throw std::runtime_error(label_ + " does not answer");
}

void BundledServer::set_memory(std::size_t memory) {
  if (std::exchange(settings_.memory, memory) == memory) return;
  child_.set_arguments(command().arguments);
  const std::string reply =
      ask_server(socket_, redis_ ? fmt::format("CONFIG SET maxmemory {}", memory)
                                 : fmt::format("cache_memlimit {}", memory >> 20));
  if (!reply.starts_with(redis_ ? "+OK" : "OK")) {
    log::warning("{} takes its new memory limit only when it restarts; it said \"{}\"", label_,
                 reply);
  }
}

std::vector<std::string> BundledServer::redis_arguments() const {
  std::vector<std::string> arguments{"redis-server"};
  const auto set = [&](const std::string& name, const std::string& value) {
    arguments.insert(arguments.end(), {"--" + name, value});
  };
  set("port", "0");
  set("unixsocket", socket_);
  set("unixsocketperm", "700");
  set("loglevel", "warning");
  set("maxmemory", std::to_string(settings_.memory));
  set("maxmemory-policy", data_ ? "noeviction" : "allkeys-lru");
  set("save", settings_.persistence == config::Persistence::kSnapshot ? "60 1" : "");
  // Even a cache would load a dump.rdb that it found in the proxy's working directory.
  set("dir", data_ ? data_->shard(index_) : std::filesystem::path(socket_).parent_path());
  // Without this, a server whose last save fails would outlive the proxy.
  if (data_) set("shutdown-on-sigterm", "force");
  if (settings_.persistence == config::Persistence::kLog) {
    set("appendonly", "yes");
    // With `everysec`, Redis may acknowledge a write that it has not yet handed to the kernel.
    set("appendfsync", "always");
  }
  return arguments;
}

std::vector<std::string> BundledServer::memcached_arguments() const {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return {"memcached", "--unix-socket=" + socket_, "--threads=1",
          fmt::format("--memory-limit={}", settings_.memory >> 20),
          fmt::format("--conn-limit={}", std::min(descriptors.rlim_max, kMemcachedConnections)),
          // Heeded only by root. Changing user would cancel the signal that follows our death.
          "--user=root"};
}

Child::Command BundledServer::command() const {
  return {.label = label_,
          .arguments = redis_ ? redis_arguments() : memcached_arguments(),
          .package = redis_ ? "redis-server" : "memcached",
          .stop_signal = data_ ? SIGTERM : SIGKILL,
          .input = data_ ? data_->servers_lock() : -1};
}

}  // namespace ringmux::app
