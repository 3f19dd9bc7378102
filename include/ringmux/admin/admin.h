// The read-only ports for operators. Each serves from threads of its own until it is destroyed.
#pragma once

#include <functional>
#include <memory>

#include "ringmux/config/config.h"
#include "ringmux/metrics/snapshot.h"

namespace ringmux::admin {

// Safe to call from any thread.
using Source = std::function<metrics::Snapshot()>;

class Port {
 public:
  virtual ~Port() = default;
};

// Throws if it is of a kind that the admin port cannot listen on.
void check_http_address(const config::Address& address);

// Both throw, naming the address and the cause, if they cannot listen.
std::unique_ptr<Port> serve_http(const config::Address& address, Source source);
std::unique_ptr<Port> serve_twemproxy_stats(const config::Address& address, Source source);

}  // namespace ringmux::admin
