// The admin port: routes HTTP requests to the documents.
#include <CivetServer.h>
#include <fmt/core.h>

#include <array>
#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "ringmux/admin/admin.h"
#include "ringmux/admin/documents.h"

namespace ringmux::admin {
namespace {

struct Response {
  int status = 200;
  std::string body;
  const char* type = "text/plain; charset=utf-8";
};

Response route(std::string_view method, std::string_view path, const Source& source) {
  if (method != "GET" && method != "HEAD" && method != "OPTIONS") {
    return {405, "the admin port is read-only\n"};
  }
  if (path == "/") return {200, std::string(status_page()), "text/html; charset=utf-8"};
  if (path == "/status.json") return {200, status_json(source()), "application/json"};
  if (path == "/metrics") {
    return {200, metrics_text(source()), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/healthz") return {200, "ok\n"};
  if (path == "/readyz") {
    const metrics::Phase phase = source().phase;
    return {phase == metrics::Phase::kServing ? 200 : 503, fmt::format("{}\n", phase_name(phase))};
  }
  return {404, "try /, /status.json, /metrics, /healthz or /readyz\n"};
}

void send_response(mg_connection* connection, const Response& response, bool with_body) {
  std::string bytes = fmt::format(
      "HTTP/1.1 {} {}\r\n"
      "Content-Type: {}\r\n"
      "Content-Length: {}\r\n"
      "Allow: GET, HEAD, OPTIONS\r\n"
      "Cache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\n"
      "Connection: close\r\n\r\n",
      response.status, mg_get_response_code_text(connection, response.status), response.type,
      response.body.size());
  if (with_body) bytes += response.body;
  mg_write(connection, bytes.data(), bytes.size());
}

// Stands in for civetweb's own error page, whose Date header races between threads in gmtime().
int refuse_bad_request(mg_connection* connection, int status, const char* /*message*/) {
  send_response(connection, {.status = status}, false);
  return 0;
}

class HttpServer {
 public:
  HttpServer(const config::Address& address, Source source) : source_(std::move(source)) {
    CivetCallbacks callbacks;
    callbacks.begin_request = answer;
    callbacks.http_error = refuse_bad_request;
    callbacks.log_message = remember_complaint;
    // A stalled client keeps one thread until the timeout, so there are many and it is short.
    const std::vector<std::string> options{"listening_ports",    address.text(),  //
                                           "num_threads",        "16",            //
                                           "request_timeout_ms", "2000"};
    try {
      server_.emplace(options, &callbacks, this);
    } catch (const CivetException&) {
      throw std::runtime_error(
          fmt::format("the admin port cannot listen on {}: {}", address.text(), first_complaint_));
    }
  }

  // After this, the source is never called.
  void forget_source() {
    const std::lock_guard lock(source_mutex_);
    source_ = [] { return metrics::Snapshot{.phase = metrics::Phase::kDraining}; };
  }

 private:
  static HttpServer& owner(const mg_connection* connection) {
    const auto* server = static_cast<CivetServer*>(mg_get_user_data(mg_get_context(connection)));
    return *static_cast<HttpServer*>(const_cast<void*>(server->getUserContext()));
  }

  // Only its log tells why civetweb could not start.
  static int remember_complaint(const mg_connection* connection, const char* message) {
    HttpServer& self = owner(connection);
    std::call_once(self.complained_, [&] { self.first_complaint_ = message; });
    return 1;
  }

  static int answer(mg_connection* connection) {
    const mg_request_info& request = *mg_get_request_info(connection);
    const std::string_view method = request.request_method;
    const char* path = request.local_uri != nullptr ? request.local_uri : "";
    const Response response = route(method, path, [&self = owner(connection)] {
      const std::lock_guard lock(self.source_mutex_);
      return self.source_();
    });
    send_response(connection, response, method != "HEAD");
    return response.status;
  }

  std::mutex source_mutex_;
  Source source_;
  std::once_flag complained_;
  std::string first_complaint_;
  std::optional<CivetServer> server_;
};

class HttpPort : public Port {
 public:
  HttpPort(const config::Address& address, Source source)
      : address_(address), server_(std::make_unique<HttpServer>(address, std::move(source))) {}

  // civetweb's threads take two seconds to notice that they should stop. A connection wakes the
  // one that accepts. Nothing wakes one with a stalled client, so it is left to finish by itself.
  ~HttpPort() override {
    server_->forget_source();
    std::packaged_task<void()> stop([server = std::move(server_)]() mutable { server.reset(); });
    const std::future<void> stopped = stop.get_future();
    std::thread(std::move(stop)).detach();
    for (int tries = 0; tries < 30; ++tries) {
      if (stopped.wait_for(std::chrono::milliseconds(10)) == std::future_status::ready) return;
      std::array<char, 128> error{};
      mg_close_connection(
          mg_connect_client(address_.host.c_str(), address_.port, 0, error.data(), error.size()));
    }
  }

 private:
  config::Address address_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace

void check_http_address(const config::Address& address) {
  // Debian builds civetweb without either.
  if (address.is_unix() || address.host.find(':') != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "the admin port cannot listen on {}: it needs an IPv4 address and a port", address.text()));
  }
}

std::unique_ptr<Port> serve_http(const config::Address& address, Source source) {
  check_http_address(address);
  return std::make_unique<HttpPort>(address, std::move(source));
}

}  // namespace ringmux::admin
