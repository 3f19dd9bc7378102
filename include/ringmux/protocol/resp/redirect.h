// The errors by which a Redis Cluster node says that it did not run a request.
#pragma once

#include <cstdint>
#include <string_view>

namespace ringmux::protocol::resp {

struct Redirect {
  enum Kind : std::uint8_t { kNone, kMoved, kAsk, kTryAgain };
  Kind kind = kNone;
  std::string_view host;  // Empty for the host that answered.
  std::uint16_t port = 0;

  explicit operator bool() const { return kind != kNone; }
};

// The first redirect among `replies`, which lie end to end.
Redirect find_redirect(std::string_view replies, std::uint32_t count = 1);

}  // namespace ringmux::protocol::resp
