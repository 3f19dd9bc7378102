#include "ringmux/routing/pool.h"

#include <algorithm>
#include <unordered_map>

#include "ringmux/backend/handshake.h"
#include "ringmux/routing/copies.h"
#include "ringmux/routing/fallback.h"
#include "ringmux/routing/redirected.h"

namespace ringmux::routing {
namespace {

// Subscribers of every proxy have joined a server that has been up for this long.
constexpr net::Micros kSubscribersJoinWithin = 1'000'000;
constexpr std::uint32_t kMostLinksPerLane = 64;

// Whether links that were opened for one still serve for the other.
bool same_links(const backend::Endpoint& a, const backend::Endpoint& b) {
  return a.address == b.address && a.resolved == b.resolved && a.access.login == b.access.login &&
         !a.access.tls == !b.access.tls;
}

}  // namespace

Pool::Pool(net::Loop& loop, unsigned worker, std::shared_ptr<const Topology> topology)
    : loop_(loop),
      worker_(worker),
      topology_(topology),
      counters_(topology->state->counters[worker]),
      drop_retired_(loop, [this] { drop_retired(); }) {
  apply(std::move(topology));
}

void Pool::apply(std::shared_ptr<const Topology> topology) {
  const std::shared_ptr<const Topology> before = std::exchange(topology_, std::move(topology));
  std::vector<std::shared_ptr<backend::Server>> old = std::exchange(servers_, {});
  std::unordered_map<std::string_view, std::size_t> old_by_name;
  for (std::size_t i = 0; i < old.size(); ++i) old_by_name[before->nodes[i].name] = i;

  std::vector<std::shared_ptr<backend::Server>> deposed;
  for (const Node& node : topology_->nodes) {
    const auto found = old_by_name.find(node.name);
    auto* const same_name = found == old_by_name.end() ? nullptr : &old[found->second];
    if (same_name != nullptr && same_links((*same_name)->endpoint(), node.endpoint)) {
      servers_.emplace_back(std::move(*same_name))->endpoint() = node.endpoint;
      continue;
    }
    if (same_name != nullptr && node.elected &&
        (*same_name)->endpoint().address != node.endpoint.address) {
      deposed.push_back(*same_name);
    }
    servers_.push_back(open_server(node));
  }
  std::erase(old, nullptr);
  retired_.insert(retired_.end(), old.begin(), old.end());
  if (!retired_.empty()) drop_retired_.start_unless_running(std::chrono::milliseconds(100));

  primaries_.clear();
  for (const Shard& shard : topology_->shards) primaries_.push_back(servers_[shard.primary]);
  ring_ = topology_->settings->ring.get();
  is_plain_ = !is_cluster() && config().copies == 1 && !config().read_from_replicas;
  const auto out = [](const Shard& shard) { return shard.standing.out; };
  has_stand_ins_ = config().copies == 1 && std::ranges::any_of(topology_->shards, out) &&
                   !std::ranges::all_of(topology_->shards, out);
  keys_until_sample_ = 1;

  // Last, because failing a request runs its receiver, which may route another.
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    const bool was_down = servers_[i]->down().has_value();
    servers_[i]->set_down(topology_->nodes[i].down);
    if (was_down && config().preconnect) preconnect(*servers_[i]);
  }
  for (const auto& server : deposed) {
    server->abort(
        {backend::Failure::kLost, server->endpoint().label, "it is no longer the primary"});
  }
}

std::shared_ptr<backend::Server> Pool::open_server(const Node& node) {
  auto site = std::make_shared<backend::Site>(
      loop_, node.endpoint,
      std::shared_ptr<metrics::ServerCounters>(node.counters, &(*node.counters)[worker_]),
      topology_->state->budget);
  site->on_link_failure = [state = topology_->state, name = node.name](const auto& failure) {
    state->report_failure(name, failure);
  };
  auto server = std::make_shared<backend::Server>(std::move(site));
  server->set_down(node.down);
  if (config().preconnect) preconnect(*server);
  return server;
}

void Pool::preconnect(backend::Server& server) {
  const bool redis = config().protocol == config::Protocol::kRedis;
  const auto dialect = redis ? protocol::Dialect::kResp2 : protocol::Dialect::kText;
  for (std::uint32_t i = 0; i < std::min(config().server_connections, kMostLinksPerLane); ++i) {
    server.send(lane(dialect, config().redis_db.value_or(0), i),
                backend::ping(dialect, backend::nobody()));
  }
}

void Pool::drop_retired() {
  std::erase_if(retired_, [](const auto& server) { return server->is_idle(); });
  if (!retired_.empty()) drop_retired_.start(std::chrono::milliseconds(100));
}

void Pool::abort() {
  for (const auto* servers : {&servers_, &retired_}) {
    for (const auto& server : *servers) {
      server->abort({backend::Failure::kLost, server->endpoint().label, "the proxy is stopping"});
    }
  }
}

void Pool::fence(const std::shared_ptr<void>& token) {
  for (const auto& server : servers_) server->fence(token);
  for (const auto& server : retired_) server->fence(token);
}

backend::Lane Pool::lane(protocol::Dialect dialect, std::uint32_t database, std::uint32_t client) {
  const std::uint32_t link = client % std::min(config().server_connections, kMostLinksPerLane);
  return {dialect, database,
          lanes_.try_emplace({dialect, database, link}, lanes_.size()).first->second};
}

std::uint32_t Pool::shard_at(Place place) const {
  if (!is_cluster()) return place;
  return place < ring::kClusterSlots ? topology_->shard_of_slot[place]
                                     : place - ring::kClusterSlots;
}

