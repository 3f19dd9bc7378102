#include "ringmux/net/pacer.h"

#include <utility>

namespace ringmux::net {
namespace {

constexpr std::uint64_t kPeriod = 4000;
// Eight clients that do not pipeline, or two that do, never see a pause.
constexpr std::uint64_t kManyRequests = 8;
constexpr std::uint64_t kSeveralClients = 2;
// Distant servers make a crowd too, but a loop that is mostly idle has nothing worth saving.
constexpr std::uint64_t kBusyPercent = 20;
// So does one hiccup at a server, but not for long.
constexpr std::uint64_t kPeriodsBeforeBatching = 3;
constexpr std::uint64_t kTurnsPerWait = 2;
constexpr std::uint64_t kWidestSpacing = 500;
// A shorter one saves less than going to sleep and waking costs.
constexpr std::uint64_t kShortestPause = 40;

}  // namespace

// By Little's law, the time waited over a period's length is how many waited at once.
void Pacer::review(std::uint64_t now) {
  const Period past = std::exchange(period_, {now});
  const std::uint64_t length = now - past.start;
  const bool crowded = past.requests_waited > kManyRequests * length &&
                       past.clients_waited > kSeveralClients * length &&
                       100 * past.worked > kBusyPercent * length;
  crowded_periods_ = crowded ? crowded_periods_ + 1 : 0;
  spacing_ = crowded_periods_ < kPeriodsBeforeBatching
                 ? 0
                 : std::min(past.requests_waited / past.requests / kTurnsPerWait, kWidestSpacing);
}

std::chrono::microseconds Pacer::end_turn(std::uint64_t now) {
  if (turn_start_ == 0) return {};
  const std::uint64_t worked = now - std::exchange(turn_start_, 0);
  period_.worked += worked;
  if (now - period_.start >= kPeriod) review(now);
  return std::chrono::microseconds(worked + kShortestPause <= spacing_ ? spacing_ - worked : 0);
}

}  // namespace ringmux::net
