// The clients of one pool on one worker, and what they share.
#pragma once

#include <bitset>
#include <deque>
#include <functional>
#include <memory>
#include <unordered_set>
#include <vector>

#include "ringmux/client/client.h"
#include "ringmux/protocol/memcache/request.h"
#include "ringmux/protocol/resp/keys.h"

namespace ringmux::client {

class Lobby;

// Throws if `deny_commands` names a command that does not exist.
void check_denied_commands(const config::Pool& pool);

class Roster {
 public:
  // For the request being dispatched, so that no client needs memory of its own for it.
  struct Scratch {
    protocol::resp::Request resp;
    protocol::resp::Keys keys;
    std::vector<routing::Place> places;
    protocol::memcache::Request memcache;
  };

  Roster(Lobby& lobby, std::shared_ptr<const routing::Topology> topology);
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;
  ~Roster() { pool_.abort(); }

  void admit(Arrival arrival);
  void remove(Client& client);
  void apply(std::shared_ptr<const routing::Topology> topology);
  // Closes the clients that are at rest. With `hurry`, the others take no further requests.
  void wind_down(bool hurry);
  // Wakes the client within about two milliseconds.
  void wake_soon(Client& client);
  void drop_all();

  void charge(std::size_t& charge, std::size_t bytes) {
    if (charge == bytes) return;
    pool_.counters().buffered_bytes.add(bytes - charge);
    meter_.set(charge, bytes);
  }
  // The pool is past its budget, and `client` has just been charged.
  void relieve(const Client& client);
  void review_soon();
  // Past the budget, each client may hold this much input, and they take turns to send more.
  [[nodiscard]] std::size_t input_share() const;
  bool may_upload(Client& client);
  void end_upload(Client& client);

  // Whether this is the first time that the worker has seen the script since the last flush.
  bool is_new_script(std::string_view body);
  // The result lasts until the next call.
  std::span<const routing::Place> locate_all(std::span<const std::string_view> keys);
  void release_scratch();

  routing::Pool& pool() { return pool_; }
  Lobby& lobby() { return lobby_; }
  Slots& slots() { return slots_; }
  Scratch& scratch() { return scratch_; }
  [[nodiscard]] const backend::Budget& budget() const { return *budget_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Client>>& clients() const { return clients_; }
  // By row of the protocol's table.
  [[nodiscard]] bool denies(std::size_t row) const { return denied_[row]; }
  std::uint32_t next_number() { return last_number_ = last_number_ % INT32_MAX + 1; }
  std::uint32_t next_tag() { return ++last_tag_; }

 private:
  void read_denied();
  void evict(const std::function<bool(const Client&)>& deserves, std::string_view why);
  void review_budget();
  void wake_due();

  Lobby& lobby_;
  routing::Pool pool_;
  std::shared_ptr<backend::Budget> budget_;
  backend::Meter meter_;
  Slots slots_;
  Scratch scratch_;
  std::bitset<metrics::PoolCounters::kMostCommands> denied_;
  std::vector<std::unique_ptr<Client>> clients_;
  std::deque<Client*> upload_line_;
  std::unordered_set<std::size_t> scripts_;
  std::uint64_t script_flushes_ = 0;
  std::uint32_t last_number_ = 0;
  std::uint32_t last_tag_ = 0;
  net::Timer review_;
  std::vector<Client*> to_wake_;
  net::Timer wake_;
};

}  // namespace ringmux::client
