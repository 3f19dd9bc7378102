#include "ringmux/app/options.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "ringmux/config/load.h"

namespace ringmux::app {
namespace {

constexpr std::uint16_t kTwemproxyStatsPort = 22222;

// Debian's init script for twemproxy passes only -d, and expects the daemon to know these paths.
void use_nutcracker_daemon_paths(Options& options) {
  const auto suggest = [](std::string& option, const std::filesystem::path& file) {
    if (option.empty() && access(file.parent_path().c_str(), W_OK) == 0) option = file;
  };
  suggest(options.pid_file, "/run/nutcracker/nutcracker.pid");
  suggest(options.log_file, "/var/log/nutcracker/nutcracker.log");
}

void add_settings(CLI::App& cli, Options& options) {
  const CLI::Validator non_negative = CLI::Range(0, std::numeric_limits<int>::max());

  cli.add_option("-c,--conf-file", options.config_file, "The configuration file")
      ->type_name("FILE")
      ->capture_default_str();
  cli.add_option_function<std::string>(
         "--admin",
         [&options](const std::string& text) { options.admin = config::parse_address(text); },
         "Serve metrics and the status page here")
      ->type_name("HOST:PORT");
  cli.add_option("--workers", options.workers, "Worker threads, or 'auto'")
      ->transform([](const std::string& text) { return text == "auto" ? "0" : text; })
      ->check(CLI::Range(0, 256))
      ->option_text("N");
  cli.add_flag("-d,--daemonize", options.daemonize, "Go into the background once serving");
  cli.add_option("-p,--pid-file", options.pid_file, "Write the process id here")->type_name("FILE");
  cli.add_option("-o,--output", options.log_file, "Log here instead of to standard error")
      ->type_name("FILE");
  cli.add_option("-v,--verbose", options.verbosity, "Log level, 0 to 11")
      ->check(non_negative)
      ->option_text("N=5");
  cli.add_option("-s,--stats-port", options.stats_port,
                 "Serve twemproxy's stats here (22222 for a twemproxy file, else off)")
      ->check(CLI::Range(1, 65535))
      ->option_text("PORT");
  cli.add_option("-a,--stats-addr", options.stats_host, "The address of the stats port")
      ->type_name("HOST")
      ->capture_default_str();
  cli.add_option("-i,--stats-interval", "Ignored: stats are always current, so need no tuning")
      ->check(non_negative)
      ->option_text("N");
  cli.add_option("-m,--mbuf-size", "Ignored: buffers size themselves, so need no tuning")
      ->check(CLI::Range(512, 1 << 24))
      ->option_text("N");
}

void add_actions(CLI::App& cli, Options& options) {
  const auto choose = [&options](Action action) {
    return [&options, action] { options.action = action; };
  };
  // When several are given, the last of these wins.
  cli.add_flag_callback("-t,--test-conf", choose(Action::kTest), "Check the file and exit");
  cli.add_flag_callback("-V,--version", choose(Action::kVersion), "Print the version and exit");
  cli.add_flag_callback("-D,--describe-stats", choose(Action::kDescribeStats),
                        "Describe the fields of the stats port and exit");

  CLI::App* locate = cli.add_subcommand("locate", "Print which server holds each key");
  locate->callback(choose(Action::kLocate));
  locate->add_option("POOL", options.pool, "The pool's name")->required();
  // Declared as an ordinary list, CLI11 would split a key such as "[a,b]" in two.
  locate->add_option("KEY", options.keys, "Without any, one key per line of standard input")
      ->expected(CLI::detail::expected_max_vector_size, CLI::detail::expected_max_vector_size)
      ->allow_extra_args(false)
      ->take_all();
  CLI::App* convert = cli.add_subcommand("convert", "Print a twemproxy file in ringmux's shape");
  convert->callback(choose(Action::kConvert));
  for (CLI::App* command : {locate, convert}) {
    command->add_option("-c,--conf-file", options.config_file, "The configuration file")
        ->type_name("FILE");
  }
  cli.require_subcommand(0, 1);
}

}  // namespace

Options parse_options(int argc, const char* const* argv) {
  const bool as_nutcracker = std::filesystem::path(argv[0]).filename() == "nutcracker";
  Options options;
  options.config_file =
      as_nutcracker ? "/etc/nutcracker/nutcracker.yml" : "/etc/ringmux/ringmux.yml";

  CLI::App cli("A sharding proxy for Redis and memcached.", "ringmux");
  cli.option_defaults()->take_last();
  cli.set_help_flag("-h,-?,--help", "Print this help and exit");
  add_settings(cli, options);
  add_actions(cli, options);
  try {
    cli.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {.action = Action::kHelp, .help = cli.help()};
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(fmt::format("{} (--help lists the options)", error.what()));
  }

  if (as_nutcracker && options.daemonize) use_nutcracker_daemon_paths(options);
  for (std::string* path : {&options.config_file, &options.pid_file, &options.log_file}) {
    if (!path->empty()) *path = std::filesystem::absolute(*path);
  }
  return options;
}

config::Config Options::load_config() const {
  config::Config config = config::load(config_file);
  if (admin) config.admin = admin;
  if (workers) config.workers = *workers;
  return config;
}

std::optional<config::Address> Options::stats_address(const config::Config& config) const {
  if (!stats_port && !config.twemproxy_shape) return std::nullopt;
  return config::Address{.host = stats_host, .port = stats_port.value_or(kTwemproxyStatsPort)};
}

}  // namespace ringmux::app
