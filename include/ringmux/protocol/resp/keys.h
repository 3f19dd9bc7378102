// Finds the keys of a request, as the server would.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ringmux/protocol/resp/command.h"

namespace ringmux::protocol::resp {

struct Keys {
  // A request so malformed that its keys cannot be told has none. Any server will refuse it.
  std::vector<std::string_view> names;
  std::vector<std::string_view> patterns;  // Of SORT's BY and GET, which make keys from values.
  bool blocks = false;
};

void find_keys(const Command& command, Args args, Keys& keys);

// For a command flagged kOtherDatabase, whether this request really names another database.
bool names_database(const Command& command, Args args);

}  // namespace ringmux::protocol::resp
