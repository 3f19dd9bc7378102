#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

// `address`, or `path mode` with the mode in octal.
void read_listen(const Field& field, Pool& pool) {
  std::string_view text = field.text();
  const std::size_t space = text.rfind(' ');
  if (is_socket_path(text) && space != std::string_view::npos && space > text.rfind('/')) {
    const std::string_view digits = text.substr(space + 1);
    const char* end = digits.data() + digits.size();
    unsigned mode = 0;
    const auto parsed = std::from_chars(digits.data(), end, mode, 8);
    if (parsed.ec != std::errc() || parsed.ptr != end || mode > 0777) {
      field.fail("expected an octal mode, such as 0660, after the path");
    }
    if (mode != 0) pool.socket_mode = mode;  // To twemproxy, 0 means no mode.
    text = text.substr(0, text.find_last_not_of(' ', space) + 1);
  }
  pool.listen = read_address(field, text);
}

// In the order of the enum.
Hash read_hash(const Field& field) {
  return static_cast<Hash>(
      field.choice({"xxh3", "one_at_a_time", "md5", "crc16", "crc32", "crc32a", "fnv1_64",
                    "fnv1a_64", "fnv1_32", "fnv1a_32", "hsieh", "murmur", "jenkins"}));
}

std::string read_hash_tag(const Field& field) {
  const Node& node = field.node();
  // Without quotes, YAML takes these two tags for empty collections.
  if (node.kind == Node::Kind::kMap && node.children.empty()) return "{}";
  if (node.kind == Node::Kind::kList && node.children.empty()) return "[]";
  if (node.kind != Node::Kind::kScalar || (!node.text.empty() && node.text.size() != 2)) {
    field.fail(R"(expected two characters in quotes, such as "{}", or "" for no tag)");
  }
  return node.text;
}

std::vector<std::string> read_command_names(const Field& field) {
  std::vector<std::string> names;
  for (const Field& item : field.items()) {
    if (!std::ranges::all_of(item.text(), absl::ascii_isgraph) ||
        item.text().find(',') != std::string::npos) {
      item.fail("expected the name of one command");
    }
    names.push_back(absl::AsciiStrToLower(item.text()));
  }
  return names;
}

void read_redis_auth(const Field& field, Pool& pool) {
  pool.users = {User{.password = field.text()}};
  pool.server_auth = Login{.password = field.text()};
}

void read_bundled_servers(const Field& field, Pool& pool) {
  const Bundled& bundled = pool.bundled.emplace(read_bundled(field));
  for (std::uint32_t i = 1; i <= bundled.count; ++i) {
    pool.servers.push_back({.name = fmt::format("bundled-{}", i)});
  }
}

// The protocol is read ahead of the other keys, since their meaning depends on it.
void already_read(const Field& /*field*/, Pool& /*pool*/) {}

struct PoolKey {
  std::string_view name;
  void (*read)(const Field&, Pool&);
  std::optional<Protocol> only_for;
};

