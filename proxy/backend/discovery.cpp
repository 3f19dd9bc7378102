#include "ringmux/backend/discovery.h"

namespace ringmux::backend {

Layout configured_layout(const config::Pool& pool) {
  Layout layout;
  for (const config::Server& server : pool.servers) {
    const bool elected = !server.sentinel_master.empty();
    layout.shards.push_back({server.name, elected ? std::nullopt : std::optional(server.address),
                             server.replicas, elected});
  }
  return layout;
}

}  // namespace ringmux::backend
