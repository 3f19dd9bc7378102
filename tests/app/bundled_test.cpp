#include "ringmux/app/bundled.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <fstream>
#include <future>

#include "ringmux/app/bundled_server.h"

namespace ringmux::app {
namespace {

namespace fs = std::filesystem;
using config::Persistence;
using config::Protocol;
using testing::HasSubstr;

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

// 0 if nothing listens there.
pid_t listening_process(const std::string& path) {
  const Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (connect(link.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) < 0) return 0;
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

void signal_server(const std::string& socket, int signal) {
  const pid_t pid = listening_process(socket);
  ASSERT_GT(pid, 0);
  kill(pid, signal);
}

std::string socket_of(const config::Config& config, std::size_t pool = 0, std::size_t server = 0) {
  return config.pools[pool].servers[server].address.path;
}

class BundledTest : public testing::Test {
 protected:
  void TearDown() override {
    servers.reset();
    fs::remove_all(dir);
  }

  [[nodiscard]] config::Pool pool(Protocol protocol, std::uint32_t count = 1,
                                  Persistence persistence = Persistence::kNone) const {
    config::Pool pool{.name = "p", .protocol = protocol};
    pool.bundled = {.count = count, .persistence = persistence};
    if (persistence != Persistence::kNone) pool.bundled->dir = dir;
    for (std::uint32_t i = 0; i < count; ++i) pool.servers.push_back({std::to_string(i)});
    return pool;
  }
  [[nodiscard]] config::Pool durable(std::uint32_t count = 1) const {
    return pool(Protocol::kRedis, count, Persistence::kSnapshot);
  }

  config::Config apply(std::vector<config::Pool> pools) {
    config::Config config{.pools = std::move(pools)};
    servers->provide(config);
    servers->retain(config);
    return config;
  }
  std::string refusal(std::vector<config::Pool> pools) try {
    apply(std::move(pools));
    return "accepted";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  void restart() {
    servers.reset();
    servers = std::make_unique<BundledServers>();
  }

  const fs::path dir = testing::TempDir() + "bundled data " + std::to_string(getpid());
  std::unique_ptr<BundledServers> servers = std::make_unique<BundledServers>();
};

TEST_F(BundledTest, ServersAnswerAtOnceInAPrivateFolderThatGoesWithThem) {
  const auto config = apply({pool(Protocol::kRedis), pool(Protocol::kMemcached)});
  EXPECT_THAT(ask_server(socket_of(config), "CONFIG GET maxmemory-policy"),
              HasSubstr("allkeys-lru"));
  EXPECT_THAT(ask_server(socket_of(config, 1), "stats settings"), HasSubstr("maxbytes 67108864"));
  const fs::path folder = fs::path(socket_of(config)).parent_path();
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);

  const pid_t pid = listening_process(socket_of(config));
  EXPECT_EQ(getpgid(pid), pid);
  servers.reset();
  EXPECT_EQ(getpgid(pid), -1);
  EXPECT_FALSE(fs::exists(folder));
}

TEST_F(BundledTest, ServersInheritNoDescriptors) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
  apply({pool(Protocol::kMemcached)});
  close(ends[1]);
  char byte = 0;
  EXPECT_EQ(read(ends[0], &byte, 1), 0);
  close(ends[0]);
}

TEST_F(BundledTest, AReloadKeepsSurvivorsAndGivesThemTheNewLimit) {
  const auto before = apply({pool(Protocol::kRedis, 2), pool(Protocol::kMemcached)});
  ask_server(socket_of(before), "SET k kept");
  std::vector pools{pool(Protocol::kRedis), pool(Protocol::kMemcached)};
  for (config::Pool& pool : pools) pool.bundled = {.count = 1, .memory = 100 << 20};
  const auto after = apply(pools);

  EXPECT_THAT(ask_server(socket_of(after), "GET k"), HasSubstr("kept"));
  EXPECT_THAT(ask_server(socket_of(after), "CONFIG GET maxmemory"), HasSubstr("104857600"));
  EXPECT_THAT(ask_server(socket_of(after, 1), "stats settings"), HasSubstr("maxbytes 104857600"));
  EXPECT_EQ(listening_process(socket_of(before, 0, 1)), 0);
}

TEST_F(BundledTest, AKilledServerReturnsWithWhatItLogged) {
  const auto socket = socket_of(apply({pool(Protocol::kRedis, 1, Persistence::kLog)}));
  ask_server(socket, "SET k kept");
  const pid_t first = listening_process(socket);
  signal_server(socket, SIGKILL);
  ASSERT_TRUE(eventually([&] { return getpgid(first) < 0; }));
  EXPECT_TRUE(eventually([&] { return ask_server(socket, "GET k") == "$4\r\nkept\r\n"; }));
}

TEST_F(BundledTest, EvenAFrozenServerSavesBeforeShutdownEnds) {
  const auto socket = socket_of(apply({durable()}));
  EXPECT_THAT(ask_server(socket, "CONFIG GET maxmemory-policy"), HasSubstr("noeviction"));
  ask_server(socket, "SET k kept");
  signal_server(socket, SIGSTOP);
  restart();
  EXPECT_THAT(ask_server(socket_of(apply({durable()})), "GET k"), HasSubstr("kept"));
}

TEST_F(BundledTest, SettingsThatWouldStrandKeysAreRefused) {
  const auto socket = socket_of(apply({durable()}));
  const auto logged = pool(Protocol::kRedis, 1, Persistence::kLog);
  EXPECT_THAT(refusal({durable(2)}), HasSubstr("'count: 1', and 'count: 2'"));
  EXPECT_THAT(refusal({logged}), HasSubstr("cannot change 'persistence'"));
  EXPECT_EQ(ask_server(socket, "PING"), "+PONG\r\n");

  restart();
  auto rehashed = durable();
  rehashed.hash = config::Hash::kJenkins;
  EXPECT_THAT(refusal({rehashed}), HasSubstr("'hash: xxh3', and 'hash: jenkins'"));
  EXPECT_THAT(refusal({logged}), HasSubstr("'persistence: snapshot'"));
  fs::remove(dir / "manifest");
  EXPECT_THAT(refusal({durable()}), HasSubstr("no manifest"));
}

TEST_F(BundledTest, TheManifestKeepsItsStoredFormat) {
  apply({durable(2)});
  std::string text;
  std::getline(std::ifstream(dir / "manifest"), text, '\0');
  EXPECT_EQ(text,
            "format: 1\npersistence: snapshot\nhash: xxh3\ndistribution: ketama\nhash_tag: {}\n"
            "count: 2\nservers: 0=1 1=1\n");
}

TEST_F(BundledTest, TwoProxiesCannotShareAFolder) {
  BundledServers other;
  config::Config config{.pools = {durable()}};
  other.provide(config);
  EXPECT_THAT(refusal({durable()}), HasSubstr("in use by another ringmux"));
}

TEST_F(BundledTest, AServerThatCannotStartSaysWhy) {
  apply({durable()});
  restart();
  std::ofstream(dir / "shard-0/dump.rdb") << "not a snapshot";
  EXPECT_THAT(refusal({durable()}), HasSubstr("Fatal error loading the DB"));
}

TEST_F(BundledTest, AMissingProgramNamesItsPackage) {
  const std::string path = absl::StrCat(absl::NullSafeStringView(std::getenv("PATH")));
  setenv("PATH", dir.c_str(), 1);
  EXPECT_THAT(refusal({pool(Protocol::kMemcached)}), HasSubstr("install the package 'memcached'"));
  setenv("PATH", path.c_str(), 1);
}

TEST_F(BundledTest, AfterTheProxyIsKilledItsServersSaveAndGoAndTheNextCleansUp) {
  const fs::path note = dir / "socket";
  const auto run_and_die = [&] {
    const auto config = apply({durable(), pool(Protocol::kMemcached)});
    ask_server(socket_of(config), "SET k kept");
    fs::create_symlink(socket_of(config, 1), note);
    raise(SIGKILL);
  };
  EXPECT_EXIT(run_and_die(), testing::KilledBySignal(SIGKILL), "");
  const fs::path memcached = fs::read_symlink(note);
  EXPECT_TRUE(eventually([&] { return listening_process(memcached) == 0; }));

  EXPECT_THAT(ask_server(socket_of(apply({durable()})), "GET k"), HasSubstr("kept"));
  EXPECT_FALSE(fs::exists(memcached.parent_path()));
}

TEST_F(BundledTest, AStartWaitsForEarlierServersThatStillWrite) {
  fs::create_directories(dir);
  auto earlier = Descriptor::open(dir / "servers.lock", O_RDWR | O_CREAT);
  ASSERT_EQ(flock(earlier.get(), LOCK_EX), 0);
  auto start = std::async(std::launch::async, [&] { return refusal({durable()}); });
  EXPECT_EQ(start.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  earlier = Descriptor();
  EXPECT_EQ(start.get(), "accepted");
}

}  // namespace
}  // namespace ringmux::app
