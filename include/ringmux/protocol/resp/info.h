// The reply to INFO: the pool, described as one server.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ringmux/protocol/resp/plan.h"

namespace ringmux::protocol::resp {

struct ProxyFacts {
  std::string_view redis_version;
  std::string_view run_id;
  std::uint16_t port = 0;
  std::uint64_t uptime_seconds = 0;
  std::uint64_t clients = 0;
  std::optional<std::uint32_t> only_database;
};

// Whether any of the sections that INFO's `args` name has figures from the servers.
bool info_needs_servers(Args args);

// `servers` holds their replies to a plain INFO. Those that failed are left out.
std::string info_text(Args args, const ProxyFacts& proxy, std::span<const Piece> servers);

}  // namespace ringmux::protocol::resp
