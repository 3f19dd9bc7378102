#include "ringmux/admin/admin.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <list>
#include <regex>

#include "ringmux/admin/documents.h"
#include "ringmux/admin/json.h"
#include "ringmux/admin/twemproxy_stats.h"

namespace ringmux::admin {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

metrics::Snapshot example(std::size_t servers = 1) {
  metrics::PoolSnapshot pool{
      .name = "p", .protocol = "redis", .requests = {{"get", 5}, {"set", 2}}};
  pool.latency_buckets.front() = 6;
  pool.latency_buckets.back() = 1;
  pool.errors[static_cast<std::size_t>(metrics::Reason::kCrossShard)] = 3;
  pool.tracks_hot_keys = true;
  pool.hot_keys = {{"secret\xff", 0.5}};
  for (std::size_t i = 0; i < servers; ++i) {
    metrics::ServerSnapshot server{.name = fmt::format("s\"\xff{}", i), .up = true};
    server.queue_depth = 5;
    server.unsent_depth = 2;
    pool.servers.push_back(server);
  }
  return {.pools = {pool}};
}

class Socket {
 public:
  Socket() = default;
  Socket(const config::Address& address, const std::string& request) {
    const sockaddr_in peer = loopback(address.port);
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&peer), sizeof peer), 0);
    send(socket_, request.data(), request.size(), MSG_NOSIGNAL);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(socket_); }

  [[nodiscard]] config::Address bind_to_free_port() const {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    return {"127.0.0.1", ntohs(address.sin_port)};
  }

  [[nodiscard]] std::string read_to_end() const {
    std::string bytes;
    std::array<char, 65536> chunk{};
    for (ssize_t size = 0; (size = read(socket_, chunk.data(), chunk.size())) > 0;) {
      bytes.append(chunk.data(), size);
    }
    return bytes;
  }

 private:
  static sockaddr_in loopback(std::uint16_t port) {
    return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  }

  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

class PortTest : public testing::Test {
 protected:
  [[nodiscard]] std::string fetch(const std::string& request) const {
    return Socket(address, request + " HTTP/1.1\r\nHost: x\r\n\r\n").read_to_end();
  }

  const config::Address address = Socket().bind_to_free_port();
  std::atomic<metrics::Phase> phase = metrics::Phase::kStarting;
  const Source source = [this] {
    metrics::Snapshot snapshot = example();
    snapshot.phase = phase;
    return snapshot;
  };
};

