// Lets a burst of events through, and after it a steady trickle.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace ringmux::log {

class RateLimit {
 public:
  using Clock = std::chrono::steady_clock;

  // Enough for a start-up line about each pool or server of a large deployment.
  static constexpr int kBurst = 200;
  static constexpr std::chrono::seconds kInterval{1};

  bool allow(Clock::time_point now) {
    const Clock::time_point paid_until = std::max(paid_until_, now) + kInterval;
    if (paid_until - now > kBurst * kInterval) {
      ++refused_;
      return false;
    }
    paid_until_ = paid_until;
    return true;
  }

  // How many events were refused since the last call.
  std::uint64_t take_refused() { return std::exchange(refused_, 0); }

 private:
  Clock::time_point paid_until_;  // Each allowed event costs one interval.
  std::uint64_t refused_ = 0;
};

}  // namespace ringmux::log
