// Where a pool's shards are. The config, Sentinel and Redis Cluster are three sources of a layout.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ringmux/backend/site.h"

namespace ringmux::backend {

struct Layout {
  struct Shard {
    std::string name;
    std::optional<config::Address> primary;  // Unset until it is discovered.
    std::vector<config::Address> replicas;
    bool elected = false;  // The primary must prove its role before it is used.
    bool operator==(const Shard&) const = default;
  };

  std::vector<Shard> shards;  // Never empty. On a ring, in the order of the config's servers.
  std::vector<std::uint16_t> shard_of_slot;  // Redis Cluster only.
  bool operator==(const Layout&) const = default;
};

class Discovery {
 public:
  explicit Discovery(Layout layout) : layout_(std::move(layout)) {}
  virtual ~Discovery() = default;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  // There is reason to think that the layout is out of date.
  virtual void refresh() {}
  // The shard's primary is down, or is not a primary.
  virtual void doubt(std::size_t /*shard*/) {}

 protected:
  Layout layout_;
};

Layout configured_layout(const config::Pool& pool);

// Each starts from `known`, and calls `on_change` after its layout has changed.
std::unique_ptr<Discovery> watch_sentinels(net::Loop& loop, const config::Pool& pool,
                                           const Access& access, const Layout& known,
                                           std::function<void()> on_change);
std::unique_ptr<Discovery> watch_cluster(net::Loop& loop, const config::Pool& pool,
                                         const Access& access, const Layout& known,
                                         std::function<void()> on_change);

// From the text of CLUSTER NODES, as `asked` gave it. Nothing if it lists no slot.
std::optional<Layout> parse_cluster_nodes(std::string_view nodes, const config::Address& asked);

}  // namespace ringmux::backend
