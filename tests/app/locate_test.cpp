#include "ringmux/app/locate.h"

#include <gmock/gmock.h>

namespace ringmux::app {
namespace {

std::string locate_in(config::Pool pool, std::string_view key) {
  pool.name = "p";
  return Locator({.pools = {pool}}, "p").describe(key);
}

TEST(LocateTest, NamesThePlaceInEveryKindOfPool) {
  EXPECT_EQ(locate_in({.servers = {{"a", {"::1", 7}}}}, "k"), "k\ta\t[::1]:7");
  EXPECT_EQ(locate_in({.servers = {{"a"}}, .bundled = config::Bundled{}}, "k"), "k\ta\tbundled");
  EXPECT_EQ(locate_in({.servers = {{.name = "a", .sentinel_master = "m"}}}, "k"), "k\ta\tm");
  EXPECT_EQ(locate_in({.cluster = {{"127.0.0.1", 7}}}, "foo"), "foo\tslot 12182\tcluster");
}

TEST(LocateTest, RefusesAPoolWithoutFixedPlaces) {
  EXPECT_THROW(locate_in({.distribution = config::Distribution::kRandom, .servers = {{"a"}}}, "k"),
               std::runtime_error);
}

TEST(LocateTest, AnUnknownPoolListsTheKnownOnes) {
  const config::Config config{.pools = {{.name = "a"}, {.name = "b"}}};
  EXPECT_THAT([&] { return Locator(config, "c"); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("a, b")));
}

TEST(LocateTest, WarnsOnlyOfABadlyUnevenRing) {
  config::Pool pool{.servers = {{"a"}, {"b"}, {.name = "c", .weight = 4}}};
  EXPECT_EQ(describe_imbalance(pool), std::nullopt);
  // twemproxy's crc32 gives 15 bits, which cover a sliver of ketama's circle.
  pool.hash = config::Hash::kCrc32;
  EXPECT_THAT(describe_imbalance(pool),
              testing::Optional(testing::HasSubstr("100.0% of the keys")));
}

}  // namespace
}  // namespace ringmux::app
