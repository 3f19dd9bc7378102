#include "ringmux/admin/twemproxy_stats.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "ringmux/admin/json.h"

namespace ringmux::admin {
namespace {

using metrics::PoolSnapshot;
using metrics::ServerSnapshot;

// Agents take any key they do not know for a pool or a server, so no field may be added.
template <typename Subject>
struct StatsField {
  const char* name;
  const char* meaning;
  std::uint64_t (*read)(const Subject&);
};

std::uint64_t ejections_in(const PoolSnapshot& pool) {
  std::uint64_t total = 0;
  for (const ServerSnapshot& server : pool.servers) total += server.ejections;
  return total;
}

std::uint64_t forwarding_errors_in(const PoolSnapshot& pool) {
  return pool.errors[static_cast<std::size_t>(metrics::Reason::kServerDown)] +
         pool.errors[static_cast<std::size_t>(metrics::Reason::kTimeout)];
}

// Workers go on counting while a snapshot is taken, so a part can exceed its whole.
std::uint64_t rest_of(std::uint64_t whole, std::uint64_t part) {
  return whole - std::min(whole, part);
}

constexpr auto kPoolFields = std::to_array<StatsField<PoolSnapshot>>({
    {"client_eof", "Clients that closed their connection", [](auto& p) { return p.client_eofs; }},
    {"client_err", "Client connections lost to an error", [](auto& p) { return p.client_errors; }},
    {"client_connections", "Clients connected now", [](auto& p) { return p.connections; }},
    {"server_ejects", "Times a server was taken off the ring", ejections_in},
    {"forward_error", "Requests that failed for want of a server", forwarding_errors_in},
    {"fragments", "Parts that split commands became", [](auto& p) { return p.fragments; }},
});

constexpr auto kServerFields = std::to_array<StatsField<ServerSnapshot>>({
    {"server_eof", "Links that the server closed", [](auto& s) { return s.eofs; }},
    {"server_err", "Links lost to an error", [](auto& s) { return s.errors; }},
    {"server_timedout", "Timeouts", [](auto& s) { return s.timeouts; }},
    {"server_connections", "Links open now", [](auto& s) { return s.connections; }},
    {"server_ejected_at", "The last ejection, in microseconds since the epoch",
     [](auto& s) { return s.ejected_at_micros; }},
    {"requests", "Requests for the server", [](auto& s) { return s.requests; }},
    {"request_bytes", "Their size", [](auto& s) { return s.request_bytes; }},
    {"responses", "Replies from the server", [](auto& s) { return s.replies; }},
    {"response_bytes", "Their size", [](auto& s) { return s.reply_bytes; }},
    {"in_queue", "Requests waiting to be sent", [](auto& s) { return s.unsent_depth; }},
    {"in_queue_bytes", "Their size", [](auto& s) { return s.unsent_bytes; }},
    {"out_queue", "Requests sent and not yet answered",
     [](auto& s) { return rest_of(s.queue_depth, s.unsent_depth); }},
    {"out_queue_bytes", "Their size",
     [](auto& s) { return rest_of(s.queue_bytes, s.unsent_bytes); }},
});

Json read_fields(const auto& fields, const auto& subject) {
  Json object;
  for (const auto& field : fields) object[field.name] = field.read(subject);
  return object;
}

std::string describe_fields(const auto& fields) {
  std::string text;
  for (const auto& field : fields)
    text += fmt::format("  {:20}\"{}\"\n", field.name, field.meaning);
  return text;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

std::string twemproxy_stats(const metrics::Snapshot& snapshot) {
  // As in twemproxy, the two connection counts take in both clients and servers.
  std::uint64_t ever_connected = 0;
  std::uint64_t connected = 0;
  for (const PoolSnapshot& pool : snapshot.pools) {
    ever_connected += pool.connections_accepted;
    connected += pool.connections;
    for (const ServerSnapshot& server : pool.servers) {
      ever_connected += server.connections + server.eofs + server.errors + server.timeouts;
      connected += server.connections;
    }
  }
  const std::uint64_t now = std::time(nullptr);
  Json document = {{"service", "nutcracker"},
                   {"source", host_name()},
                   {"version", RINGMUX_VERSION},
                   {"uptime", rest_of(now, snapshot.started_at_seconds)},
                   {"timestamp", now},
                   {"total_connections", ever_connected},
                   {"curr_connections", connected}};
  for (const PoolSnapshot& pool : snapshot.pools) {
    Json& entry = document[pool.name] = read_fields(kPoolFields, pool);
    for (const ServerSnapshot& server : pool.servers) {
      entry[server.name] = read_fields(kServerFields, server);
    }
  }
  return json_text(document);
}

std::string describe_twemproxy_stats() {
  return fmt::format("pool stats:\n{}\nserver stats:\n{}", describe_fields(kPoolFields),
                     describe_fields(kServerFields));
}

}  // namespace ringmux::admin
