// Here rather than with the config tests, because it needs rings to compare.
#include "ringmux/config/convert.h"

#include "../config/fixture.h"
#include "ringmux/ring/ring.h"

namespace ringmux::config {
namespace {

using Convert = ConfigFile;

constexpr const char* kTwemproxyFile = R"(
base: &base
  timeout: 400
  servers:
   - 10.0.0.1:11211:1
   - 10.0.0.2:06379:3
   - ::1:6379:2
   - /run/a.sock:1
   - ./b.sock:1
   - 10.0.0.3:1:1 "quoted"
   - 10.0.0.3:1:1 null
   - {address: 10.0.0.4:11211}
pools:
  <<: *base
  listen: /run/p.sock 0660
  redis_db: 2
  reuseport: true
tagged:
  <<: *base
  listen: ::1:7001
  redis: True
  redis_auth: 'a: "b" #c \ é '
  redis_db: 2
  hash: murmur
  hash_tag: {}
  distribution: modula
"odd: name":
  listen: h:1
  hash_tag: "::"
  server_tls: {}
  deny_commands: []
  servers: [h:2:1, h:3:1]
)";

TEST_F(Convert, GivesOurShapeWithTheSameSettingsAndPlacement) {
  const Config before = load_text(kTwemproxyFile);
  Config after = load_text(convert(write(kTwemproxyFile)));
  EXPECT_FALSE(after.twemproxy_shape);
  after.twemproxy_shape = true;
  ASSERT_EQ(after, before);
  ASSERT_EQ(after.pools.size(), 3);
  for (std::size_t i = 0; i < before.pools.size(); ++i) {
    const ring::Ring old_ring(before.pools[i]);
    const ring::Ring new_ring(after.pools[i]);
    for (int n = 0; n < 5000; ++n) {
      const std::string key = std::to_string(n) + (n % 2 == 0 ? ":{tag}:" : "");
      ASSERT_EQ(new_ring.locate(key), old_ring.locate(key)) << key;
    }
  }
}

TEST_F(Convert, SpellsOutDefaultsAndRingNames) {
  EXPECT_EQ(convert(write("p: {listen: h:1, redis: true, servers: [cache:11211:2]}")), R"(admin: off
workers: 1
pools:
  p:
    protocol: redis
    listen: h:1
    servers:
      - {name: cache, address: cache:11211, weight: 2}
    hash: fnv1a_64
    hash_tag: ""
    redis_db: 0
    deny_commands: [flushall, flushdb, keys, scan, randomkey]
)");
}

TEST_F(Convert, LeavesItsOwnOutputAsItIs) {
  const std::string once = convert(write(kTwemproxyFile));
  EXPECT_EQ(convert(write(once)), once);
}

TEST_F(Convert, KeepsASecretInItsFile) {
  write("hunter2", "secret");
  EXPECT_THAT(convert(write(with_keys("bundled: {}, users: [{password_file: secret}]"))),
              testing::HasSubstr("- {password_file: secret}"));
}

}  // namespace
}  // namespace ringmux::config
