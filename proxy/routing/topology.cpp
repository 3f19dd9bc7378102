#include "ringmux/routing/topology.h"

#include <algorithm>

namespace ringmux::routing {
namespace {

bool places_alike(const config::Pool& a, const config::Pool& b) {
  const auto same_points = [](const config::Server& x, const config::Server& y) {
    return x.name == y.name && x.weight == y.weight;
  };
  return a.hash == b.hash && a.distribution == b.distribution && a.hash_tag == b.hash_tag &&
         std::ranges::equal(a.servers, b.servers, same_points);
}

}  // namespace

Settings::Settings(config::Pool pool, const Settings* previous) : config(std::move(pool)) {
  using Side = net::TlsContext::Side;
  if (config.tls) client_tls.emplace(*config.tls, Side::kAccepting);
  access = {config.protocol, config.server_auth, nullptr, config.timeout, config.timeout};
  if (config.server_tls) {
    access.tls = std::make_shared<net::TlsContext>(*config.server_tls, Side::kConnecting);
  }
  if (previous != nullptr && places_alike(config, previous->config)) {
    ring = previous->ring;
    shares = previous->shares;
  } else if (config.cluster.empty()) {
    ring = std::make_shared<ring::Ring>(config);
    shares = ring->shares();
  }
}

}  // namespace ringmux::routing
