// Follows a Redis Cluster's MOVED, ASK and TRYAGAIN. Each says that the request did not run.
//
// A request is sent again only when all of its client's earlier ones are done, and a client sends
// nothing by a new slot map while any is in flight. So two commands on one key keep their order.
#pragma once

#include "ringmux/routing/pool.h"

namespace ringmux::routing {

// Returns the receiver to send `call` with. The call's own receiver gets the final outcome.
backend::Receiver* follow_redirects(Pool& pool, Place slot, const backend::Call& call,
                                    Sender& sender);

// How long a request may go on being redirected.
net::Micros redirect_patience(const config::Pool& pool);
inline constexpr std::string_view kSlotStillMoving = "its slot is still being moved";

}  // namespace ringmux::routing
