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
// A pause is one step at most, and shorter when the turn has taken most of its steps itself.
constexpr std::uint64_t kStepsPerWait = 5;
constexpr std::uint64_t kStepsPerTurn = 3;
constexpr std::uint64_t kLongestPause = 200;
// A shorter one saves less than going to sleep and waking costs.
constexpr std::uint64_t kShortestPause = 20;

}  // namespace

// By Little's law, the time waited over a period's length is how many waited at once.
void Pacer::review(std::uint64_t now) {
  const Period past = std::exchange(period_, {now});
  const std::uint64_t length = now - past.start;
  const bool crowded = past.requests_waited > kManyRequests * length &&
                       past.clients_waited > kSeveralClients * length &&
                       100 * past.worked > kBusyPercent * length;
  crowded_periods_ = crowded ? crowded_periods_ + 1 : 0;
  step_ = crowded_periods_ < kPeriodsBeforeBatching
              ? 0
              : std::min(past.requests_waited / past.requests / kStepsPerWait, kLongestPause);
}

std::chrono::microseconds Pacer::end_turn(std::uint64_t now) {
  if (turn_start_ == 0) return {};
  const std::uint64_t worked = now - std::exchange(turn_start_, 0);
  period_.worked += worked;
  if (now - period_.start >= kPeriod) review(now);
  const std::uint64_t turn = kStepsPerTurn * step_;
  const std::uint64_t pause = std::min(step_, turn - std::min(worked, turn));
  return std::chrono::microseconds(pause < kShortestPause ? 0 : pause);
}

}  // namespace ringmux::net
