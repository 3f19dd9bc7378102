// A memcached get of several keys. Each key goes to its own shard, and the hits return in order.
#pragma once

#include "ringmux/client/client.h"
#include "ringmux/protocol/memcache/request.h"

namespace ringmux::client {

void start_multi_get(Client& client, const protocol::memcache::Request& request);

}  // namespace ringmux::client
