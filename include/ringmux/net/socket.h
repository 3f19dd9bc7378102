// File descriptors: their ownership, their options, and how many may be open.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace ringmux::net {

class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(other.release()) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  [[nodiscard]] int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  void set(int level, int option, int value) const;
  // Turns off Nagle's delay. With `keepalive`, a silent peer is given up after about a minute.
  void tune_tcp(bool keepalive) const;

 private:
  int descriptor_;
};

// A count of things that all threads together may hold.
class Quota {
 public:
  struct Release {
    void operator()(Quota* quota) const { --quota->used_; }
  };
  using Permit = std::unique_ptr<Quota, Release>;

  // Returns null when the limit is reached.
  Permit take() {
    const bool allowed = ++used_ <= limit_;
    Permit permit(this);
    return allowed ? std::move(permit) : nullptr;
  }
  void set_limit(std::int64_t limit) { limit_ = limit; }
  [[nodiscard]] std::int64_t used() const { return used_; }

 private:
  std::atomic<std::int64_t> used_ = 0;
  std::atomic<std::int64_t> limit_ = INT64_MAX;
};

// The descriptors that clients and their leases may use. The rest are kept for shared links.
Quota& client_descriptors();

}  // namespace ringmux::net
