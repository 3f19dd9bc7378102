// What a server is spoken to in, and what each request expects back.
#pragma once

#include <cstdint>

namespace ringmux::protocol {

enum class Dialect : std::uint8_t { kResp2, kResp3, kText, kBinary };

enum class Expect : std::uint8_t {
  kResp,
  kValue,  // One key of a get. The reply is its VALUE block, empty for a miss, or an error line.
  kStored,
  kDeleted,
  kTouched,
  kNumber,
  kStatus,  // OK or VERSION.
  kMeta,
  kFenced,  // Whatever comes before the MN that follows the request, perhaps nothing.
  kStats,
  kPacket,
};

}  // namespace ringmux::protocol