Place Pool::place_of(std::uint32_t shard) const {
  return is_cluster() ? ring::kClusterSlots + shard : shard;
}

Place Pool::stand_in(std::string_view key, std::uint32_t home) const {
  Place place = home;
  walk_ring(*ring_, primaries_.size(), key, [&](std::uint32_t shard) {
    if (!is_out(shard)) place = shard;
    return is_out(shard);
  });
  return place;
}

// Every shard that the key passes over may hold an older value of it.
void Pool::record_write(std::string_view key, std::uint32_t database) {
  const std::uint32_t home = ring_->locate(key);
  if (!is_out(home)) return;
  const std::string& name = topology_->primary(stand_in(key, home)).name;
  walk_ring(*ring_, primaries_.size(), key, [&](std::uint32_t shard) {
    if (is_out(shard)) topology_->shards[shard].journal->add(name, database, key);
    return is_out(shard);
  });
}

void Pool::note_flush() {
  for (const Shard& shard : topology_->shards) {
    if (shard.standing.out) shard.journal->mark_incomplete();
  }
}

void Pool::sample(std::string_view key) {
  keys_until_sample_ = config().hot_keys ? counters_.hot_keys.sample(key) : UINT32_MAX;
}

Place Pool::anywhere() const {
  const auto& shards = topology_->distinct;
  const auto live = std::ranges::find_if(shards, [this](auto s) { return !primaries_[s]->down(); });
  return place_of(live == shards.end() ? shards[0] : *live);
}

std::vector<Place> Pool::everywhere(bool with_ejected) const {
  std::vector<Place> places;
  for (const std::uint32_t shard : topology_->distinct) {
    if (with_ejected || !is_out(shard)) places.push_back(place_of(shard));
  }
  if (places.empty()) places.push_back(anywhere());
  return places;
}

Place Pool::for_channel(std::string_view channel) const {
  const auto& shards = topology_->distinct;
  const std::size_t start = ring::cluster_slot(channel);
  const Node* eldest = nullptr;
  Place fallback = place_of(shards[0]);
  for (std::size_t step = 0; step < shards.size(); ++step) {
    const std::uint32_t shard = shards[(start + step) % shards.size()];
    const Node& node = topology_->primary(shard);
    if (node.down || node.up_since == 0) continue;
    // Servers that were there from the start have every subscriber already.
    const net::Micros joined = std::max(topology_->state->started_at + kSubscribersJoinWithin / 10,
                                        loop_.now() - kSubscribersJoinWithin);
    if (node.up_since <= joined) return place_of(shard);
    if (eldest == nullptr || node.up_since < eldest->up_since) {
      eldest = &node;
      fallback = place_of(shard);
    }
  }
  return fallback;
}

backend::Server* Pool::primary_at(std::string_view host, std::uint16_t port) const {
  const auto found = std::ranges::find_if(primaries_, [host, port](const auto& server) {
    const config::Address& address = server->endpoint().address;
    return address.port == port && address.host == host;
  });
  return found == primaries_.end() ? nullptr : found->get();
}

void Pool::note_redirect() {
  constexpr net::Micros kAtMostEvery = 20'000;
  if (loop_.now() - redirect_noted_at_ < kAtMostEvery) return;
  redirect_noted_at_ = loop_.now();
  topology_->state->report_redirect();
}

bool Pool::send_specially(Place place, const backend::Call& call, Sender& sender, Intent intent) {
  if (config().copies > 1 && !call.key.empty()) return send_to_copies(call, sender, intent);
  backend::Call routed = call;
  if (is_cluster() && place < ring::kClusterSlots) {
    routed.receiver = follow_redirects(*this, place, call, sender);
  }
  const Shard& shard = topology_->shards[shard_at(place)];
  if (intent != Intent::kRead || shard.replicas.empty()) {
    return primary(place)->send(sender.lane, routed);
  }
  const std::uint32_t replica = shard.replicas[sender.number % shard.replicas.size()];
  return read_with_fallback({servers_[replica], primary(place)}, sender.lane, routed);
}

bool Pool::send_to_copies(const backend::Call& call, const Sender& sender, Intent intent) {
  const bool write = intent == Intent::kWrite;
  std::vector<std::uint32_t> holders;
  walk_ring(*ring_, primaries_.size(), call.key, [&](std::uint32_t shard) {
    const auto same_address = [&](std::uint32_t other) {
      return primaries_[other]->endpoint().address == primaries_[shard]->endpoint().address;
    };
    if (std::ranges::none_of(holders, same_address)) holders.push_back(shard);
    return holders.size() < config().copies;
  });
  Servers live;
  std::vector<Copy> copies;
  std::vector<Journal*> absent;
  for (const std::uint32_t shard : holders) {
    // A server that has just missed a write is stale before the control thread takes it out.
    Journal& journal = *topology_->shards[shard].journal;
    if (is_out(shard) || !journal.empty()) {
      absent.push_back(&journal);
    } else if (write) {
      copies.push_back({primaries_[shard], shard});
    } else {
      live.push_back(primaries_[shard]);
    }
  }
  if (absent.size() == holders.size()) {
    backend::Server& first = *primaries_[holders[0]];
    call.receiver->on_failure(call.token, first.down().value_or(backend::Failure{
                                              backend::Failure::kUnreachable,
                                              first.endpoint().label, "it is being cleaned"}));
    return true;
  }
  if (!write) return read_with_fallback(std::move(live), sender.lane, call);
  for (Journal* journal : absent) journal->add("", 0, call.key);
  return write_copies(topology_, std::move(copies), sender.lane,
                      lane(protocol::Dialect::kText, 0, sender.number), call);
}

}  // namespace ringmux::routing
