// A read that another server can answer if the first cannot.
#pragma once

#include <memory>
#include <vector>

#include "ringmux/backend/server.h"

namespace ringmux::routing {

using Servers = std::vector<std::shared_ptr<backend::Server>>;

// Tries `servers` in order. A memcached miss also moves on, since a copy that has restarted or been
// cleaned lacks keys that the next still has.
bool read_with_fallback(Servers servers, const backend::Lane& lane, const backend::Call& call);

}  // namespace ringmux::routing
