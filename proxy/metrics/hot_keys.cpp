#include "ringmux/metrics/hot_keys.h"

#include <algorithm>
#include <map>

namespace ringmux::metrics {
namespace {

constexpr std::size_t kEntries = 64;
constexpr std::size_t kLongestKey = 128;
constexpr std::size_t kShown = 10;
constexpr std::uint32_t kFadeAfter = 4096;

}  // namespace

std::uint32_t HotKeys::sample(std::string_view key) {
  // Gaps are random, or a periodic load would show one key only. They start short, so that a
  // quiet pool has something to show.
  const std::uint32_t gap = 1 + random_() % std::min<std::uint64_t>(128, 1 + seen_++ / 8);
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return gap;

  key = key.substr(0, kLongestKey);
  auto entry = std::ranges::find(entries_, key, &Entry::key);
  if (entry == entries_.end()) {
    entry = entries_.size() < kEntries ? entries_.emplace(entry)
                                       : std::ranges::min_element(entries_, {}, &Entry::count);
    entry->key = key;
    entry->inherited = entry->count;
  }
  ++entry->count;
  if (++samples_ == kFadeAfter) {
    samples_ /= 2;
    for (Entry& fading : entries_) {
      fading.count /= 2;
      fading.inherited /= 2;
    }
  }
  return gap;
}

std::vector<std::pair<std::string, double>> HotKeys::top(std::span<const HotKeys* const> sketches) {
  std::map<std::string, double> counts;
  double samples = 0;
  for (const HotKeys* sketch : sketches) {
    const std::lock_guard lock(sketch->mutex_);
    samples += sketch->samples_;
    for (const Entry& entry : sketch->entries_) counts[entry.key] += entry.count - entry.inherited;
  }
  std::vector<std::pair<std::string, double>> busiest;
  for (const auto& [key, count] : counts) {
    if (count > 1) busiest.emplace_back(key, count / samples);
  }
  std::ranges::sort(busiest, [](const auto& a, const auto& b) { return a.second > b.second; });
  busiest.resize(std::min(busiest.size(), kShown));
  return busiest;
}

}  // namespace ringmux::metrics
