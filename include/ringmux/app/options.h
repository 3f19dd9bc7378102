// The command line: ringmux's own commands, and twemproxy's flags with twemproxy's meanings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ringmux/config/config.h"
#include "ringmux/log/log.h"

namespace ringmux::app {

enum class Action { kServe, kTest, kLocate, kConvert, kHelp, kVersion, kDescribeStats };

// Every path is absolute, so that it still holds once a daemon has left its working directory.
struct Options {
  Action action = Action::kServe;
  std::string help;

  std::string config_file;
  std::optional<config::Address> admin;
  std::optional<unsigned> workers;
  std::optional<std::uint16_t> stats_port;
  std::string stats_host = "127.0.0.1";

  bool daemonize = false;
  std::string pid_file;  // Empty for none.
  std::string log_file;  // Empty for standard error.
  int verbosity = log::kDefaultVerbosity;

  // For `locate`.
  std::string pool;
  std::vector<std::string> keys;

  // Reads the file and applies the flags that override it.
  [[nodiscard]] config::Config load_config() const;
  // Where twemproxy's stats are served, if anywhere.
  [[nodiscard]] std::optional<config::Address> stats_address(const config::Config& config) const;
};

// Throws std::runtime_error, saying what is wrong.
Options parse_options(int argc, const char* const* argv);

}  // namespace ringmux::app
