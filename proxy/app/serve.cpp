#include "ringmux/app/serve.h"

#include <malloc.h>

#include <csignal>

#include "ringmux/app/service.h"

namespace ringmux::app {

void serve(Launch launch) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGUSR2, SIG_IGN);  // As twemproxy does.
  // Left alone, glibc maps and faults in every large buffer afresh. The loops trim after a burst.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 6 << 20);

  net::Loop loop;
  Service(loop, std::move(launch)).run();
}

void check(const config::Config& config) {
  if (config.admin) admin::check_http_address(*config.admin);
  for (const config::Pool& pool : config.pools) {
    client::check_denied_commands(pool);
    const routing::Settings settings(pool, nullptr);
  }
}

}  // namespace ringmux::app
