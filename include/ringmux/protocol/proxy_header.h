// HAProxy's PROXY header, versions 1 and 2.
#pragma once

#include <string>
#include <string_view>

#include "ringmux/protocol/text.h"

namespace ringmux::protocol {

struct ProxyHeader {
  Framing framing = Framing::kIncomplete;
  std::size_t size = 0;
  std::string source;  // "ip:port". Empty when the balancer speaks for itself.
};

ProxyHeader parse_proxy_header(std::string_view data);

}  // namespace ringmux::protocol
