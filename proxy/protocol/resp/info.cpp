#include "ringmux/protocol/resp/info.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "ringmux/protocol/resp/reply.h"

namespace ringmux::protocol::resp {
namespace {

using Infos = std::vector<std::string_view>;

bool wants_section(Args args, std::string_view section) {
  return args.size() == 1 || std::ranges::any_of(args.subspan(1), [section](std::string_view arg) {
           return is_word(arg, section) || is_word(arg, "all") || is_word(arg, "default") ||
                  is_word(arg, "everything");
         });
}

std::uint64_t total(const Infos& infos, std::string_view name) {
  std::uint64_t sum = 0;
  for (const std::string_view info : infos) sum += to_number(info_field(info, name)).value_or(0);
  return sum;
}

std::string totals(const Infos& infos, std::initializer_list<std::string_view> names) {
  std::string out;
  for (const std::string_view name : names) {
    out += fmt::format("{}:{}\r\n", name, total(infos, name));
  }
  return out;
}

std::string human_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  const int power = static_cast<int>(std::bit_width(bytes) - 1) / 10;
  return fmt::format("{:.2f}{}", std::ldexp(bytes, -10 * power), "BKMGTPE"[power]);
}

std::string memory_section(const Infos& infos) {
  std::string out = "# Memory\r\n";
  for (const auto* name : {"used_memory", "used_memory_rss", "used_memory_peak", "maxmemory"}) {
    // One server without a limit leaves the pool without one.
    const auto is_zero = [name](std::string_view info) { return info_field(info, name) == "0"; };
    const std::uint64_t bytes = std::ranges::any_of(infos, is_zero) ? 0 : total(infos, name);
    out += fmt::format("{0}:{1}\r\n{0}_human:{2}\r\n", name, bytes, human_size(bytes));
  }
  // Job queues check for noeviction, which is true of the pool only if it is true of every server.
  std::string_view policy = "noeviction";
  for (const std::string_view info : infos) {
    if (policy == "noeviction") policy = info_field(info, "maxmemory_policy");
  }
  return infos.empty() ? out : out + fmt::format("maxmemory_policy:{}\r\n", policy);
}

std::string keyspace_section(const Infos& infos, std::optional<std::uint32_t> only) {
  struct Database {
    std::uint64_t keys, expires;
    double total_ttl;
  };
  std::map<std::uint32_t, Database> databases;
  for (const std::string_view info : infos) {
    for (const std::string_view line : split_at(info, '\n')) {
      if (!line.starts_with("db")) continue;
      const auto index = to_number<std::uint32_t>(line.substr(2, line.find(':') - 2));
      if (!index || (only && index != only)) continue;
      std::array<std::uint64_t, 3> figures{};
      const auto parts = split_at(line.substr(0, line.size() - 1), ',');
      for (std::size_t i = 0; i < std::min(parts.size(), figures.size()); ++i) {
        figures[i] = to_number(parts[i].substr(parts[i].find('=') + 1)).value_or(0);
      }
      Database& database = databases[only ? 0 : *index];
      database.keys += figures[0];
      database.expires += figures[1];
      database.total_ttl += static_cast<double>(figures[1]) * static_cast<double>(figures[2]);
    }
  }
  std::string out = "# Keyspace\r\n";
  for (const auto& [index, database] : databases) {
    out += fmt::format("db{}:keys={},expires={},avg_ttl={:.0f}\r\n", index, database.keys,
                       database.expires,
                       database.total_ttl / std::max(static_cast<double>(database.expires), 1.0));
  }
  return out;
}

std::string server_section(const ProxyFacts& proxy) {
  return fmt::format(
      "# Server\r\nredis_version:{}\r\nringmux_version:{}\r\nredis_mode:standalone\r\nos:Linux\r\n"
      "arch_bits:{}\r\nprocess_id:{}\r\nrun_id:{}\r\ntcp_port:{}\r\nuptime_in_seconds:{}\r\n"
      "uptime_in_days:{}\r\n",
      proxy.redis_version, RINGMUX_VERSION, 8 * sizeof(void*), getpid(), proxy.run_id, proxy.port,
      proxy.uptime_seconds, proxy.uptime_seconds / 86400);
}

}  // namespace

bool info_needs_servers(Args args) {
  return wants_section(args, "memory") || wants_section(args, "stats") ||
         wants_section(args, "keyspace");
}

std::string info_text(Args args, const ProxyFacts& proxy, std::span<const Piece> servers) {
  Infos infos;
  for (const Piece& server : servers) {
    if (!is_error(server.reply)) infos.push_back(text(server.reply));
  }
  std::string out;
  const auto add = [&](std::string_view name, const std::string& section) {
    if (wants_section(args, name)) out += (out.empty() ? "" : "\r\n") + section;
  };
  add("server", server_section(proxy));
  add("clients", fmt::format("# Clients\r\nconnected_clients:{}\r\n", proxy.clients));
  add("memory", memory_section(infos));
  add("persistence", "# Persistence\r\nloading:0\r\nasync_loading:0\r\n");
  add("stats",
      "# Stats\r\n" + totals(infos, {"total_connections_received", "total_commands_processed",
                                     "instantaneous_ops_per_sec", "expired_keys", "evicted_keys",
                                     "keyspace_hits", "keyspace_misses"}));
  add("replication", "# Replication\r\nrole:master\r\nconnected_slaves:0\r\n");
  add("cluster", "# Cluster\r\ncluster_enabled:0\r\n");
  add("keyspace", keyspace_section(infos, proxy.only_database));
  return out;
}

}  // namespace ringmux::protocol::resp
