// A memcached write in a pool that keeps several copies of each key.
//
// The first copy runs the request. The item that results is read back and stored on the others, and
// then the first is checked again. If another writer got in between, the round is repeated. So
// whichever store lands last on the others is known to match the first, whoever made it.
#pragma once

#include <memory>
#include <vector>

#include "ringmux/backend/server.h"
#include "ringmux/routing/topology.h"

namespace ringmux::routing {

struct Copy {
  std::shared_ptr<backend::Server> server;
  std::uint32_t shard;
};

// With `erase`, the other copies are deleted whatever the first holds afterwards.
bool write_copies(std::shared_ptr<const Topology> topology, std::vector<Copy> copies,
                  const backend::Lane& lane, const backend::Lane& text_lane,
                  const backend::Call& call, bool erase);

}  // namespace ringmux::routing
