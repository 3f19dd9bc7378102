// Maps a key to a shard. docs/placement.md specifies the mapping, which must never change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ringmux/config/config.h"

namespace ringmux::ring {

// A circle of positions, each owned by a shard. Shards are indexes into the pool's `servers`.
class Ring {
 public:
  explicit Ring(const config::Pool& pool);

  [[nodiscard]] std::uint32_t locate(std::string_view key) const { return owner(position(key)); }

  // A key's stand-ins are the owners of the positions that follow its own, modulo size().
  [[nodiscard]] std::size_t position(std::string_view key) const;
  [[nodiscard]] std::uint32_t owner(std::size_t position) const;
  [[nodiscard]] std::size_t size() const;

  // The fraction of all keys that each shard gets.
  [[nodiscard]] std::vector<double> shares() const;
};

// The part of `key` that is hashed. `tag` is two bytes, or empty.
std::string_view hashed_part(std::string_view key, std::string_view tag);

// The fraction of keys that `after` places on a server of another name than `before` does.
double moved_share(const config::Pool& before, const config::Pool& after);

inline constexpr std::uint32_t kClusterSlots = 16384;
std::uint32_t cluster_slot(std::string_view key);

}  // namespace ringmux::ring
