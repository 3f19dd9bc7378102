// Watches one pool's servers from the control thread, and publishes its topology.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "ringmux/backend/discovery.h"
#include "ringmux/routing/membership.h"
#include "ringmux/routing/topology.h"

namespace ringmux::routing {

// How the control thread reaches the workers.
class Audience {
 public:
  virtual ~Audience() = default;
  virtual void publish(std::shared_ptr<const Topology> topology) = 0;
  // Calls `done` once every request that the pool's workers have sent so far has its outcome.
  virtual void fence(std::shared_ptr<PoolState> pool, net::Callback done) = 0;
};

class Monitor final : Membership::Host {
 public:
  Monitor(net::Loop& loop, Audience& audience, unsigned workers);

  // Publishes nothing until each new server has been tried, or a second has passed, so that no
  // request fails for want of an address. Then it calls `on_published`.
  void configure(std::shared_ptr<const Settings> settings, net::Callback on_published);

  [[nodiscard]] const std::shared_ptr<PoolState>& state() const { return state_; }
  [[nodiscard]] const Settings& settings() const override { return *settings_; }

 private:
  struct Watched {
    std::unique_ptr<backend::Probe> probe;
    std::shared_ptr<std::vector<metrics::ServerCounters>> counters;
    bool wanted = false;
    bool configured = false;
  };

  backend::Probe* probe(const std::string& name) override;
  Membership* membership(const std::string& shard) override;
  void changed() override;
  void fence(net::Callback done) override;

  void rebuild();
  void add_shard(Topology& topology, std::size_t index);
  std::uint32_t add_node(Topology& topology, const std::string& name,
                         const std::optional<config::Address>& address, bool replicated);
  void gather_facts(Topology& topology);
  void learn_commands(backend::Probe& probe);
  [[nodiscard]] bool is_settled() const;

  net::Loop& loop_;
  Audience& audience_;
  std::shared_ptr<PoolState> state_;
  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<const Topology> published_;
  std::unique_ptr<backend::Discovery> discovery_;
  std::map<std::string, Watched> servers_;
  std::map<std::string, Membership> members_;
  std::shared_ptr<const protocol::resp::AnnouncedCommands> announced_;
  net::Micros commands_learned_at_ = 0;
  net::Micros learning_until_ = 0;
  net::Callback on_published_;
  net::Micros settle_by_ = 0;
  net::Timer rebuild_;
  net::Timer settle_;
  net::Lifetime lifetime_;
};

}  // namespace ringmux::routing
