// A whole client connection: a real worker between a socket pair and stateless servers, all on one
// thread so that an input always does the same thing.
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <deque>

#include "fake_server.h"
#include "fuzz.h"
#include "ringmux/client/lobby.h"
#include "ringmux/log/log.h"

namespace ringmux::protocol {
namespace {

constexpr unsigned kShards = 3;
constexpr unsigned kMostIdleTurns = 20'000;

class Rig {
 public:
  Rig() {
    std::signal(SIGPIPE, SIG_IGN);
    log::open("/dev/null", 0);
    for (unsigned i = 0; i < 2 * kShards; ++i) {
      servers_.emplace_back(fmt::format("server-{}-{}.sock", getpid(), i), i < kShards);
    }
    constexpr auto kRedis = config::Protocol::kRedis;
    add_pool({.protocol = kRedis});
    add_pool({.protocol = kRedis, .users = {{.password = "p"}}, .split_transactions = true});
    add_pool({});
    add_pool({.copies = 2});
  }

  Transcript converse(unsigned pool, std::string_view input, Cuts cuts) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "socketpair");
    const net::Socket client(ends[0]);
    lobby_.accept(fmt::format("/{}", pool), net::Socket(ends[1]));
    std::string output;
    std::size_t start = 0;
    cuts.push_back(input.size());
    for (const std::size_t end : cuts) {
      send_all(client, input.substr(start, end - start));
      start = end;
      turn();
    }
    shutdown(client.get(), SHUT_WR);
    for (unsigned turns = 0; receive(client, output) || net::client_descriptors().used(); ++turns) {
      require(turns < kMostIdleTurns, "a client that has left is answered and let go");
      turn();
    }
    return {output};
  }

 private:
  void add_pool(config::Pool pool) {
    const unsigned first = pool.protocol == config::Protocol::kRedis ? 0 : kShards;
    pool.listen.path = fmt::format("/{}", pools_++);
    pool.timeout = {};
    for (unsigned i = 0; i < kShards; ++i) {
      pool.servers.push_back({std::to_string(i), {.path = servers_[first + i].path()}});
    }
    auto topology = std::make_shared<routing::Topology>();
    topology->state = std::make_shared<routing::PoolState>(1);
    topology->state->budget->limit = static_cast<std::int64_t>(pool.buffer_memory);
    topology->state->report_failure = [first](const auto&, const auto&) {
      require(first == 0, "no client can break a memcached link");
    };
    topology->settings = std::make_shared<routing::Settings>(pool, nullptr);
    topology->facts.longest_value = 1000;
    for (const config::Server& server : pool.servers) {
      const std::uint32_t index = topology->nodes.size();
      routing::Node& node = topology->nodes.emplace_back(routing::Node{server.name});
      node.endpoint.address = server.address;
      node.endpoint.access = topology->settings->access;
      node.endpoint.resolved = net::resolve_now(server.address).addresses;
      node.up_since = 1;
      node.counters = std::make_shared<std::vector<metrics::ServerCounters>>(1);
      topology->shards.push_back({index, {}, {}, std::make_shared<routing::Journal>()});
      topology->distinct.push_back(index);
    }
    lobby_.apply(std::move(topology));
  }

  void turn() {
    loop_.post([this] { loop_.stop(); });
    loop_.run();
    for (FakeServer& server : servers_) server.serve();
  }

  std::deque<FakeServer> servers_;
  net::Loop loop_;
  std::vector<client::Lobby*> lobbies_{&lobby_};
  client::Lobby lobby_{loop_, 0, lobbies_};
  unsigned pools_ = 0;
};

}  // namespace

void fuzz(std::uint8_t choice, std::string_view input) {
  static Rig& rig = *new Rig;
  const unsigned pool = choice >> 6;
  const auto converse = [pool](auto data, const Cuts& cuts) {
    return rig.converse(pool, data, cuts.size() > 8 ? every(data.size() / 8, data) : cuts);
  };
  if (pool >= 2) {
    require_any_cut_alike(choice, input, converse);
    return;
  }
  // Redis replies hold times and client numbers, so two runs cannot be compared.
  const std::string output = converse(input, every(choice % 64 + 1, input))[0];
  require(fmt::format("{}", fmt::join(resp_replies(output, {}), "")) == output,
          "a client gets only whole replies");
}

}  // namespace ringmux::protocol
