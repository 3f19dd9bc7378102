#include "ringmux/net/pacer.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace ringmux::net {

void Pacer::end_turn() {
  const bool bulk = std::exchange(bulk_, false);
  const int reads = std::exchange(reads_, 0);
  if (bulk || reads == 0 || waiting_ < 16) return;
  std::this_thread::sleep_for(std::chrono::microseconds(std::min(waiting_, 200)));
}

}  // namespace ringmux::net
