// The busiest keys, estimated in bounded memory from a sample of the requests.
#pragma once

#include <cstdint>
#include <mutex>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringmux::metrics {

// A Space-Saving sketch whose counts fade, so that it follows recent traffic.
class HotKeys {
 public:
  // Records `key`, and returns how many keys to let pass before the next. Never waits.
  std::uint32_t sample(std::string_view key);

  // The busiest keys of all `sketches`, with the share of requests that each has at least.
  static std::vector<std::pair<std::string, double>> top(std::span<const HotKeys* const> sketches);

 private:
  struct Entry {
    std::string key;
    std::uint32_t count = 0;
    std::uint32_t inherited = 0;  // The part of `count` that earlier keys in this place earned.
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::uint32_t samples_ = 0;
  std::uint64_t seen_ = 0;
  std::minstd_rand random_;
};

}  // namespace ringmux::metrics
