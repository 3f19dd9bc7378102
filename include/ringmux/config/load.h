// Reads a configuration file, in ringmux's shape or twemproxy's.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "ringmux/config/config.h"

namespace ringmux::config {

// Its message names the file, line and key.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Config load(const std::string& path);

// Throws Error unless `text` is "host:port", "[v6]:port", "v6:port" or a socket's path.
Address parse_address(std::string_view text);

}  // namespace ringmux::config
