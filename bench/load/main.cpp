// ringmux-load: loads a port on 127.0.0.1, checks every reply, and prints what it measured as JSON.
#include <fmt/core.h>
#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "dialect.h"
#include "runner.h"

namespace ringmux::bench {
namespace {

void declare(CLI::App& app, Options& options) {
  const CLI::Range share(0.0, 1.0);
  const CLI::Range time(0.0, 600.0);
  const CLI::Range count(1, 1'000'000);
  app.option_defaults()->always_capture_default();
  app.add_option("--port", options.port, "The port on 127.0.0.1")->required();
  app.add_flag("--tls", options.tls, "Connect with TLS");
  app.add_option("--watch", options.watch, "The process whose CPU time to report; 0 is this one");
  app.add_option("--dialect", options.dialect)->check(CLI::IsMember(dialects()));
  app.add_option("--shape", options.shape, "All but `get` need a RESP dialect")
      ->check(CLI::IsMember(shapes()));
  app.add_option("--size", options.size, "Bytes per value")->check(CLI::Range(1, 256 << 20));
  app.add_option("--width", options.width, "Keys, elements or subscribers per request")
      ->check(count);
  app.add_option("--writes", options.writes, "Share of writes in `get`")->check(share);
  app.add_option("--misses", options.misses, "Share of absent keys in `get`")->check(share);
  app.add_option("--connections", options.connections)->check(count);
  app.add_option("--depth", options.depth, "Requests per batch; 0 only holds the connections")
      ->check(CLI::Range(0, 100'000));
  app.add_option("--rate", options.rate, "Requests a second, answered or not; 0 is a closed loop")
      ->check(CLI::Range(0.0, 1e6));
  app.add_flag("--reconnect", options.reconnect, "Connect afresh for each batch of a closed loop");
  app.add_option("--warmup", options.warmup, "Seconds of load before measuring")->check(time);
  app.add_option("--seconds", options.seconds, "Seconds to measure")->check(time);
}

// User plus kernel time of all the process's threads, from the scheduler's nanosecond count.
double cpu_seconds(pid_t process) {
  clockid_t clock{};
  if (clock_getcpuclockid(process, &clock) != 0) throw std::runtime_error("no process to watch");
  timespec time{};
  checked(clock_gettime(clock, &time), "clock_gettime");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

void measure(const Options& options) {
  Runner runner(options);
  runner.run(options.warmup);
  // The driver waits for this line before it reloads or scrapes the proxy.
  std::puts("measuring");
  std::fflush(stdout);

  const double cpu_before = cpu_seconds(options.watch);
  const Clock::time_point start = Clock::now();
  const Histogram latencies = runner.run(options.seconds);
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  fmt::print(R"({{"requests": {}, "seconds": {}, "cpu_seconds": {}, )"
             R"("p50_us": {}, "p99_us": {}, "max_us": {}}})"
             "\n",
             latencies.count(), elapsed.count(), cpu_seconds(options.watch) - cpu_before,
             latencies.microseconds(0.5), latencies.microseconds(0.99), latencies.microseconds(1));
}

}  // namespace
}  // namespace ringmux::bench

int main(int argc, char** argv) try {
  CLI::App app("Loads a Redis or memcached port on 127.0.0.1, and checks every reply");
  ringmux::bench::Options options;
  ringmux::bench::declare(app, options);
  CLI11_PARSE(app, argc, argv);
  std::signal(SIGPIPE, SIG_IGN);
  // The default slack of 50 microseconds would blur an open loop's pacing.
  prctl(PR_SET_TIMERSLACK, 1);
  ringmux::bench::measure(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "ringmux-load: %s\n", error.what());
  return 1;
}