TEST_F(PortTest, OnlyAServingProxyIsReady) {
  const auto port = serve_http(address, source);
  EXPECT_THAT(fetch("GET /readyz"), StartsWith("HTTP/1.1 503"));
  phase = metrics::Phase::kServing;
  EXPECT_THAT(fetch("GET /readyz"), StartsWith("HTTP/1.1 200"));
  // What HAProxy's `option httpchk` sends.
  EXPECT_THAT(fetch("OPTIONS /readyz"), StartsWith("HTTP/1.1 200"));
  phase = metrics::Phase::kDraining;
  EXPECT_THAT(fetch("GET /readyz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(fetch("GET /healthz"), StartsWith("HTTP/1.1 200"));
}

TEST_F(PortTest, ServesItsDocumentsAndNothingElse) {
  const auto port = serve_http(address, source);
  EXPECT_THAT(fetch("GET /"), EndsWith("</html>\n"));
  EXPECT_THAT(fetch("HEAD /"), EndsWith("\r\n\r\n"));
  EXPECT_THAT(fetch("GET /metrics?x=1"), HasSubstr("ringmux_build_info"));
  EXPECT_THAT(fetch("GET /status.json"), HasSubstr(R"("phase":"starting")"));
  EXPECT_THAT(fetch("GET /other"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(fetch("POST /metrics"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(fetch("nonsense"), StartsWith("HTTP/1.1 400"));
}

TEST_F(PortTest, ATakenPortIsNamedWithTheCause) {
  const auto port = serve_twemproxy_stats(address, source);
  const auto fails = testing::ThrowsMessage<std::runtime_error>(
      testing::AllOf(HasSubstr(address.text()), HasSubstr("Address already in use")));
  EXPECT_THAT([&] { return serve_http(address, source); }, fails);
  EXPECT_THAT([&] { return serve_twemproxy_stats(address, source); }, fails);
}

TEST_F(PortTest, StalledClientsHoldUpNeitherScrapesNorShutdown) {
  for (const auto serve : {serve_http, serve_twemproxy_stats}) {
    auto port = serve(address, [] { return example(100); });
    std::list<Socket> stalled;
    for (const char* request : {"", "GET /met", "GET /metrics HTTP/1.0\r\n\r\n"}) {
      for (int i = 0; i < 3; ++i) stalled.emplace_back(address, request);
    }
    const auto start = std::chrono::steady_clock::now();
    EXPECT_THAT(fetch("GET /status.json"), EndsWith("}\n"));
    port.reset();
    EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(8));
  }
}

TEST_F(PortTest, TheStatsPortSendsItsDocumentUnasked) {
  const auto port = serve_twemproxy_stats(address, source);
  const Json stats = Json::parse(Socket(address, "").read_to_end());
  EXPECT_EQ(stats["service"], "nutcracker");
  EXPECT_EQ(stats["p"]["s\"\uFFFD0"]["in_queue"], 2);
  EXPECT_EQ(stats["p"]["s\"\uFFFD0"]["out_queue"], 3);
}

TEST(TwemproxyStatsTest, HasExactlyTwemproxysFieldsInItsOrder) {
  const auto keys = [](const Json& object) {
    std::string names;
    for (const auto& [name, value] : object.items()) names += value.is_object() ? "*" : name + " ";
    return names;
  };
  const Json stats = Json::parse(twemproxy_stats(example()));
  EXPECT_EQ(keys(stats),
            "service source version uptime timestamp total_connections curr_connections *");
  EXPECT_EQ(keys(stats["p"]),
            "client_eof client_err client_connections server_ejects forward_error fragments *");
  EXPECT_EQ(keys(stats["p"].back()),
            "server_eof server_err server_timedout server_connections server_ejected_at requests "
            "request_bytes responses response_bytes in_queue in_queue_bytes out_queue "
            "out_queue_bytes ");
  EXPECT_THAT(describe_twemproxy_stats(), HasSubstr("\n  out_queue_bytes "));
}

TEST(MetricsTest, CarryTheSnapshotsFiguresButNoKeys) {
  const std::string text = metrics_text(example());
  for (const char* line : {R"(ringmux_requests_total{pool="p",command="get"} 5)",
                           R"(ringmux_cross_shard_rejections_total{pool="p"} 3)",
                           R"(ringmux_request_duration_seconds_bucket{pool="p",le="+Inf"} 7)",
                           R"(ringmux_request_duration_seconds_count{pool="p"} 7)",
                           "ringmux_server_up{pool=\"p\",server=\"s\\\"\uFFFD0\"} 1"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
  EXPECT_THAT(text, Not(HasSubstr("secret")));
}

TEST(MetricsTest, TheShippedRulesDashboardAndDocsNameOnlyRealOnes) {
  const std::string text = metrics_text(example());
  const std::regex metric("(ringmux|process)_[a-z_]+");
  for (const char* file : {"conf/alerts.yml", "conf/grafana-dashboard.json", "docs/metrics.md"}) {
    std::string content;
    ASSERT_TRUE(std::getline(std::ifstream(SOURCE_DIR "/" + std::string(file)), content, '\0'));
    for (std::sregex_iterator name(content.begin(), content.end(), metric), end; name != end;
         ++name) {
      EXPECT_TRUE(text.find(name->str()) != std::string::npos) << name->str() << " in " << file;
    }
  }
}

TEST(StatusTest, KeysThatAreNotUtf8StayText) {
  const Json pool = Json::parse(status_json(example()))["pools"][0];
  EXPECT_EQ(pool["requests"], 7);
  EXPECT_EQ(pool["hot_keys"][0]["key"], "secret\uFFFD");
}

}  // namespace
}  // namespace ringmux::admin
