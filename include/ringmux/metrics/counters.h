// Figures that one worker writes and any thread reads, without locks or shared cache lines.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

#include "ringmux/metrics/hot_keys.h"
#include "ringmux/metrics/snapshot.h"

namespace ringmux::metrics {

class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.store(get() + amount, std::memory_order_relaxed); }
  void subtract(std::uint64_t amount = 1) { add(-amount); }
  [[nodiscard]] std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

struct alignas(64) ServerCounters : ServerFigures<Counter> {
  void add_to(ServerFigures<std::uint64_t>& total) const;
};

struct alignas(64) PoolCounters : PoolFigures<Counter> {
  static constexpr std::size_t kMostCommands = 512;

  void count(Reason reason) { errors[static_cast<std::size_t>(reason)].add(); }
  void observe_latency(std::uint64_t micros) {
    const std::size_t bucket = std::bit_width(micros / kFirstLatencyBoundMicros);
    latency_buckets[std::min(bucket, kLatencyBounds)].add();
    latency_sum_micros.add(micros);
  }
  void add_to(PoolFigures<std::uint64_t>& total) const;

  std::array<Counter, kMostCommands> requests;  // By row of the protocol's command table.
  HotKeys hot_keys;
};

}  // namespace ringmux::metrics
