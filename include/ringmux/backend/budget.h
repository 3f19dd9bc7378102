// How much memory a pool's queues hold, over all workers.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <utility>

namespace ringmux::backend {

struct alignas(64) Budget {
  std::atomic<std::int64_t> limit = INT64_MAX;
  std::atomic<std::int64_t> in_clients = 0;
  std::atomic<std::int64_t> in_links = 0;
  std::atomic<std::int64_t> in_stuck_links = 0;  // A part of `in_links`.

  [[nodiscard]] std::int64_t used() const { return in_clients + in_links; }
  [[nodiscard]] bool exceeded() const { return used() > limit; }
  // Stuck links refuse large requests, so only the others need be waited for.
  [[nodiscard]] bool links_have_room() const { return in_links - in_stuck_links < limit / 4; }
};

// One worker's part of a total. It passes changes on in lumps, so that steady traffic writes
// nothing that other workers read.
class Meter {
 public:
  explicit Meter(std::atomic<std::int64_t>& total) : total_(total) {}
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { total_ -= held_ - unreported_; }

  // Changes one holder's `charge` to `bytes`.
  void set(std::size_t& charge, std::size_t bytes) {
    const auto change = static_cast<std::int64_t>(bytes - std::exchange(charge, bytes));
    if (change == 0) return;
    held_ += change;
    unreported_ += change;
    if (std::abs(unreported_) >= kLump || (held_ == 0 && unreported_ != 0)) {
      total_ += std::exchange(unreported_, 0);
    }
  }

 private:
  static constexpr std::int64_t kLump = 64 << 10;
  std::atomic<std::int64_t>& total_;
  std::int64_t held_ = 0;
  std::int64_t unreported_ = 0;
};

}  // namespace ringmux::backend
