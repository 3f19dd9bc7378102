// A request as the pieces that servers get, and the merging of their replies into one.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ringmux/protocol/resp/command.h"

namespace ringmux::protocol::resp {

struct Piece {
  std::uint32_t place = 0;  // Where it goes. Only routing gives the number a meaning.
  std::string request;
  std::uint32_t keys = 0;
  std::string reply;
  bool failed = false;  // Its server did not answer, and `reply` is the proxy's own error.
};

struct Plan {
  const Command* command = nullptr;
  std::vector<Piece> pieces;
  std::vector<std::uint32_t> piece_of_key;
  std::vector<std::string> args;  // INFO needs them again for its reply.
  // SCAN visits one of `scan_servers` at a time.
  std::uint32_t scan_server = 0;
  std::uint32_t scan_servers = 0;
};

// One piece per distinct place. `places` has an entry per key.
Plan split(const Command& command, Args args, std::span<const std::uint32_t> places);

// The cursor that clients see is the server's own cursor times the number of servers, plus the
// server's index. There are no pieces if the cursor is not a number.
Plan plan_scan(const Command& command, Args args, std::span<const std::uint32_t> servers);

struct MergeOptions {
  bool resp3 = false;
  bool miss_on_failure = false;
  bool one_database = false;
};

struct Merged {
  std::string reply;
  std::uint32_t hits = 0;
  std::uint32_t misses = 0;
};

Merged merge(Plan& plan, const MergeOptions& options);

}  // namespace ringmux::protocol::resp
