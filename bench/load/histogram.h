// Latencies in constant memory, to better than half a percent.
#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <vector>

namespace ringmux::bench {

class Histogram {
 public:
  // A bucket is the leading `kBits` bits of the nanoseconds, and how far they were shifted.
  void add(std::chrono::nanoseconds latency) {
    const auto value = static_cast<std::uint64_t>(latency.count());
    const auto shift = std::bit_width(value >> kBits);
    ++buckets_[(shift << kBits) + (value >> shift)];
    ++count_;
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }

  // The latency that `share` of the samples do not exceed.
  [[nodiscard]] double microseconds(double share) const {
    std::uint64_t seen = 0;
    for (std::size_t index = 0; index < buckets_.size(); ++index) {
      seen += buckets_[index];
      if (static_cast<double>(seen) < share * static_cast<double>(count_)) continue;
      return static_cast<double>((index % (1 << kBits)) << (index >> kBits)) / 1000;
    }
    return 0;
  }

 private:
  static constexpr int kBits = 9;
  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(64 << kBits);
  std::uint64_t count_ = 0;
};

}  // namespace ringmux::bench
