// All that workers know of a pool at one moment. The control thread makes it, and nobody changes
// it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ringmux/backend/probe.h"
#include "ringmux/net/socket.h"
#include "ringmux/protocol/resp/command.h"
#include "ringmux/ring/ring.h"
#include "ringmux/routing/journal.h"

namespace ringmux::routing {

// What lasts as long as the pool does, through every reload.
struct PoolState {
  explicit PoolState(unsigned workers) : counters(workers) {}

  // Of the newest topology. A worker that has an older one waits, so all change at the same
  // instant.
  std::atomic<std::uint64_t> version = 0;
  std::atomic<std::uint64_t> script_flushes = 0;
  std::atomic<bool> retired = false;
  std::vector<metrics::PoolCounters> counters;  // By worker.
  std::shared_ptr<backend::Budget> budget = std::make_shared<backend::Budget>();
  std::string run_id;
  net::Micros started_at = 0;
  // Workers call these, and the control thread acts.
  std::function<void(const std::string& server, const backend::Failure&)> report_failure;
  std::function<void()> report_redirect;
  net::Quota connections;  // Last, which keeps its writes off the cache line of `version`.
};

// What follows from a pool's config.
struct Settings {
  // Throws if a certificate cannot be used. Keeps the ring of `previous` if it is the same.
  Settings(config::Pool pool, const Settings* previous);

  config::Pool config;
  std::shared_ptr<const ring::Ring> ring;  // Null for a Redis Cluster.
  std::vector<double> shares;
  std::optional<net::TlsContext> client_tls;
  backend::Access access;
};

// One server.
struct Node {
  std::string name;  // Its shard's name, to which a replica adds its address.
  backend::Endpoint endpoint;
  std::optional<backend::Failure> down;
  net::Micros up_since = 0;
  bool replica = false;
  bool elected = false;  // Sentinel chose it, and its links must go when Sentinel chooses another.
  std::shared_ptr<std::vector<metrics::ServerCounters>> counters;  // By worker.
  bool operator==(const Node&) const = default;
};

struct Standing {
  bool out = false;  // Its keys go elsewhere, and it must be cleaned before it serves again.
  bool awaits_operator = false;
  std::uint64_t ejections = 0;
  std::uint64_t ejected_at_micros = 0;
  bool operator==(const Standing&) const = default;
};

struct Shard {
  std::uint32_t primary = 0;            // Into `nodes`.
  std::vector<std::uint32_t> replicas;  // Those that may be read.
  Standing standing;
  std::shared_ptr<Journal> journal;
  bool operator==(const Shard&) const = default;
};

struct Topology {
  std::shared_ptr<PoolState> state;
  std::shared_ptr<const Settings> settings;
  std::uint64_t version = 0;
  bool paused = false;  // For the last moment of a rejoin.

  std::vector<Node> nodes;
  std::vector<Shard> shards;
  std::vector<std::uint16_t> shard_of_slot;  // Redis Cluster only.
  std::vector<std::uint32_t> distinct;       // One shard per address, in the order of their names.
  backend::ServerFacts facts;                // What holds of every server.
  std::shared_ptr<const protocol::resp::AnnouncedCommands> announced;

  [[nodiscard]] const config::Pool& config() const { return settings->config; }
  [[nodiscard]] const Node& primary(std::uint32_t shard) const {
    return nodes[shards[shard].primary];
  }
  bool operator==(const Topology&) const = default;
};

// Calls `visit` with the shards that follow `key` on the ring, its own first and each once, until
// it returns false.
template <typename Visit>
void walk_ring(const ring::Ring& ring, std::size_t shards, std::string_view key, Visit visit) {
  std::vector<std::uint32_t> seen;
  const std::size_t start = ring.position(key);
  for (std::size_t step = 0; step < ring.size() && seen.size() < shards; ++step) {
    const std::uint32_t shard = ring.owner((start + step) % ring.size());
    if (std::ranges::count(seen, shard) > 0) continue;
    if (!visit(shard)) return;
    seen.push_back(shard);
  }
}

}  // namespace ringmux::routing
