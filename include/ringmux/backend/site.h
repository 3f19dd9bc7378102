// How to reach one server, and what all of one loop's links to it share.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ringmux/backend/budget.h"
#include "ringmux/backend/call.h"
#include "ringmux/config/config.h"
#include "ringmux/metrics/counters.h"
#include "ringmux/net/address.h"
#include "ringmux/net/tls.h"

namespace ringmux::backend {

// What is the same for every server of a pool.
struct Access {
  config::Protocol protocol = config::Protocol::kRedis;
  std::optional<config::Login> login;
  std::shared_ptr<const net::TlsContext> tls;
  config::Duration timeout{0};
  config::Duration connect_timeout{0};
  bool operator==(const Access&) const = default;
};

struct Endpoint {
  std::string label;  // For errors and logs.
  config::Address address;
  std::vector<net::SocketAddress> resolved;
  Access access;
  bool cluster_replica = false;
  bool operator==(const Endpoint&) const = default;
};

struct Site {
  Site(net::Loop& loop, Endpoint endpoint, std::shared_ptr<metrics::ServerCounters> counters,
       std::shared_ptr<Budget> budget)
      : loop(loop),
        endpoint(std::move(endpoint)),
        counters(std::move(counters)),
        budget(std::move(budget)) {}

  net::Loop& loop;
  Endpoint endpoint;
  std::shared_ptr<metrics::ServerCounters> counters;
  std::shared_ptr<Budget> budget;
  Meter meter{budget->in_links};
  std::function<void(const Failure&)> on_link_failure;
};

// The state that a link is put in by its handshake, and keeps.
struct Lane {
  protocol::Dialect dialect = protocol::Dialect::kResp2;
  std::uint32_t database = 0;
  std::uint32_t index = 0;  // Of the shared link, among a server's.
};

}  // namespace ringmux::backend
