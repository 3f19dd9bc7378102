// The document that twemproxy's stats port sends, which existing monitoring agents read.
#pragma once

#include <string>

#include "ringmux/metrics/snapshot.h"

namespace ringmux::admin {

std::string twemproxy_stats(const metrics::Snapshot& snapshot);

// What each of its fields means, for -D.
std::string describe_twemproxy_stats();

}  // namespace ringmux::admin
