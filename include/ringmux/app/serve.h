// Runs the proxy until a signal stops it.
#pragma once

#include <functional>
#include <optional>

#include "ringmux/config/config.h"

namespace ringmux::app {

struct Launch {
  config::Config config;
  // Reads the file again, with the command line's overrides. Throws if it is bad.
  std::function<config::Config()> reload;
  std::optional<config::Address> stats_port;
  // Called once every pool listens.
  std::function<void()> on_ready;
};

// Throws if the proxy cannot start.
void serve(Launch launch);

// Throws for what only the running parts can judge, such as a certificate or a command's name.
void check(const config::Config& config);

}  // namespace ringmux::app
