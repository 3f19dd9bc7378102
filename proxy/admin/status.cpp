#include <chrono>

#include "ringmux/admin/documents.h"
#include "ringmux/admin/json.h"

namespace ringmux::admin {
namespace {

Json server_status(const metrics::ServerSnapshot& server) {
  return {{"name", server.name},
          {"address", server.address},
          {"replica", server.replica},
          {"up", server.up},
          {"ejected", server.ejected},
          {"awaits_operator", server.awaits_operator},
          {"ring_share", server.ring_share},
          {"requests", server.requests},
          {"errors", server.errors},
          {"timeouts", server.timeouts},
          {"connections", server.connections},
          {"queue_depth", server.queue_depth}};
}

Json pool_status(const metrics::PoolSnapshot& pool) {
  std::uint64_t requests = 0;
  for (const auto& [command, count] : pool.requests) requests += count;
  Json errors;
  for (std::size_t reason = 0; reason < pool.errors.size(); ++reason) {
    errors[std::string(metrics::kReasonNames[reason])] = pool.errors[reason];
  }
  Json servers = Json::array();
  for (const auto& server : pool.servers) servers.push_back(server_status(server));
  Json hot_keys = pool.tracks_hot_keys ? Json::array() : Json();
  for (const auto& [key, share] : pool.hot_keys) {
    hot_keys.push_back({{"key", key}, {"share", share}});
  }
  return {{"name", pool.name},
          {"protocol", pool.protocol},
          {"listen", pool.listen},
          {"connections", pool.connections},
          {"requests", requests},
          {"hits", pool.hits},
          {"misses", pool.misses},
          {"errors", errors},
          {"latency_buckets", pool.latency_buckets},
          {"servers", servers},
          {"hot_keys", hot_keys}};
}

}  // namespace

std::string status_json(const metrics::Snapshot& snapshot) {
  Json latency_bounds;
  for (std::size_t bucket = 0; bucket < metrics::kLatencyBounds; ++bucket) {
    latency_bounds.push_back(metrics::kFirstLatencyBoundMicros << bucket);
  }
  Json pools = Json::array();
  for (const auto& pool : snapshot.pools) pools.push_back(pool_status(pool));
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return json_text({{"version", RINGMUX_VERSION},
                    {"phase", phase_name(snapshot.phase)},
                    {"time", now.count()},
                    {"started_at", snapshot.started_at_seconds},
                    {"workers", snapshot.workers},
                    {"reloads", snapshot.reloads},
                    {"failed_reloads", snapshot.failed_reloads},
                    {"last_reload_ok", snapshot.last_reload_ok},
                    {"latency_bounds_micros", latency_bounds},
                    {"pools", pools}});
}

std::string_view phase_name(metrics::Phase phase) {
  constexpr std::array kNames{"starting", "serving", "draining"};
  return kNames.at(static_cast<std::size_t>(phase));
}

std::string valid_utf8(const std::string& bytes) { return Json::parse(json_text(bytes)); }

}  // namespace ringmux::admin
