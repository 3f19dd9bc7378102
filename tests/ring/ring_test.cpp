// The golden values are a stored format: if one changes, deployments lose their keys.
#include "ringmux/ring/ring.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

namespace ringmux::ring {
namespace {

using config::Distribution;
using config::Hash;
using testing::ElementsAre;

config::Pool pool_of(Hash hash, const std::vector<std::pair<std::string, std::uint32_t>>& servers,
                     Distribution distribution = Distribution::kKetama) {
  config::Pool pool{.hash = hash, .distribution = distribution};
  for (const auto& [name, weight] : servers)
    pool.servers.push_back({.name = name, .weight = weight});
  return pool;
}

config::Pool equal_servers(Hash hash, int count, const std::string& prefix = "s") {
  config::Pool pool{.hash = hash};
  for (int i = 0; i < count; ++i) pool.servers.push_back({.name = prefix + std::to_string(i)});
  return pool;
}

std::string numbered_key(int number) { return "key:" + std::to_string(number); }

std::vector<int> keys_per_shard(const config::Pool& pool) {
  const Ring ring(pool);
  std::vector<int> counts(pool.servers.size());
  for (int i = 0; i < 100'000; ++i) ++counts.at(ring.locate(numbered_key(i)));
  return counts;
}

std::vector<int> points_per_shard(const config::Pool& pool) {
  std::vector<int> counts(pool.servers.size());
  for (const Point point : make_points(pool)) ++counts.at(point.shard);
  return counts;
}

void expect_golden(const config::Pool& pool, std::uint32_t lowest, std::uint32_t highest,
                   const std::vector<int>& keys) {
  const std::vector<Point> points = make_points(pool);
  EXPECT_EQ(points.front().value, lowest);
  EXPECT_EQ(points.back().value, highest);
  EXPECT_EQ(keys_per_shard(pool), keys);
}

TEST(Hashes, GiveTheGoldenValues) {
  const std::string_view keys[] = {"a", "123456789", "user:1000:profile",
                                   "caf\xc3\xa9\xe2\x82\xac\xff\x80\x81"};
  const std::pair<Hash, std::array<std::uint32_t, 4>> rows[] = {
      {Hash::kXxh3, {0xe6c632b6, 0x72dcb18b, 0x1a84625c, 0xb06ec778}},
      {Hash::kOneAtATime, {0xca2e9442, 0xc66b58c5, 0x1f256987, 0x84547825}},
      {Hash::kMd5, {0xb975c10c, 0x94e7f925, 0x9a1d90e7, 0x5b8efe95}},
      {Hash::kCrc16, {0x00007c87, 0x869031c3, 0xa072a2d6, 0x85f6ab70}},
      {Hash::kCrc32, {0x000068b7, 0x00004bf4, 0x000001d7, 0x00001d44}},
      {Hash::kCrc32a, {0xe8b7be43, 0xcbf43926, 0x01d79a79, 0x1d44e00a}},
      {Hash::kFnv1_64, {0x8601b7be, 0x2bf916d6, 0x3dd2185c, 0x958884d3}},
      {Hash::kFnv1a_64, {0x8601ec8c, 0x23c6cdfc, 0x550c719a, 0xa90a2a93}},
      {Hash::kFnv1_32, {0x050c5d7e, 0x24148816, 0x864fbf1c, 0x92291613}},
      {Hash::kFnv1a_32, {0xe40c292c, 0xbb86b11c, 0x03f6e9fa, 0x9d7ea093}},
      {Hash::kHsieh, {0x93642e87, 0xe4fc1670, 0x47c2e8a4, 0x71e707ca}},
      {Hash::kMurmur, {0x4b41757c, 0xb7760690, 0x04ae7988, 0xbc373045}},
      {Hash::kJenkins, {0xe0a38690, 0x19777af6, 0x34d405a1, 0x7f2ee8a3}},
  };
  for (const auto& [hash, values] : rows) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      EXPECT_EQ(hash_function(hash)(keys[i].data(), keys[i].size()), values[i])
          << "hash " << static_cast<int>(hash) << " of " << keys[i];
    }
  }
}

TEST(Hashes, HsiehReadsItsOtherTailsAsUnsigned) {
  const HashFunction hsieh = hash_function(Hash::kHsieh);
  EXPECT_EQ(hsieh("\xff", 1), 0x02a6dba8);
  EXPECT_EQ(hsieh("\xff\xfe", 2), 0xcc30d943);
  EXPECT_EQ(hsieh("\xff\xfe\xfd\xfc", 4), 0xa7ba1454);
}

TEST(HashTag, IsWhatLiesBetweenTheFirstOpenerAndTheNextCloser) {
  EXPECT_EQ(hashed_part("x{a}{b}", "{}"), "a");
  EXPECT_EQ(hashed_part("{{a}}", "{}"), "{a");
  EXPECT_EQ(hashed_part("user:7:name", "::"), "7");
  for (const char* whole : {"{}{a}", "{a", "}a{", ""}) EXPECT_EQ(hashed_part(whole, "{}"), whole);
  EXPECT_EQ(hashed_part("{a}", ""), "{a}");
  const Ring ring(equal_servers(Hash::kXxh3, 3));
  EXPECT_EQ(ring.position("cart:{7}"), ring.position("7"));
}

TEST(ClusterSlot, IsRedisClusters) {
  EXPECT_EQ(cluster_slot("123456789"), 0x31c3);
  EXPECT_EQ(cluster_slot("a{foo}b"), 12182);
  EXPECT_EQ(cluster_slot(""), 0);
}

TEST(OwnRing, GivesTheGoldenPlacement) {
  expect_golden(pool_of(Hash::kXxh3, {{"a", 1}, {"b", 1}, {"c", 1}}), 0x000001e3, 0xfff14dc5,
                {33385, 33389, 33226});
  expect_golden(pool_of(Hash::kXxh3, {{"s3", 4}, {"s1", 1}, {"s2", 2}}), 0x0001a855, 0xfffebaa8,
                {57687, 13742, 28571});
}

TEST(OwnRing, KeepsTheBusiestOfEqualServersWithinEightPercentOfTheMean) {
  std::mt19937 random(1);
  for (int count = 3; count <= 32; ++count) {
    const auto pool = equal_servers(Hash::kXxh3, count, "10." + std::to_string(random()) + ".");
    EXPECT_LE(std::ranges::max(Ring(pool).shares()) * count, 1.08) << count;
  }
}

TEST(OwnRing, ARemovedServersKeysGoToTheirStandInsAndNoOthersMove) {
  const Ring five(equal_servers(Hash::kXxh3, 5));
  const Ring four(equal_servers(Hash::kXxh3, 4));
  for (int i = 0; i < 20'000; ++i) {
    std::size_t position = five.position(numbered_key(i));
    while (five.owner(position) == 4) position = (position + 1) % five.size();
    ASSERT_EQ(four.locate(numbered_key(i)), five.owner(position));
  }
}

TEST(TwemproxyRing, GivesTheGoldenPlacement) {
  expect_golden(pool_of(Hash::kFnv1a_64, {{"10.0.0.1", 1}, {"10.0.0.2", 1}, {"10.0.0.3:11212", 1}}),
                0x0038906b, 0xff116fda, {34090, 30990, 34920});
  expect_golden(pool_of(Hash::kFnv1a_64, {{"s1", 1}, {"s2", 2}, {"s3", 4}}), 0x00e0d1bb, 0xfe8c170d,
                {15632, 28959, 55409});
}

TEST(TwemproxyRing, CountsPointsInSinglePrecision) {
  EXPECT_THAT(points_per_shard(equal_servers(Hash::kMd5, 24)), testing::Each(160));
  EXPECT_THAT(points_per_shard(equal_servers(Hash::kMd5, 25)), testing::Each(156));
  EXPECT_THAT(points_per_shard(pool_of(Hash::kMd5, {{"a", 1}, {"b", 100}})), ElementsAre(0, 316));
}

TEST(TwemproxyRing, GivesATieToTheShorterName) {
  const auto points = make_points(pool_of(Hash::kMd5, {{"s1292", 1}, {"s576", 1}}));
  const auto tie = std::ranges::adjacent_find(points, {}, &Point::value);
  ASSERT_NE(tie, points.end());
  EXPECT_EQ(tie->shard, 1);
}

TEST(Ketama, FindsTheFirstPointAtOrAboveTheHashAndWraps) {
  for (const int count : {2, 7, 100}) {
    const config::Pool pool = equal_servers(Hash::kMd5, count);
    const Ring ring(pool);
    const std::vector<Point> points = make_points(pool);
    for (int i = 0; i < 20'000; ++i) {
      // The MD5 of a point's own label lands exactly on it.
      const std::string key = i < 39 ? "s1-" + std::to_string(i) : numbered_key(i);
      const auto found = std::ranges::lower_bound(
          points, hash_function(pool.hash)(key.data(), key.size()), {}, &Point::value);
      ASSERT_EQ(ring.locate(key), (found == points.end() ? points.front() : *found).shard) << key;
    }
    EXPECT_EQ(ring.locate(""), points.front().shard);
  }
}

TEST(Modula, GivesEachServerItsWeightInSlotsInNameOrder) {
  const Ring ring(
      pool_of(Hash::kFnv1a_64, {{"s10", 1}, {"s3", 2}, {"s2", 2}}, Distribution::kModula));
  std::vector<std::uint32_t> owners(ring.size());
  for (std::size_t i = 0; i < owners.size(); ++i) owners[i] = ring.owner(i);
  EXPECT_THAT(owners, ElementsAre(2, 2, 1, 1, 0));
  EXPECT_EQ(ring.position("user:1000:profile"), 0x550c719a % 5);
}

TEST(Random, IgnoresKeysAndWeightsInEveryThread) {
  const Ring ring(pool_of(Hash::kMd5, {{"a", 1}, {"b", 9}}, Distribution::kRandom));
  const auto draw = [&] {
    std::uint32_t second = 0;
    for (int i = 0; i < 10'000; ++i) second += ring.locate("key");
    EXPECT_NEAR(second, 5000, 500);
  };
  const std::jthread other(draw);
  draw();
}

TEST(Shares, AgreeWithWhereKeysGo) {
  for (const Hash hash : {Hash::kXxh3, Hash::kMurmur, Hash::kCrc32}) {
    for (const auto distribution : {Distribution::kKetama, Distribution::kModula}) {
      const auto pool = pool_of(hash, {{"a", 1}, {"b", 2}, {"c", 3}}, distribution);
      const std::vector<int> counts = keys_per_shard(pool);
      const std::vector<double> shares = Ring(pool).shares();
      for (std::size_t i = 0; i < counts.size(); ++i) EXPECT_NEAR(shares[i], counts[i] / 1e5, 0.01);
    }
  }
}

TEST(Shares, ALoneServerHasEverythingAndAClusterNothing) {
  EXPECT_THAT(Ring(equal_servers(Hash::kXxh3, 1)).shares(), ElementsAre(1));
  EXPECT_EQ(Ring(equal_servers(Hash::kXxh3, 1)).position("key"), 0);
  EXPECT_THAT(Ring(config::Pool{}).shares(), testing::IsEmpty());
}

TEST(MovedShare, GoesByNameAndNotByOrder) {
  const config::Pool three = equal_servers(Hash::kXxh3, 3);
  config::Pool reversed = three;
  std::ranges::reverse(reversed.servers);
  EXPECT_EQ(moved_share(three, reversed), 0);
  EXPECT_NEAR(moved_share(three, equal_servers(Hash::kXxh3, 4)), 0.25, 0.02);
  EXPECT_EQ(moved_share(three, equal_servers(Hash::kXxh3, 3, "other")), 1);
}

}  // namespace
}  // namespace ringmux::ring
