#include "ringmux/ring/points.h"

#include <fmt/format.h>
#include <libhashkit-1.0/hashkit.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <utility>

#include "ringmux/config/limits.h"
#include "ringmux/ring/hash.h"

namespace ringmux::ring {
namespace {

constexpr std::size_t kLongestTwemproxyLabel = 272;

// The servers' indexes by name, shorter names first, so that the file's order never matters.
std::vector<std::uint32_t> in_name_order(const std::vector<config::Server>& servers) {
  std::vector<std::uint32_t> order(servers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t shard) {
    return std::pair(servers[shard].name.size(), std::string_view(servers[shard].name));
  });
  return order;
}

// Calls `use` with "name-0", "name-1" and so on.
template <typename Use>
void for_each_label(const std::string& name, std::uint64_t count, Use use) {
  std::string label = name + "-";
  for (std::uint64_t i = 0; i < count; ++i) {
    const fmt::format_int digits(i);
    label.resize(name.size() + 1);
    use(label.append(digits.data(), digits.size()));
  }
}

void add_own_points(const config::Server& server, std::uint32_t shard, std::vector<Point>& points) {
  const HashFunction hash = hash_function(config::Hash::kXxh3);
  for_each_label(server.name, server.weight * config::kPointsPerWeight,
                 [&](std::string_view label) {
                   points.push_back({hash(label.data(), label.size()), shard});
                 });
}

// Every step rounds to a float, as twemproxy's does: 25 equal servers get 39 digests, not 40.
std::uint64_t digest_count(std::uint32_t weight, std::uint64_t total_weight, std::size_t servers) {
  const float share = static_cast<float>(weight) / static_cast<float>(total_weight);
  return static_cast<std::uint64_t>(share * 160 / 4 * static_cast<float>(servers));
}

void add_twemproxy_points(const std::string& name, std::uint64_t digests, std::uint32_t shard,
                          std::vector<Point>& points) {
  for_each_label(name, digests, [&](std::string_view label) {
    std::array<unsigned char, 16> digest{};
    libhashkit_md5_signature(reinterpret_cast<const unsigned char*>(label.data()),
                             std::min(label.size(), kLongestTwemproxyLabel), digest.data());
    for (std::size_t word = 0; word < digest.size(); word += 4) {
      std::uint32_t value = 0;
      for (std::size_t i = 0; i < 4; ++i) value |= std::uint32_t{digest[word + i]} << (8 * i);
      points.push_back({value, shard});
    }
  });
}

// A radix sort. It is stable, which gives a tie to the earlier name, and on a ring of millions of
// points it takes a fraction of a comparison sort's time.
void sort_by_value(std::vector<Point>& points) {
  std::vector<Point> sorted(points.size());
  for (int shift = 0; shift < 32; shift += 8) {
    const auto digit = [shift](Point point) { return (point.value >> shift) & 0xff; };
    std::array<std::size_t, 256> next{};
    for (const Point point : points) ++next[digit(point)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const Point point : points) sorted[next[digit(point)]++] = point;
    points.swap(sorted);
  }
}

}  // namespace

std::vector<Point> make_points(const config::Pool& pool) {
  std::uint64_t total_weight = 0;
  for (const config::Server& server : pool.servers) total_weight += server.weight;

  std::vector<Point> points;
  for (const std::uint32_t shard : in_name_order(pool.servers)) {
    const config::Server& server = pool.servers[shard];
    if (pool.distribution == config::Distribution::kRandom) {
      points.push_back({0, shard});
    } else if (pool.distribution == config::Distribution::kModula) {
      points.insert(points.end(), server.weight, {0, shard});
    } else if (pool.hash == config::Hash::kXxh3) {
      add_own_points(server, shard, points);
    } else {
      const std::uint64_t digests = digest_count(server.weight, total_weight, pool.servers.size());
      add_twemproxy_points(server.name, digests, shard, points);
    }
  }
  if (pool.distribution == config::Distribution::kKetama) sort_by_value(points);
  return points;
}

}  // namespace ringmux::ring
