// What a link says before its first request, and between requests when it is idle.
#pragma once

#include <string>
#include <string_view>

#include "ringmux/backend/site.h"
#include "ringmux/protocol/text.h"

namespace ringmux::backend {

struct Handshake {
  Handshake(const Endpoint& endpoint, const Lane& lane);

  // kInvalid sets `refusal`, which holds no secret.
  protocol::Framing judge(std::string_view data, std::string& refusal) const;

  protocol::Dialect dialect;
  std::string request;
  std::uint32_t replies = 0;
};

// A request that changes nothing.
Call ping(protocol::Dialect dialect, Receiver* receiver);

}  // namespace ringmux::backend
