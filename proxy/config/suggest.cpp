#include "ringmux/config/suggest.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ringmux::config {
namespace {

constexpr std::string_view kKeepaliveAdvice =
    "this is from a fork of twemproxy. Use `tcpkeepalive: true`, whose timing is not configurable";

constexpr std::pair<std::string_view, std::string_view> kForeignKeys[] = {
    {"global",
     "this is from a fork of twemproxy. Use the top-level keys `workers` (for worker_processes) "
     "and `shutdown_timeout` (for worker_shutdown_timeout, with a unit: 20s)"},
    {"worker_processes", "use the top-level key `workers`"},
    {"worker_shutdown_timeout", "use the top-level key `shutdown_timeout`, with a unit: 20s"},
    {"tcpkeepidle", kKeepaliveAdvice},
    {"tcpkeepcnt", kKeepaliveAdvice},
    {"tcpkeepintvl", kKeepaliveAdvice},
};

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replace = diagonal + (absl::ascii_tolower(letter) == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replace, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view nearest(std::string_view word, std::span<const std::string_view> names) {
  constexpr std::size_t kLongestTypo = 64;
  if (word.size() > kLongestTypo) return {};
  std::string_view best;
  std::size_t best_distance = std::min(word.size(), word.size() / 3 + 2);
  for (const std::string_view name : names) {
    const std::size_t distance = edit_distance(word, name);
    if (distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string advice_for_key(std::string_view key, std::span<const std::string_view> known) {
  for (const auto& [foreign, advice] : kForeignKeys) {
    if (key == foreign) return std::string(advice);
  }
  const std::string_view guess = nearest(key, known);
  if (!guess.empty()) return fmt::format("did you mean `{}`?", guess);
  return fmt::format("the keys here are {}", fmt::join(known, ", "));
}

}  // namespace ringmux::config
