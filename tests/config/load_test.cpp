#include "fixture.h"

namespace ringmux::config {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Load = ConfigFile;

TEST(Address, ParsesAndPrintsEveryForm) {
  EXPECT_EQ(parse_address("cache-1.example:6379"), (Address{"cache-1.example", 6379}));
  EXPECT_EQ(parse_address("::1:6379"), (Address{"::1", 6379}));
  for (const char* text : {"10.0.0.1:1", "[::1]:65535", "[fe80::1%eth0]:80", "/run/a:b.sock"}) {
    EXPECT_EQ(parse_address(text).text(), text);
  }
}

TEST(Address, RefusesAnythingElse) {
  for (const char* text : {"", "host", "6379", ":6379", "host:", "host:65536", "host:-1", "::1",
                           "a b:1", "[::1:80", "redis://host:6379", "host:6379/0"}) {
    EXPECT_THROW(parse_address(text), Error) << text;
  }
  EXPECT_THROW(parse_address("/" + std::string(107, 'a')), Error);
}

TEST_F(Load, OurShapeHasOurDefaults) {
  const Pool pool{.name = "p",
                  .protocol = Protocol::kRedis,
                  .listen = {"127.0.0.1", 7000},
                  .servers = {{"h:1", {"h", 1}}}};
  EXPECT_EQ(load_text(with_keys("protocol: redis, servers: [h:1]")),
            (Config{.admin = Address{"127.0.0.1", 9180}, .pools = {pool}}));
  EXPECT_TRUE(pool_with("protocol: memcached, servers: [h:1]").miss_on_failure);
}

TEST_F(Load, TwemproxysShapeKeepsItsPlacementAndGuards) {
  const Config config = load_text(
      "r: {listen: h:1, redis: true, servers: [h:2:1]}\n"
      "m: {listen: /m.sock, redis_db: 3, reuseport: true, servers: [h:2:1]}");
  const Pool redis{.name = "r",
                   .protocol = Protocol::kRedis,
                   .listen = {"h", 1},
                   .hash = Hash::kFnv1a_64,
                   .hash_tag = "",
                   .servers = {{"h:2", {"h", 2}}},
                   .redis_db = 0,
                   .deny_commands = {"flushall", "flushdb", "keys", "scan", "randomkey"}};
  const Pool memcached{.name = "m",
                       .listen = {.path = "/m.sock"},
                       .hash = Hash::kFnv1a_64,
                       .hash_tag = "",
                       .servers = redis.servers,
                       .miss_on_failure = true,
                       .deny_commands = {"flush_all"}};
  EXPECT_EQ(config, (Config{.twemproxy_shape = true, .workers = 1, .pools = {redis, memcached}}));
}

TEST_F(Load, APoolMayHaveTheNameOfAKey) {
  for (const std::string name : {"pools", "admin", "workers", "listen", "servers"}) {
    const std::string pool = name + ": {listen: h:1, servers: [h:2]}";
    EXPECT_TRUE(load_text(pool).twemproxy_shape) << name;
    EXPECT_EQ(load_text(pool).pools.at(0).name, name);
    EXPECT_FALSE(load_text("pools: {" + pool + "}").twemproxy_shape) << name;
  }
}

TEST_F(Load, EveryKeyReachesItsField) {
  write("from file \r\n", "secret");
  const std::string pem = write("pem", "a.pem");
  const Config config = load_text(R"(
admin: off
workers: 3
shutdown_delay: 2s
shutdown_timeout: 1m
pools:
  p:
    listen: ./p.sock 0660
    protocol: redis
    backlog: 7
    tcpkeepalive: false
    client_connections: 9
    proxy_protocol: true
    tls: {certificate: a.pem, key: a.pem, client_ca: a.pem}
    users: [{password: one}, {name: viewer, password_file: secret, read_only: true}]
    hash: murmur
    distribution: modula
    hash_tag: $$
    servers: [{name: a, address: h:1, weight: 2, replicas: [h:2]}]
    read_from: replicas
    server_auth: {user: proxy, password: two}
    server_tls: {ca: a.pem}
    redis_db: 4
    timeout: 250ms
    preconnect: true
    server_connections: 5
    server_leases: 6
    buffer_memory: 1 GB
    auto_eject_hosts: true
    server_failure_limit: 8
    server_retry_timeout: 100
    on_failure: miss
    cross_shard_transactions: split
    deny_commands: [KEYS]
    hot_keys: true
)");
  const Pool pool{.name = "p",
                  .protocol = Protocol::kRedis,
                  .listen = {.path = path("p.sock")},
                  .socket_mode = 0660,
                  .backlog = 7,
                  .tcpkeepalive = false,
                  .client_connections = 9,
                  .proxy_protocol = true,
                  .tls = Tls{pem, pem, pem},
                  .users = {{"default", "one"}, {"viewer", "from file ", true}},
                  .hash = Hash::kMurmur,
                  .distribution = Distribution::kModula,
                  .hash_tag = "$$",
                  .servers = {{"a", {"h", 1}, 2, {{"h", 2}}}},
                  .read_from_replicas = true,
                  .server_auth = Login{"proxy", "two"},
                  .server_tls = Tls{.ca = pem},
                  .redis_db = 4,
                  .timeout = 250ms,
                  .preconnect = true,
                  .server_connections = 5,
                  .server_leases = 6,
                  .buffer_memory = std::size_t{1} << 30,
                  .auto_eject_hosts = true,
                  .server_failure_limit = 8,
                  .server_retry_timeout = 100ms,
                  .miss_on_failure = true,
                  .split_transactions = true,
                  .deny_commands = {"keys"},
                  .hot_keys = true};
  EXPECT_EQ(config,
            (Config{.workers = 3, .shutdown_delay = 2s, .shutdown_timeout = 60s, .pools = {pool}}));
}

TEST_F(Load, EveryHashHasItsName) {
  using enum Hash;
  const std::pair<std::string, Hash> hashes[] = {
      {"xxh3", kXxh3},       {"one_at_a_time", kOneAtATime},
      {"md5", kMd5},         {"crc16", kCrc16},
      {"crc32", kCrc32},     {"crc32a", kCrc32a},
      {"fnv1_64", kFnv1_64}, {"fnv1a_64", kFnv1a_64},
      {"fnv1_32", kFnv1_32}, {"fnv1a_32", kFnv1a_32},
      {"hsieh", kHsieh},     {"murmur", kMurmur},
      {"jenkins", kJenkins}};
  for (const auto& [name, hash] : hashes) {
    EXPECT_EQ(pool_with("servers: [h:1], hash: " + name).hash, hash) << name;
  }
}

TEST_F(Load, ServersGetTwemproxysRingNames) {
  const std::pair<std::string, Server> lines[] = {
      {"h:1:3 node", {"node", {"h", 1}, 3}},
      {"h:1   node", {"node", {"h", 1}}},
      {"h:1:1 \"quoted\"", {"\"quoted\"", {"h", 1}}},
      {"h:11211:2", {"h", {"h", 11211}, 2}},
      {"127.0.01:06379:1", {"127.0.01:06379", {"127.0.01", 6379}}},
      {"::1:6379:2", {"::1:6379", {"::1", 6379}, 2}},
      {"[::1]:6379", {"[::1]:6379", {"::1", 6379}}},
      {"/a.sock:2", {"/a.sock:", {.path = "/a.sock"}, 2}},
      {"./a.sock", {"./a.sock:", {.path = path("a.sock")}}},
  };
  for (const auto& [line, server] : lines) {
    EXPECT_THAT(pool_with("servers: ['" + line + "']").servers, ElementsAre(server)) << line;
  }
  EXPECT_EQ(pool_with("servers: [{address: h:11211}]").servers.at(0).name, "h");
}

TEST_F(Load, RedisAuthSetsBothSides) {
  const Pool pool = pool_with("redis: true, redis_auth: 007, servers: [h:1]");
  EXPECT_THAT(pool.users, ElementsAre(User{"default", "007"}));
  EXPECT_EQ(pool.server_auth, (Login{"", "007"}));
}

TEST_F(Load, ServerTlsWithoutSettingsUsesTheSystemsAuthorities) {
  EXPECT_EQ(pool_with("servers: [h:1], server_tls: {}").server_tls, Tls{});
  EXPECT_EQ(pool_with("servers: [h:1], server_tls: true").server_tls, Tls{});
  EXPECT_EQ(pool_with("servers: [h:1], server_tls: false").server_tls, std::nullopt);
}

TEST_F(Load, BundledServersHaveStableNamesAndNoAddress) {
  const Pool pool =
      pool_with("redis: true, bundled: {count: 2, memory: 8mb, persistence: log, dir: data}");
  EXPECT_EQ(pool.bundled, (Bundled{2, 8 << 20, Persistence::kLog, path("data")}));
  EXPECT_THAT(pool.servers, ElementsAre(Server{"bundled-1"}, Server{"bundled-2"}));
}

TEST_F(Load, ReadsEachTopology) {
  const Pool watched = pool_with(
      "redis: true, sentinels: [s:1], sentinel_auth: {password: x}, read_from: replicas,"
      "servers: [{sentinel_master: main}]");
  EXPECT_THAT(watched.servers, ElementsAre(Server{.name = "main", .sentinel_master = "main"}));
  EXPECT_THAT(watched.sentinels, ElementsAre(Address{"s", 1}));
  EXPECT_EQ(watched.sentinel_auth, (Login{"", "x"}));
  EXPECT_THAT(load_text("p: {listen: h:1, redis: true, cluster: [c:1]}").pools.at(0).cluster,
              ElementsAre(Address{"c", 1}));
  EXPECT_EQ(pool_with("servers: [h:1, h:2], copies: 2").copies, 2);
}

TEST_F(Load, AFileMeansTheSameHoweverItIsSaved) {
  const Config clean = load_text(
      "p:\n  listen: h:1\n  redis: true\n  hash_tag: \"{}\"\n  timeout: 10\n"
      "  servers:\n    - h:2:1 a\n");
  for (const char* text : {
           "\xEF\xBB\xBFp:\r\n  listen: h:1\r\n  redis: True\r\n  hash_tag: {}\r\n"
           "  timeout: 010\r\n  servers:\r\n  - h:2:1 a\r\n",
           "# remark\rp:\r listen: h:1\r redis: on\n hash_tag: {} # remark\r timeout: 10\r"
           " servers: [h:2:1 a]\r",
           "---\n# remark\np:  # remark\n listen: 'h:1' \n redis: \"yes\"\n\n hash_tag: '{}'\n"
           " timeout: \"10\"\n servers: [\"h:2:1 a\"]\n...\n",
           "base: &base {redis: on, timeout: 99}\nmore: &more {redis: no, hash_tag: {}}\n"
           "list: &list [h:2 a]\np: {timeout: 10, <<: [*base, *more], listen: h:1, servers: *list}",
           R"({"p": {"listen": "h:1", "redis": true, "hash_tag": "{}", "timeout": 10,
                     "servers": ["h:2:1 a"]}})",
       }) {
    EXPECT_EQ(load_text(text), clean) << text;
  }
}

TEST_F(Load, TemplatesMayStandBesideOurPools) {
  const Config config = load_text(
      "shared: &a {timeout: 1}\npools:\n  more: &b {<<: *a, servers: [h:2]}\n"
      "  first: &c {<<: *b, listen: h:1}\n  second: {<<: *c, listen: h:3}");
  ASSERT_EQ(config.pools.size(), 2);
  EXPECT_EQ(config.pools[1].listen.port, 3);
  EXPECT_EQ(config.pools[1].timeout, 1ms);
}

}  // namespace
}  // namespace ringmux::config
