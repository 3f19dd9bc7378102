// Answers questions about placement from the configuration alone, without contacting a server.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ringmux/config/config.h"
#include "ringmux/ring/ring.h"

namespace ringmux::app {

class Locator {
 public:
  // Throws if there is no such pool, or if its keys have no fixed place.
  Locator(const config::Config& config, std::string_view pool_name);

  // "key<TAB>server name<TAB>address". Where only a running proxy knows the address, it is
  // "bundled" or the name of Sentinel's master. A Redis Cluster gives "slot N" and "cluster".
  [[nodiscard]] std::string describe(std::string_view key) const;

 private:
  config::Pool pool_;
  std::optional<ring::Ring> ring_;  // A Redis Cluster has none.
};

// A warning, if one server of the pool gets far more keys than its weight calls for.
std::optional<std::string> describe_imbalance(const config::Pool& pool);

}  // namespace ringmux::app
