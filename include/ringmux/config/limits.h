// How large a configuration may be, so that a mistaken file is refused before it costs much.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ringmux::config {

inline constexpr std::size_t kMaxFileSize = std::size_t{1} << 20;
inline constexpr std::size_t kMaxPools = 1024;
inline constexpr std::size_t kMaxListSize = 4096;

// Points on ringmux's own ring for each unit of weight. This is part of the placement format.
inline constexpr std::uint64_t kPointsPerWeight = 5120;
// The sum of a pool's weights on that ring, which holds it to about 120 MB.
inline constexpr std::uint64_t kMaxRingWeight = 2048;
inline constexpr std::uint64_t kMaxPoolPoints = kMaxRingWeight * kPointsPerWeight;
inline constexpr std::uint64_t kMaxFilePoints = 4 * kMaxPoolPoints;

}  // namespace ringmux::config
