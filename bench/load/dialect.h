// How each wire dialect spells a read and a write, and their replies.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "exchange.h"

namespace ringmux::bench {

struct Item {
  std::string key;
  std::optional<std::string> value;  // Unset for a key that is never stored.
};

struct Dialect {
  Exchange (*get)(std::span<const Item>);
  Exchange (*set)(const Item&);
  Greeting greeting;
};

const std::map<std::string, Dialect>& dialects();

std::string resp_bulk(std::string_view text);
std::string resp_array(const std::vector<std::string>& words);

}  // namespace ringmux::bench
