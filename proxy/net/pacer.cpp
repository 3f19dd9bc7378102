#include "ringmux/net/pacer.h"

#include <utility>

namespace ringmux::net {
namespace {

constexpr std::uint64_t kPeriod = 4000;
// Eight clients that do not pipeline, or two that do, never see a pause.
constexpr std::uint64_t kManyRequests = 8;
constexpr std::uint64_t kSeveralClients = 2;
// One hiccup at a server makes a crowd too, but not for long.
constexpr std::uint64_t kPeriodsBeforeBatching = 3;
constexpr std::uint64_t kPausesPerWait = 6;
constexpr std::uint64_t kLongestPause = 250;
// A turn with this many reads is a large batch already.
constexpr std::uint64_t kFullTurn = 200;

}  // namespace

// By Little's law, the time waited over a period's length is how many waited at once.
void Pacer::review(std::uint64_t period) {
  const bool crowded =
      requests_waited_ > kManyRequests * period && clients_waited_ > kSeveralClients * period;
  crowded_periods_ = crowded ? crowded_periods_ + 1 : 0;
  pause_ = std::chrono::microseconds(
      crowded_periods_ < kPeriodsBeforeBatching
          ? 0
          : std::min(requests_waited_ / requests_ / kPausesPerWait, kLongestPause));
  requests_ = requests_waited_ = clients_waited_ = 0;
}

std::chrono::microseconds Pacer::end_turn(std::uint64_t now) {
  if (now - period_start_ >= kPeriod) review(now - std::exchange(period_start_, now));
  const std::uint64_t reads = std::exchange(reads_, 0);
  return reads > 0 && reads < kFullTurn ? pause_ : std::chrono::microseconds(0);
}

}  // namespace ringmux::net
