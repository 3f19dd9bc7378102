#include "ringmux/app/report.h"

#include <algorithm>
#include <ctime>

#include "ringmux/protocol/memcache/command.h"

namespace ringmux::app {
namespace {

template <typename Rows>
void add_requests(Rows rows, const routing::PoolState& state, metrics::PoolSnapshot& pool) {
  for (std::size_t row = 0; row <= rows.size(); ++row) {
    std::uint64_t total = 0;
    for (const metrics::PoolCounters& worker : state.counters) total += worker.requests[row].get();
    const std::string_view name = row < rows.size() ? rows[row].name : "other";
    // The commonest start at 0, so that a rate over them exists from the first scrape.
    if (total > 0 || name == "get" || name == "set") pool.requests.emplace_back(name, total);
  }
}

void add_servers(const routing::Topology& topology, metrics::PoolSnapshot& pool) {
  for (const routing::Node& node : topology.nodes) {
    metrics::ServerSnapshot& server = pool.servers.emplace_back();
    for (const metrics::ServerCounters& worker : *node.counters) worker.add_to(server);
    server.name = node.name;
    if (node.endpoint.address != config::Address()) server.address = node.endpoint.address.text();
    server.replica = node.replica;
    server.up = !node.down;
  }
  std::vector<double> shares = topology.settings->shares;
  shares.resize(topology.shards.size());
  for (const std::uint16_t shard : topology.shard_of_slot)
    shares[shard] += 1.0 / ring::kClusterSlots;
  for (std::size_t i = 0; i < topology.shards.size(); ++i) {
    const routing::Standing& standing = topology.shards[i].standing;
    metrics::ServerSnapshot& server = pool.servers[topology.shards[i].primary];
    server.ejected = standing.out;
    server.awaits_operator = standing.awaits_operator;
    server.ejections = standing.ejections;
    server.ejected_at_micros = standing.ejected_at_micros;
    server.ring_share = shares[i];
  }
}

metrics::PoolSnapshot describe_pool(const routing::Topology& topology) {
  const config::Pool& config = topology.config();
  const bool redis = config.protocol == config::Protocol::kRedis;
  metrics::PoolSnapshot pool;
  pool.name = config.name;
  pool.protocol = redis ? "redis" : "memcached";
  pool.listen = config.listen.text();
  std::vector<const metrics::HotKeys*> sketches;
  for (const metrics::PoolCounters& worker : topology.state->counters) {
    worker.add_to(pool);
    sketches.push_back(&worker.hot_keys);
  }
  pool.tracks_hot_keys = config.hot_keys;
  if (config.hot_keys) pool.hot_keys = metrics::HotKeys::top(sketches);
  redis ? add_requests(protocol::resp::commands(), *topology.state, pool)
        : add_requests(protocol::memcache::commands(), *topology.state, pool);
  add_servers(topology, pool);
  return pool;
}

}  // namespace

Report::Report(unsigned workers) {
  process_.started_at_seconds = std::time(nullptr);
  process_.workers = workers;
}

void Report::set_phase(metrics::Phase phase) {
  const std::lock_guard lock(mutex_);
  process_.phase = phase;
}

void Report::count_reload(bool succeeded) {
  const std::lock_guard lock(mutex_);
  ++(succeeded ? process_.reloads : process_.failed_reloads);
  process_.last_reload_ok = succeeded;
}

void Report::update(std::shared_ptr<const routing::Topology> topology) {
  const std::lock_guard lock(mutex_);
  std::swap(pools_[topology->config().name], topology);
}

void Report::remove(const routing::PoolState* pool) {
  const std::lock_guard lock(mutex_);
  std::erase_if(pools_, [pool](const auto& entry) { return entry.second->state.get() == pool; });
}

metrics::Snapshot Report::snapshot() const {
  std::unique_lock lock(mutex_);
  metrics::Snapshot snapshot = process_;
  const auto pools = pools_;
  lock.unlock();
  for (const auto& [name, topology] : pools) snapshot.pools.push_back(describe_pool(*topology));
  return snapshot;
}

}  // namespace ringmux::app
