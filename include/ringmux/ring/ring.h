// Maps a key to a shard. docs/placement.md specifies the mapping, which must never change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/config/config.h"
#include "ringmux/ring/hash.h"
#include "ringmux/ring/points.h"

namespace ringmux::ring {

// A circle of positions, each owned by a shard. Shards are indexes into the pool's `servers`.
class Ring {
 public:
  explicit Ring(const config::Pool& pool);

  [[nodiscard]] std::uint32_t locate(std::string_view key) const {
    return shards_ > 1 ? owner(position(key)) : 0;
  }

  // A key's stand-ins are the owners of the positions that follow its own, modulo size().
  [[nodiscard]] std::size_t position(std::string_view key) const;
  [[nodiscard]] std::uint32_t owner(std::size_t position) const { return points_[position].shard; }
  [[nodiscard]] std::size_t size() const { return points_.size(); }

  // The fraction of all keys that each shard gets.
  [[nodiscard]] std::vector<double> shares() const;

 private:
  // Ketama's points are stored in order, each at or just after the index that its value scales to,
  // and repeated to fill the gap before it. So a lookup starts at the index that the key's hash
  // scales to, and nearly always ends in the same cache line. Other distributions use only `shard`.
  std::vector<Point> points_;
  std::uint64_t scale_ = 0;  // How many indexes the 32-bit range is scaled to.
  HashFunction hash_;
  std::uint64_t hash_range_;
  config::Distribution distribution_;
  std::size_t shards_;
  std::string tag_;
};

// The part of `key` that is hashed. `tag` is two bytes, or empty.
std::string_view hashed_part(std::string_view key, std::string_view tag);

// The fraction of keys that `after` places on a server of another name than `before` does.
// An estimate, from a sample of keys without hash tags.
double moved_share(const config::Pool& before, const config::Pool& after);

inline constexpr std::uint32_t kClusterSlots = 16384;
std::uint32_t cluster_slot(std::string_view key);

}  // namespace ringmux::ring
