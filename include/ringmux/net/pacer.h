// Pauses a loop between turns under load, so that each read and write carries more.
//
// That is worth it only when many requests of several clients are in flight, for then they queue at
// the servers anyway. The pause is a small part of the time that they already take.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace ringmux::net {

class Pacer {
 public:
  // A request was answered. Only finished waits count, so clients that are stuck on a frozen server
  // slow nobody else.
  void note_wait(std::uint64_t micros, bool last_of_its_client) {
    micros = std::min(micros, kLongestWait);
    ++requests_;
    requests_waited_ += micros;
    if (last_of_its_client) clients_waited_ += micros;
  }
  void note_read() { ++reads_; }

  [[nodiscard]] bool is_batching() const { return pause_.count() > 0; }
  // Returns how long to pause. `now` is in microseconds.
  std::chrono::microseconds end_turn(std::uint64_t now);

 private:
  static constexpr std::uint64_t kLongestWait = 20'000;

  void review(std::uint64_t period);

  std::uint64_t period_start_ = 0;
  std::uint64_t requests_ = 0;
  std::uint64_t requests_waited_ = 0;
  std::uint64_t clients_waited_ = 0;
  std::uint64_t crowded_periods_ = 0;
  std::uint64_t reads_ = 0;
  std::chrono::microseconds pause_{0};
};

}  // namespace ringmux::net
