// What the admin port serves, as pure functions of a snapshot.
#pragma once

#include <string>
#include <string_view>

#include "ringmux/metrics/snapshot.h"

namespace ringmux::admin {

// Prometheus's text format.
std::string metrics_text(const metrics::Snapshot& snapshot);

// The running totals from which the status page works out its rates.
std::string status_json(const metrics::Snapshot& snapshot);

// proxy/admin/page.html.
std::string_view status_page();

std::string_view phase_name(metrics::Phase phase);

// Replaces whatever is not UTF-8 with U+FFFD.
std::string valid_utf8(const std::string& bytes);

}  // namespace ringmux::admin
