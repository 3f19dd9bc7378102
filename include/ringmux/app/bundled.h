// Starts and watches the servers of pools that say `bundled:`.
#pragma once

#include <memory>

#include "ringmux/config/config.h"

namespace ringmux::app {

class BundledServers {
 public:
  BundledServers();
  // Stops every server, and waits for those that are saving.
  ~BundledServers();

  // Starts the servers that `config` needs and that do not run yet, waits until they answer, and
  // writes their addresses into it. Throws if it cannot, with the running servers left alone.
  void provide(config::Config& config);
  // Stops the servers that `config` does not need, and gives the rest its memory limits. Call it
  // with whichever configuration is in force after a reload, whether or not that succeeded.
  void retain(const config::Config& config);

 private:
  class Supervisor;
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace ringmux::app
