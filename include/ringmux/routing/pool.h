// One worker's view of a pool. Every choice of a server for a request is made here.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "ringmux/backend/server.h"
#include "ringmux/routing/topology.h"

namespace ringmux::routing {

// Keys with the same place may share a command. It is a shard, or in a Redis Cluster a slot.
using Place = std::uint32_t;

enum class Intent : std::uint8_t { kPrimary, kRead, kWrite };

// The client behind a call.
class Sender {
 public:
  virtual ~Sender() = default;
  // Runs `retry` once all the client's requests before `turn` have their outcomes.
  virtual void when_first(std::uint32_t turn, net::Callback retry) = 0;

  backend::Lane lane;
  std::uint32_t number = 0;  // Spreads clients over links and replicas. Never 0.
  std::uint32_t turn = 0;    // Of the request being sent.
};

class Pool {
 public:
  Pool(net::Loop& loop, unsigned worker, std::shared_ptr<const Topology> topology);

  void apply(std::shared_ptr<const Topology> topology);
  // Fails everything in flight, and all that follows.
  void abort();
  // Keeps `token` until every request now on a shared link has its outcome.
  void fence(const std::shared_ptr<void>& token);

  // Requests wait while this is false.
  [[nodiscard]] bool is_current() const {
    return !topology_->paused && topology_->version == topology_->state->version;
  }
  [[nodiscard]] const Topology& topology() const { return *topology_; }
  [[nodiscard]] const config::Pool& config() const { return topology_->config(); }
  [[nodiscard]] bool is_cluster() const { return ring_ == nullptr; }
  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] metrics::PoolCounters& counters() const { return counters_; }
  backend::Lane lane(protocol::Dialect dialect, std::uint32_t database, std::uint32_t client);

  [[nodiscard]] Place locate(std::string_view key) const {
    if (is_cluster()) return ring::cluster_slot(key);
    const std::uint32_t home = ring_->locate(key);
    return has_stand_ins_ && is_out(home) ? stand_in(key, home) : home;
  }
  // Must be told of each key that is sent.
  void note(std::string_view key, bool write, std::uint32_t database) {
    if (--keys_until_sample_ == 0) sample(key);
    if (has_stand_ins_ && write) record_write(key, database);
  }
  // A live shard, for a request without keys.
  [[nodiscard]] Place anywhere() const;
  // Each server once. Shards that are out are left out unless `with_ejected`.
  [[nodiscard]] std::vector<Place> everywhere(bool with_ejected = false) const;
  // Subscribers listen on every live server, so any of those can carry a message.
  [[nodiscard]] Place for_channel(std::string_view channel) const;
  // A flush that shards which are out will miss.
  void note_flush();

  // Returns false if the sender should wait for its replies before it sends more.
  bool send(Place place, const backend::Call& call, Sender& sender, Intent intent) {
    if (is_plain_) return primaries_[place]->send(sender.lane, call);
    return send_specially(place, call, sender, intent);
  }
  [[nodiscard]] const std::shared_ptr<backend::Server>& primary(Place place) const {
    return primaries_[shard_at(place)];
  }
  // Null if no primary has that address.
  [[nodiscard]] backend::Server* primary_at(std::string_view host, std::uint16_t port) const;
  void note_redirect();

 private:
  [[nodiscard]] bool is_out(std::uint32_t shard) const {
    return topology_->shards[shard].standing.out;
  }
  [[nodiscard]] std::uint32_t shard_at(Place place) const;
  [[nodiscard]] Place place_of(std::uint32_t shard) const;
  [[nodiscard]] Place stand_in(std::string_view key, std::uint32_t home) const;
  void record_write(std::string_view key, std::uint32_t database);
  void sample(std::string_view key);
  bool send_specially(Place place, const backend::Call& call, Sender& sender, Intent intent);
  bool send_to_copies(const backend::Call& call, const Sender& sender, Intent intent);
  std::shared_ptr<backend::Server> open_server(const Node& node);
  void preconnect(backend::Server& server);
  void drop_retired();

  net::Loop& loop_;
  unsigned worker_;
  std::shared_ptr<const Topology> topology_;
  metrics::PoolCounters& counters_;
  const ring::Ring* ring_ = nullptr;
  bool is_plain_ = false;
  bool has_stand_ins_ = false;
  std::uint32_t keys_until_sample_ = 1;
  std::vector<std::shared_ptr<backend::Server>> servers_;    // By node.
  std::vector<std::shared_ptr<backend::Server>> primaries_;  // By shard.
  std::vector<std::shared_ptr<backend::Server>> retired_;    // Until their requests are answered.
  std::map<std::tuple<protocol::Dialect, std::uint32_t, std::uint32_t>, std::uint32_t> lanes_;
  net::Micros redirect_noted_at_ = 0;
  net::Timer drop_retired_;
};

}  // namespace ringmux::routing
