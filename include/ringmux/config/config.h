// A validated configuration, as plain structs. Defaults here are those of ringmux's own shape.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ringmux::config {

using Duration = std::chrono::milliseconds;

// A TCP host and port, or the path of a Unix socket.
struct Address {
  std::string host;  // As typed, without brackets.
  std::uint16_t port = 0;
  std::string path;

  [[nodiscard]] bool is_unix() const { return !path.empty(); }
  // "host:port", "[v6]:port" or the path.
  [[nodiscard]] std::string text() const;
  bool operator==(const Address&) const = default;
};

enum class Protocol { kRedis, kMemcached };
enum class Hash {
  kXxh3,
  kOneAtATime,
  kMd5,
  kCrc16,
  kCrc32,
  kCrc32a,
  kFnv1_64,
  kFnv1a_64,
  kFnv1_32,
  kFnv1a_32,
  kHsieh,
  kMurmur,
  kJenkins
};
enum class Distribution { kKetama, kModula, kRandom };
enum class Persistence { kNone, kSnapshot, kLog };

struct Server {
  std::string name;  // The name on the ring. Never empty.
  Address address;   // Empty with `sentinel_master`, and for a bundled server not yet started.
  std::uint32_t weight = 1;
  std::vector<Address> replicas;
  std::string sentinel_master;
  bool operator==(const Server&) const = default;
};

struct Bundled {
  std::uint32_t count = 3;
  std::size_t memory = std::size_t{64} << 20;
  Persistence persistence = Persistence::kNone;
  std::string dir;
  bool operator==(const Bundled&) const = default;
};

// A password given as a file has already been read.
struct Login {
  std::string user;  // Empty for the default user.
  std::string password;
  bool operator==(const Login&) const = default;
};

struct User {
  std::string name = "default";
  std::string password;
  bool read_only = false;
  bool operator==(const User&) const = default;
};

// Paths of PEM files. `ca` is `client_ca` in `tls`, and `ca` in `server_tls`.
struct Tls {
  std::string certificate;
  std::string key;
  std::string ca;
  bool operator==(const Tls&) const = default;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, so grouped by topic.
struct Pool {
  std::string name;
  Protocol protocol = Protocol::kMemcached;

  Address listen;
  std::optional<unsigned> socket_mode;
  int backlog = 512;
  bool reuseport = false;
  bool tcpkeepalive = true;
  std::uint32_t client_connections = 0;  // 0 is unlimited.
  bool proxy_protocol = false;
  std::optional<Tls> tls;
  std::vector<User> users;  // Empty lets everyone in.

  Hash hash = Hash::kXxh3;
  Distribution distribution = Distribution::kKetama;
  std::string hash_tag = "{}";  // Two bytes, or empty.
  // In the file's order. A bundled pool lists its servers here too; a Redis Cluster has none.
  std::vector<Server> servers;
  std::optional<Bundled> bundled;
  std::vector<Address> sentinels;
  std::optional<Login> sentinel_auth;
  std::vector<Address> cluster;
  bool read_from_replicas = false;
  std::uint32_t copies = 1;

  std::optional<Login> server_auth;
  std::optional<Tls> server_tls;
  std::optional<std::uint32_t> redis_db;
  Duration timeout{5000};  // 0 waits for ever.
  bool preconnect = false;
  std::uint32_t server_connections = 1;
  std::uint32_t server_leases = 1024;  // Exclusive connections per server and worker.
  std::size_t buffer_memory = std::size_t{128} << 20;
  bool auto_eject_hosts = false;
  std::uint32_t server_failure_limit = 2;
  Duration server_retry_timeout{30000};

  bool miss_on_failure = false;
  bool split_transactions = false;
  std::vector<std::string> deny_commands;  // In lower case.
  bool hot_keys = false;

  bool operator==(const Pool&) const = default;
};

struct Config {
  bool twemproxy_shape = false;
  std::optional<Address> admin;
  unsigned workers = 0;  // 0 is `auto`.
  Duration shutdown_delay{0};
  Duration shutdown_timeout{10000};
  std::vector<Pool> pools;

  bool operator==(const Config&) const = default;
};

}  // namespace ringmux::config
