// The figures of the whole process at one moment, summed over the workers.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringmux::metrics {

// Why the proxy itself answered with an error, or closed a client.
enum class Reason {
  kProtocol,
  kUnknownCommand,
  kRefused,
  kAuth,
  kCrossShard,
  kServerDown,
  kTimeout,
  kSlowClient,
  kConnectionLimit
};
inline constexpr auto kReasonNames = std::to_array<std::string_view>(
    {"protocol", "unknown_command", "refused", "auth", "cross_shard", "server_down", "timeout",
     "slow_client", "connection_limit"});

// Bucket i of the latency histogram ends at kFirstLatencyBound << i. One more holds the rest.
inline constexpr std::uint64_t kFirstLatencyBoundMicros = 16;
inline constexpr std::size_t kLatencyBounds = 20;

// N is a plain integer in a snapshot, and a Counter in a worker.
template <typename N>
struct PoolFigures {
  std::array<N, kLatencyBounds + 1> latency_buckets{};  // Not cumulative.
  N latency_sum_micros{};
  std::array<N, kReasonNames.size()> errors{};
  N hits{};
  N misses{};
  N bytes_received{};  // From clients.
  N bytes_sent{};
  N connections{};  // Open now.
  N connections_accepted{};
  N client_eofs{};
  N client_errors{};
  N fragments{};       // Parts that split commands became.
  N buffered_bytes{};  // Held now, against `buffer_memory`.
};

template <typename N>
struct ServerFigures {
  N requests{};
  N request_bytes{};
  N replies{};
  N reply_bytes{};
  N errors{};  // Links lost to anything but a timeout or a clean close.
  N timeouts{};
  N eofs{};
  N connections{};   // Open now.
  N queue_depth{};   // Requests that await a reply now.
  N queue_bytes{};   // Their size.
  N unsent_depth{};  // Those of them that wait for a link's handshake.
  N unsent_bytes{};  // Request bytes not yet written to a socket.
};

struct ServerSnapshot : ServerFigures<std::uint64_t> {
  std::string name;  // Unique in its pool.
  std::string address;
  bool replica = false;
  bool up = false;
  bool ejected = false;
  bool awaits_operator = false;  // It missed more writes than were recorded, and is not empty.
  std::uint64_t ejections = 0;
  std::uint64_t ejected_at_micros = 0;  // Since the epoch. 0 if never.
  double ring_share = 0;
};

struct PoolSnapshot : PoolFigures<std::uint64_t> {
  std::string name;
  std::string protocol;  // "redis" or "memcached".
  std::string listen;
  std::vector<std::pair<std::string, std::uint64_t>> requests;  // By command.
  bool tracks_hot_keys = false;
  // Busiest first: a key, which may be any bytes, and its estimated share of recent requests.
  std::vector<std::pair<std::string, double>> hot_keys;
  std::vector<ServerSnapshot> servers;
};

enum class Phase { kStarting, kServing, kDraining };

struct Snapshot {
  Phase phase = Phase::kStarting;
  std::uint64_t started_at_seconds = 0;  // Since the epoch.
  unsigned workers = 0;
  std::uint64_t reloads = 0;  // That succeeded.
  std::uint64_t failed_reloads = 0;
  bool last_reload_ok = true;
  std::vector<PoolSnapshot> pools;
};

}  // namespace ringmux::metrics
