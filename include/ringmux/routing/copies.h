// A memcached write in a pool that keeps several copies of each key.
//
// The first copy runs the request. Then, for each other copy: read its CAS value, read the first's
// item, and store or delete it there under that CAS value. So a copy only ever moves forwards. A
// writer that loses this race twice can stop: the second winner began after its write, and so has
// copied that or something newer. The client is answered last.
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

bool write_copies(std::shared_ptr<const Topology> topology, std::vector<Copy> copies,
                  const backend::Lane& lane, const backend::Lane& text_lane,
                  const backend::Call& call);

}  // namespace ringmux::routing
