// Which points each server of a pool gets.
#pragma once

#include <cstdint>
#include <vector>

#include "ringmux/config/config.h"

namespace ringmux::ring {

struct Point {
  std::uint32_t value;
  std::uint32_t shard;
};

// Ketama's points in rising order, modula's slots, or one point per server for `random`.
std::vector<Point> make_points(const config::Pool& pool);

}  // namespace ringmux::ring
