// Everything of one worker that faces clients: a roster per pool, and the connections not yet in
// one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ringmux/client/greeter.h"
#include "ringmux/client/roster.h"

namespace ringmux::client {

// What a client is told when there is no room for it.
std::string_view too_many_clients(config::Protocol protocol);

class Lobby {
 public:
  // The one or two pools that listen on an address.
  using Door = std::span<Roster* const>;

  // `all` lists every worker's lobby, this one at `index`.
  Lobby(net::Loop& loop, unsigned index, const std::vector<Lobby*>& all);

  // Gives a new connection to the worker that has the fewest.
  void accept(const std::string& door, net::Socket socket);
  void apply(std::shared_ptr<const routing::Topology> topology);
  void fence(const routing::PoolState* pool, const std::shared_ptr<void>& token);
  // Ends a pool: its clients have `grace` to finish. Keeps `token` until they are gone.
  void retire(const routing::PoolState* pool, std::chrono::milliseconds grace,
              std::shared_ptr<void> token);

  // Joins what `describe` says of the pool's roster on each worker, and calls `done` on this one.
  void survey(const routing::PoolState* pool,
              const std::function<std::string(const Roster&)>& describe,
              std::function<void(const std::string&)> done);

  [[nodiscard]] Door door(const std::string& address) const;
  void dismiss(Greeter& greeter);
  std::uint64_t next_client_id() { return ++clients_seen_ * all_.size() + index_; }
  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] unsigned index() const { return index_; }

 private:
  struct Entry {
    std::unique_ptr<Roster> roster;
    net::Micros retired_at = 0;
    net::Micros deadline = 0;
    std::shared_ptr<void> token;
  };

  void greet(const std::string& door, Arrival arrival, net::Socket socket);
  void refuse(const std::string& door, const net::Socket& socket);
  void index_doors();
  void wind_down();

  net::Loop& loop_;
  unsigned index_;
  const std::vector<Lobby*>& all_;
  net::Quota load_;
  std::map<const routing::PoolState*, Entry> pools_;
  std::unordered_map<std::string, std::vector<Roster*>> doors_;
  std::unordered_map<Greeter*, std::unique_ptr<Greeter>> greeters_;
  std::uint64_t clients_seen_ = 0;
  net::Timer wind_down_;
};

}  // namespace ringmux::client
