// Takes a failed shard out of its pool, and lets it back only when no stale value can be read.
//
// It cleans in rounds while the pool serves: take the journal, wait for the writes in flight, and
// delete those keys from the shard and its stand-ins. The last, short round pauses the pool.
#pragma once

#include <memory>
#include <string>

#include "ringmux/routing/sweep.h"
#include "ringmux/routing/topology.h"

namespace ringmux::routing {

class Membership {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    [[nodiscard]] virtual const Settings& settings() const = 0;
    // Null if there is no such server.
    virtual backend::Probe* probe(const std::string& name) = 0;
    virtual Membership* membership(const std::string& shard) = 0;
    virtual void changed() = 0;
    // Publishes any change, and calls `done` when the requests sent before it have their outcomes.
    virtual void fence(net::Callback done) = 0;
  };

  Membership(net::Loop& loop, Host& host, std::string name);

  // Acts on the shard's health.
  void update();

  [[nodiscard]] const Standing& standing() const { return standing_; }
  [[nodiscard]] const std::shared_ptr<Journal>& journal() const { return journal_; }
  [[nodiscard]] bool pauses_pool() const { return last_round_; }

 private:
  void leave();
  void try_rejoin();
  void ask_leave_to_rejoin(backend::Probe& probe);
  void start_round();
  void clean();
  void end_round();
  void give_up();
  void rejoin();
  void sweep();
  [[nodiscard]] const config::Pool& pool() const { return host_.settings().config; }

  net::Loop& loop_;
  Host& host_;
  std::string name_;
  Standing standing_;
  std::shared_ptr<Journal> journal_ = std::make_shared<Journal>();
  Journal::Record round_;
  unsigned rounds_ = 0;  // 0 unless it is being cleaned.
  bool last_round_ = false;
  bool admitted_ = false;  // A Redis server may rejoin although its journal is incomplete.
  // Stand-ins may hold unrecorded copies of its keys, which a second ejection would bring back.
  bool left_copies_behind_ = false;
  net::Micros not_before_ = 0;
  std::unique_ptr<Sweep> sweep_;
  net::Timer timer_;
  net::Lifetime attempt_;
};

}  // namespace ringmux::routing
