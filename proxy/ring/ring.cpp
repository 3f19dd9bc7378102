#include "ringmux/ring/ring.h"

#include <algorithm>
#include <random>
#include <string>

namespace ringmux::ring {
namespace {

using config::Distribution;

std::size_t scaled(std::uint32_t value, std::uint64_t scale) { return (value * scale) >> 32; }

// Lays `points` out as Ring::points_ describes. The last entries catch the hashes above every
// point, for the lowest point's shard, so a lookup needs neither a bound nor a wrap.
std::vector<Point> spread(const std::vector<Point>& points, std::uint64_t scale) {
  constexpr std::size_t kUsualOverflow = 64;
  std::vector<Point> table;
  table.reserve(scale + kUsualOverflow);
  const auto place = [&](Point point) {
    do {
      table.push_back(point);
    } while (table.size() <= scaled(point.value, scale));
  };
  for (const Point point : points) place(point);
  place({UINT32_MAX, points.front().shard});
  return table;
}

std::size_t random_below(std::size_t bound) {
  thread_local std::minstd_rand engine(std::random_device{}());
  return std::uniform_int_distribution<std::size_t>(0, bound - 1)(engine);
}

bool same_placement(const config::Pool& a, const config::Pool& b) {
  return a.hash == b.hash && a.distribution == b.distribution &&
         std::ranges::equal(a.servers, b.servers, [](const auto& x, const auto& y) {
           return x.name == y.name && x.weight == y.weight;
         });
}

}  // namespace

Ring::Ring(const config::Pool& pool)
    : hash_(hash_function(pool.hash)),
      hash_range_(hash_range(pool.hash)),
      distribution_(pool.distribution),
      shards_(pool.servers.size()),
      tag_(pool.hash_tag) {
  if (shards_ <= 1) {
    points_ = {{UINT32_MAX, 0}};
    return;
  }
  points_ = make_points(pool);
  if (distribution_ == Distribution::kKetama) {
    // With a third of the entries spare, a point is on average one entry past its index.
    scale_ = points_.size() + points_.size() / 2;
    points_ = spread(points_, scale_);
  }
}

std::size_t Ring::position(std::string_view key) const {
  if (distribution_ == Distribution::kRandom) return random_below(size());
  key = hashed_part(key, tag_);
  const std::uint32_t hash = key.empty() ? 0 : hash_(key.data(), key.size());
  if (distribution_ == Distribution::kModula) return hash % static_cast<std::uint32_t>(size());
  std::size_t index = scaled(hash, scale_);
  // Branching on the first steps would be mispredicted for every other key.
  for (int step = 0; step < 4; ++step) index += points_[index].value < hash ? 1 : 0;
  while (points_[index].value < hash) ++index;
  return index;
}

std::vector<double> Ring::shares() const {
  std::vector<double> shares(shards_);
  if (shares.empty()) return shares;
  const std::uint64_t total = distribution_ == Distribution::kRandom ? size() : hash_range_;
  std::uint64_t taken = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    const std::uint64_t hashes = distribution_ == Distribution::kKetama
                                     ? std::min(points_[i].value + std::uint64_t{1}, total) - taken
                                     : total / size() + (i < total % size() ? 1 : 0);
    taken += hashes;
    shares[owner(i)] += static_cast<double>(hashes) / static_cast<double>(total);
  }
  return shares;
}

std::string_view hashed_part(std::string_view key, std::string_view tag) {
  if (tag.empty()) return key;
  const std::size_t opener = key.find(tag[0]);
  if (opener == std::string_view::npos) return key;
  const std::size_t closer = key.find(tag[1], opener + 1);
  if (closer == std::string_view::npos || closer == opener + 1) return key;
  return key.substr(opener + 1, closer - opener - 1);
}

double moved_share(const config::Pool& before, const config::Pool& after) {
  if (same_placement(before, after)) return 0;
  if (before.servers.empty() || after.servers.empty()) return 1;
  constexpr int kSamples = 100'000;
  const Ring old_ring(before);
  const Ring new_ring(after);
  std::mt19937_64 keys;  // Consecutive keys would cluster under the weaker hashes.
  int moved = 0;
  for (int i = 0; i < kSamples; ++i) {
    const std::string key = std::to_string(keys());
    if (before.servers[old_ring.locate(key)].name != after.servers[new_ring.locate(key)].name) {
      ++moved;
    }
  }
  return static_cast<double>(moved) / kSamples;
}

std::uint32_t cluster_slot(std::string_view key) {
  key = hashed_part(key, "{}");
  return hash_function(config::Hash::kCrc16)(key.data(), key.size()) % kClusterSlots;
}

}  // namespace ringmux::ring
