// twemproxy's stats port, which is not HTTP: it sends the document on connect and hangs up.
#include <fmt/core.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <list>
#include <thread>

#include "ringmux/admin/admin.h"
#include "ringmux/admin/twemproxy_stats.h"

namespace ringmux::admin {
namespace {

constexpr std::size_t kMostReaders = 32;
constexpr std::chrono::milliseconds kAcceptPause{100};

int listen_for_readers(const config::Address& address) {
  const auto failure = [&](const char* cause) {
    return std::runtime_error(
        fmt::format("the stats port cannot listen on {}: {}", address.text(), cause));
  };
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  const int status = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found);
  if (status != 0) throw failure(gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener, found->ai_addr, found->ai_addrlen) < 0 || listen(listener, SOMAXCONN) < 0) {
    const int cause = errno;
    close(listener);
    throw failure(std::strerror(cause));
  }
  return listener;
}

class StatsReader {
 public:
  StatsReader(int socket, std::string document) : socket_(socket), unsent_(std::move(document)) {}
  StatsReader(const StatsReader&) = delete;
  StatsReader& operator=(const StatsReader&) = delete;
  ~StatsReader() { close(socket_); }

  [[nodiscard]] pollfd interest() const {
    return {.fd = socket_, .events = unsent_.empty() ? short{POLLIN} : short{POLLOUT}};
  }

  // Returns false once there is nothing left to do.
  bool advance() {
    if (unsent_.empty()) {
      // Closing with input unread would reset the connection and destroy the document in transit.
      std::array<char, 4096> discarded{};
      const ssize_t size = recv(socket_, discarded.data(), discarded.size(), 0);
      return size > 0 || (size < 0 && errno == EAGAIN);
    }
    const ssize_t size = send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN;
    unsent_.erase(0, size);
    if (unsent_.empty()) shutdown(socket_, SHUT_WR);
    return true;
  }

 private:
  int socket_;
  std::string unsent_;
};

class StatsPort : public Port {
 public:
  StatsPort(const config::Address& address, Source source)
      : source_(std::move(source)),
        listener_(listen_for_readers(address)),
        thread_([this] { run(); }) {}

  ~StatsPort() override {
    shutdown(listener_, SHUT_RDWR);  // The thread sees this as a hang-up.
    thread_.join();
    close(listener_);
  }

 private:
  void run() {
    for (;;) {
      std::vector<pollfd> watched{{.fd = listener_, .events = POLLIN}};
      for (const StatsReader& reader : readers_) watched.push_back(reader.interest());
      poll(watched.data(), watched.size(), -1);
      if ((watched.front().revents & POLLHUP) != 0) return;
      readers_.remove_if([](StatsReader& reader) { return !reader.advance(); });
      if (watched.front().revents != 0) admit();
    }
  }

  void admit() {
    // The oldest reader is the one that is not reading.
    if (readers_.size() == kMostReaders) readers_.pop_front();
    const int socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
      readers_.emplace_back(socket, twemproxy_stats(source_()));
    } else {
      std::this_thread::sleep_for(kAcceptPause);  // Out of descriptors, poll() would spin.
    }
  }

  Source source_;
  int listener_;
  std::list<StatsReader> readers_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Port> serve_twemproxy_stats(const config::Address& address, Source source) {
  return std::make_unique<StatsPort>(address, std::move(source));
}

}  // namespace ringmux::admin
