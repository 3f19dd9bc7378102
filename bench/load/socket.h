// A TCP or TLS connection to a port on 127.0.0.1. It blocks until `stop_blocking`.
#pragma once

#include <openssl/ssl.h>

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "exchange.h"
#include "options.h"

namespace ringmux::bench {

// How long the other side may keep the generator waiting before the run fails.
constexpr std::chrono::seconds kPatience{20};

// Returns a system call's result, or throws its error.
int checked(int result, const char* call);

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

class Socket {
 public:
  explicit Socket(const Options& options);

  [[nodiscard]] int fd() const { return fd_.get(); }
  std::string converse(const Greeting& greeting);
  void stop_blocking();

  // Both move as many bytes as they can without waiting, and throw if the connection has ended.
  std::size_t read(std::span<char> buffer);
  std::size_t write(std::string_view bytes);

 private:
  std::size_t read_some(std::span<char> buffer);
  std::size_t write_some(std::string_view bytes);
  [[nodiscard]] std::size_t bytes_moved(ssize_t result) const;

  Descriptor fd_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
};

}  // namespace ringmux::bench