constexpr PoolKey kPoolKeys[] = {
    // Clients.
    {"listen", read_listen},
    {"protocol", already_read},
    {"redis", already_read},
    {"backlog", [](const Field& f, Pool& p) { p.backlog = static_cast<int>(f.number(0)); }},
    {"reuseport", [](const Field& f, Pool& p) { p.reuseport = f.boolean(); }},
    {"tcpkeepalive", [](const Field& f, Pool& p) { p.tcpkeepalive = f.boolean(); }},
    {"client_connections", [](const Field& f, Pool& p) { p.client_connections = f.number(0); }},
    {"proxy_protocol", [](const Field& f, Pool& p) { p.proxy_protocol = f.boolean(); }},
    {"tls", [](const Field& f, Pool& p) { p.tls = read_client_tls(f); }},
    {"users", [](const Field& f, Pool& p) { p.users = read_users(f); }},
    {"redis_auth", read_redis_auth, Protocol::kRedis},

    // Placement.
    {"hash", [](const Field& f, Pool& p) { p.hash = read_hash(f); }},
    {"hash_tag", [](const Field& f, Pool& p) { p.hash_tag = read_hash_tag(f); }},
    {"distribution",
     [](const Field& f, Pool& p) {
       p.distribution = static_cast<Distribution>(f.choice({"ketama", "modula", "random"}));
     }},
    {"servers", [](const Field& f, Pool& p) { p.servers = read_servers(f); }},
    {"bundled", read_bundled_servers},
    {"cluster", [](const Field& f, Pool& p) { p.cluster = read_server_addresses(f); },
     Protocol::kRedis},
    {"sentinels", [](const Field& f, Pool& p) { p.sentinels = read_server_addresses(f); },
     Protocol::kRedis},
    {"sentinel_auth", [](const Field& f, Pool& p) { p.sentinel_auth = read_login(f); },
     Protocol::kRedis},
    {"read_from",
     [](const Field& f, Pool& p) {
       p.read_from_replicas = f.choice({"primary", "replicas"}) == 1;
     },
     Protocol::kRedis},
    {"copies", [](const Field& f, Pool& p) { p.copies = f.number(1); }, Protocol::kMemcached},

    // Links.
    {"server_auth", [](const Field& f, Pool& p) { p.server_auth = read_login(f); }},
    {"server_tls", [](const Field& f, Pool& p) { p.server_tls = read_server_tls(f); }},
    {"redis_db", [](const Field& f, Pool& p) { p.redis_db = f.number(0); }, Protocol::kRedis},
    {"timeout", [](const Field& f, Pool& p) { p.timeout = f.duration(); }},
    {"preconnect", [](const Field& f, Pool& p) { p.preconnect = f.boolean(); }},
    {"server_connections",
     [](const Field& f, Pool& p) { p.server_connections = f.number(1, UINT16_MAX); }},
    {"server_leases", [](const Field& f, Pool& p) { p.server_leases = f.number(1); },
     Protocol::kRedis},
    {"buffer_memory", [](const Field& f, Pool& p) { p.buffer_memory = f.size(1); }},
    {"auto_eject_hosts", [](const Field& f, Pool& p) { p.auto_eject_hosts = f.boolean(); }},
    // twemproxy accepts 0, and ejects at the first failure.
    {"server_failure_limit",
     [](const Field& f, Pool& p) { p.server_failure_limit = std::max(f.number(0), 1U); }},
    {"server_retry_timeout",
     [](const Field& f, Pool& p) { p.server_retry_timeout = f.duration(); }},

    // Commands.
    {"on_failure",
     [](const Field& f, Pool& p) {
       p.miss_on_failure = f.choice({"error", "miss"}) == 1;
     }},
    {"cross_shard_transactions",
     [](const Field& f, Pool& p) {
       p.split_transactions = f.choice({"reject", "split"}) == 1;
     },
     Protocol::kRedis},
    {"deny_commands", [](const Field& f, Pool& p) { p.deny_commands = read_command_names(f); }},
    {"hot_keys", [](const Field& f, Pool& p) { p.hot_keys = f.boolean(); }},
};

}  // namespace

Protocol read_protocol(const Field& pool) {
  const bool redis = pool.has("redis") && pool.at("redis").boolean();
  if (!pool.has("protocol")) return redis ? Protocol::kRedis : Protocol::kMemcached;
  const auto protocol = static_cast<Protocol>(pool.at("protocol").choice({"redis", "memcached"}));
  if (pool.has("redis") && redis != (protocol == Protocol::kRedis)) {
    pool.at("redis").fail("contradicts `protocol`");
  }
  return protocol;
}

Pool read_pool(const Field& field) {
  const Protocol protocol = read_protocol(field);
  Pool pool = read_map<Pool>(field, kPoolKeys,
                             {.name = field.node().key,
                              .protocol = protocol,
                              .miss_on_failure = protocol == Protocol::kMemcached});
  for (const PoolKey& key : kPoolKeys) {
    if (field.has(key.name) && key.only_for.value_or(protocol) != protocol) {
      field.at(key.name).fail(protocol == Protocol::kRedis
                                  ? "is only for memcached pools"
                                  : "is only for Redis pools, which say `protocol: redis`");
    }
  }
  check_pool(field, pool);
  return pool;
}

}  // namespace ringmux::config
