// Does what the command line asks. As with twemproxy, every failure exits with 1.
#include <absl/strings/strip.h>

#include <cstdlib>
#include <iostream>
#include <optional>

#include "ringmux/admin/twemproxy_stats.h"
#include "ringmux/app/daemon.h"
#include "ringmux/app/locate.h"
#include "ringmux/app/options.h"
#include "ringmux/app/serve.h"
#include "ringmux/config/convert.h"
#include "ringmux/log/log.h"

namespace ringmux::app {
namespace {

void run_proxy(const Options& options) {
  Launch launch{.config = options.load_config()};
  launch.reload = [&] { return options.load_config(); };
  launch.stats_port = options.stats_address(launch.config);

  std::optional<Daemon> daemon;
  if (options.daemonize) daemon.emplace();
  log::open(options.log_file, options.verbosity);
  try {
    std::optional<PidFile> pid_file;
    if (!options.pid_file.empty()) pid_file.emplace(options.pid_file);
    launch.on_ready = [&] {
      if (pid_file) pid_file->publish();
      if (daemon) daemon->detach();
    };
    serve(std::move(launch));
  } catch (const std::exception& error) {
    if (!options.log_file.empty()) log::error("{}", error.what());
    throw;
  }
}

void test_config(const Options& options) {
  try {
    const config::Config config = options.load_config();
    check(config);
    for (const config::Pool& pool : config.pools) {
      if (const auto warning = describe_imbalance(pool))
        std::cerr << "ringmux: " << *warning << '\n';
    }
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}\nringmux: configuration file '{}' syntax is invalid",
                                         error.what(), options.config_file));
  }
  std::cerr << "ringmux: configuration file '" << options.config_file << "' syntax is ok\n";
}

void locate_keys(const Options& options) {
  const Locator locator(options.load_config(), options.pool);
  for (const std::string& key : options.keys) std::cout << locator.describe(key) << '\n';
  if (!options.keys.empty()) return;
  for (std::string line; std::getline(std::cin, line);) {
    line.resize(absl::StripSuffix(line, "\r").size());
    std::cout << locator.describe(line) << '\n';
  }
}

void act(const Options& options) {
  switch (options.action) {
    case Action::kServe:
      return run_proxy(options);
    case Action::kTest:
      return test_config(options);
    case Action::kLocate:
      return locate_keys(options);
    case Action::kConvert:
      std::cout << config::convert(options.config_file);
      return;
    case Action::kHelp:
      std::cout << options.help;
      return;
    case Action::kVersion:
      std::cout << "ringmux " RINGMUX_VERSION "\n";
      return;
    case Action::kDescribeStats:
      std::cout << admin::describe_twemproxy_stats();
      return;
  }
}

}  // namespace
}  // namespace ringmux::app

int main(int argc, char** argv) {
  try {
    ringmux::app::act(ringmux::app::parse_options(argc, argv));
    ringmux::log::close();
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    ringmux::log::close();
    std::cerr << "ringmux: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
