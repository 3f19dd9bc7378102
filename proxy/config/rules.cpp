#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ringmux/config/limits.h"
#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

constexpr std::uint32_t kBundledDatabases = 16;

// Fails if `key` is there.
void refuse(const Field& field, std::string_view key, std::string_view reason) {
  if (field.has(key)) field.at(key).fail(reason);
}

void check_required(const Field& field) {
  if (!field.has("listen")) field.fail("needs `listen`");
  if (!field.has("servers") && !field.has("bundled") && !field.has("cluster")) {
    field.fail("needs `servers`, `bundled` or `cluster`");
  }
  for (const char* key : {"servers", "cluster", "sentinels", "users"}) {
    if (field.at(key).node().children.empty()) refuse(field, key, "is an empty list");
  }
}

void check_logins(const Field& field, const Pool& pool) {
  if (field.has("users") || field.has("server_auth")) {
    refuse(field, "redis_auth", "stands for both `users` and `server_auth`; use it or them");
  }
  if (pool.protocol == Protocol::kMemcached && pool.server_auth && pool.server_auth->user.empty()) {
    refuse(field, "server_auth", "needs `user` for memcached servers");
  }
}

void check_bundled(const Field& field, const Pool& pool) {
  if (!pool.bundled) return;
  for (const char* key : {"servers", "cluster", "sentinels"}) {
    refuse(field, key, "cannot be combined with `bundled`");
  }
  for (const char* key : {"server_auth", "redis_auth"}) {
    refuse(field, key, "bundled servers take no login; `users` makes clients log in");
  }
  if (pool.server_tls) refuse(field, "server_tls", "bundled servers are private, and use no TLS");
  if (pool.redis_db >= kBundledDatabases) {
    refuse(field, "redis_db", "bundled servers have databases 0 to 15");
  }
  if (pool.protocol == Protocol::kMemcached && pool.bundled->persistence != Persistence::kNone) {
    refuse(field.at("bundled"), "persistence", "is only for Redis pools");
  }
}

void check_cluster(const Field& field, const Pool& pool) {
  if (pool.cluster.empty()) return;
  for (const char* key : {"servers", "sentinels", "hash", "distribution", "hash_tag"}) {
    refuse(field, key, "has no effect with `cluster`, which places keys itself");
  }
  if (pool.redis_db > 0U) refuse(field, "redis_db", "a Redis Cluster has only database 0");
  if (pool.auto_eject_hosts) refuse(field, "auto_eject_hosts", "a Redis Cluster fails over itself");
}

void check_replication(const Field& field, const Pool& pool) {
  const bool has_sentinels = !pool.sentinels.empty();
  bool has_replicas = has_sentinels || !pool.cluster.empty();
  if (field.has("servers")) {
    for (const Field& server : field.at("servers").items()) {
      if (has_sentinels && !server.has("sentinel_master")) {
        server.fail("with `sentinels`, a server says `sentinel_master` instead of an address");
      }
      if (!has_sentinels) refuse(server, "sentinel_master", "needs the pool's `sentinels`");
      if (pool.protocol == Protocol::kMemcached) {
        refuse(server, "replicas", "is only for Redis pools; memcached pools have `copies`");
      }
    }
  }
  for (const Server& server : pool.servers) has_replicas = has_replicas || !server.replicas.empty();
  if (!has_sentinels) refuse(field, "sentinel_auth", "has no effect without `sentinels`");
  if (pool.read_from_replicas && !has_replicas) {
    refuse(field, "read_from", "needs `sentinels`, `cluster` or a server with `replicas`");
  }
}

void check_copies(const Field& field, const Pool& pool) {
  if (pool.copies == 1) return;
  if (pool.copies > pool.servers.size()) refuse(field, "copies", "is more than there are servers");
  if (pool.distribution == Distribution::kRandom) {
    refuse(field, "copies", "cannot be found again with `distribution: random`");
  }
  if (pool.auto_eject_hosts) refuse(field, "copies", "cannot be combined with `auto_eject_hosts`");
}

std::uint64_t total_weight(const Pool& pool) {
  std::uint64_t total = 0;
  for (const Server& server : pool.servers) total += server.weight;
  return total;
}

// How many points each unit of weight adds to the ring. The rest use weights only as ratios.
std::uint64_t points_per_weight(const Pool& pool) {
  if (pool.distribution == Distribution::kModula) return 1;
  const bool own_ring = pool.distribution == Distribution::kKetama && pool.hash == Hash::kXxh3;
  return own_ring ? kPointsPerWeight : 0;
}

void check_weights(const Field& field, const Pool& pool) {
  const std::uint64_t points = points_per_weight(pool);
  const std::uint64_t most = points == 0 ? UINT32_MAX : kMaxPoolPoints / points;
  if (total_weight(pool) > most) {
    refuse(field, "servers",
           fmt::format("the weights add up to {}, and this ring holds at most {}; scale them down",
                       total_weight(pool), most));
  }
}

// Two pools on one address share one listener, which cannot have two settings.
void check_shared_listener(const Field& field, const Pool& pool, const Pool& other) {
  if (pool.protocol == other.protocol) {
    refuse(field, "listen",
           fmt::format("pool `{}` listens there too; only a Redis pool and a memcached pool can "
                       "share an address",
                       other.name));
  }
  const std::pair<const char*, bool> agreements[] = {
      {"the socket's mode", pool.socket_mode == other.socket_mode},
      {"`backlog`", pool.backlog == other.backlog},
      {"`reuseport`", pool.reuseport == other.reuseport},
      {"`tls`", pool.tls == other.tls},
      {"`proxy_protocol`", pool.proxy_protocol == other.proxy_protocol},
  };
  for (const auto& [setting, agrees] : agreements) {
    if (agrees) continue;
    refuse(field, "listen",
           fmt::format("is shared with pool `{}`, so {} must be the same", other.name, setting));
  }
}

}  // namespace

void check_pool(const Field& field, const Pool& pool) {
  check_required(field);
  check_logins(field, pool);
  check_bundled(field, pool);
  check_cluster(field, pool);
  check_replication(field, pool);
  check_copies(field, pool);
  check_weights(field, pool);
  if (pool.reuseport && pool.listen.is_unix()) {
    refuse(field, "reuseport", "has no effect on a Unix socket");
  }
}

void check_pools_together(const std::vector<Field>& fields, const Config& config) {
  std::uint64_t points = 0;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Pool& pool = config.pools[i];
    if (pool.listen == config.admin) refuse(fields[i], "listen", "is the `admin` address");
    for (const Pool& other : std::span(config.pools).first(i)) {
      if (other.listen == pool.listen) check_shared_listener(fields[i], pool, other);
    }
    points += points_per_weight(pool) * total_weight(pool);
    if (points > kMaxFilePoints) {
      fields[i].fail(
          fmt::format("the rings of all pools together have over {} points; scale the weights down",
                      kMaxFilePoints));
    }
  }
}

}  // namespace ringmux::config
