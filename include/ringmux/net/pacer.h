// Spaces a busy loop's turns, so that each read and write carries more.
//
// That is worth it only when many requests of several clients are in flight, for then they queue at
// the servers anyway. The spacing is a part of the time that they already take.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace ringmux::net {

// Times are in microseconds.
class Pacer {
 public:
  // A request was answered. Only finished waits count, so clients that are stuck on a frozen server
  // slow nobody else.
  void note_wait(std::uint64_t micros, bool last_of_its_client) {
    micros = std::min(micros, kLongestWait);
    ++period_.requests;
    period_.requests_waited += micros;
    if (last_of_its_client) period_.clients_waited += micros;
  }
  void note_read(std::uint64_t now) {
    if (turn_start_ == 0) turn_start_ = now;
  }

  [[nodiscard]] bool is_batching() const { return spacing_ > 0; }
  // Returns how long to pause.
  std::chrono::microseconds end_turn(std::uint64_t now);

 private:
  static constexpr std::uint64_t kLongestWait = 20'000;

  struct Period {
    std::uint64_t start = 0;
    std::uint64_t worked = 0;
    std::uint64_t requests = 0;
    std::uint64_t requests_waited = 0;
    std::uint64_t clients_waited = 0;
  };

  void review(std::uint64_t now);

  Period period_;
  std::uint64_t crowded_periods_ = 0;
  std::uint64_t turn_start_ = 0;  // 0 until the turn has read something.
  std::uint64_t spacing_ = 0;     // From the start of one turn to the start of the next.
};

}  // namespace ringmux::net
