#include <fmt/core.h>

#include <random>

#include "fixture.h"

namespace ringmux::config {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Errors = ConfigFile;
using Cases = std::initializer_list<std::pair<const char*, const char*>>;

TEST_F(Errors, NameTheLineAndKeyAndWhatToDo) {
  for (const auto& [text, expected] : Cases{
           {"p:\n  listen: h:1\n  timeuot: 1",
            "3: p.timeuot: unknown key; did you mean `timeout`?"},
           {"pool:\n  p: {listen: h:1}", "1: pool: unknown key; did you mean `pools`?"},
           {"p:\n  listen: h:1\n  hash: fnv1a64", "3: p.hash: expected one of xxh3,"},
           {"p:\n  listen: h:1\n  timeout:\n\n  redis: true", "3: p.timeout: has no value"},
           {"p:\n  listen: h:1\n  servers:\n  - h:2:1\n  - h:3:0", "5: p.servers: expected `host:"},
           {"p:\n  listen: h:1\n  servers:\n  - h:2 a\n  - h:3 a",
            "5: p.servers: the server on line 4"},
           {"\np:\n  servers: [h:2]", "2: p: needs `listen`"},
           {"p: &unused\n  servers: [h:2]", "1: p: needs `listen`"},
           {"workers: 2\np: {listen: h:1}", "1: workers: expected a pool"},
           {"workers: 0", "1: workers: expected `auto`"},
           {"admin: off", "1: the file needs `pools`"},
           {"# nothing", "1: the file is empty"},
       }) {
    EXPECT_THAT(error_of(text), StartsWith(expected));
  }
}

TEST_F(Errors, AForksKeysGetOurEquivalent) {
  EXPECT_THAT(error_of("global: {worker_processes: 4}\npools: {}"),
              testing::ContainsRegex("^1: global: .*`workers`.*`shutdown_timeout`"));
  EXPECT_THAT(error_of("p: {listen: h:1, tcpkeepcnt: 3}"),
              testing::ContainsRegex("^1: p.tcpkeepcnt: .*`tcpkeepalive: true`"));
}

TEST_F(Errors, WhatYamlWouldMisreadIsRefused) {
  for (const auto& [text, expected] : Cases{
           {"p:\n  redis_auth: \"abc\n  redis: true\n\n",
            "2: p.redis_auth: a quote is never closed"},
           {"p:\n  redis_auth: 'abc\r\n", "2: p.redis_auth: a quote is never closed"},
           {"p:\n  hash: md5\n  hash: md5", "3: p.hash: duplicate key, first given on line 2"},
           {"p: {listen: h:1}\n---\nq: {listen: h:2}", "2: a second document"},
           {"p:\n  redis_auth: !abc", "2: p.redis_auth: a value that starts with ! needs quotes"},
           {"p:\n  listen: [::1]:7000", "2: p: not valid YAML"},
           {"p: &p\n  q: *p", "2: p.q: an alias is inside its own anchor"},
           {"p:\n  <<: defaults", "2: p.<<: expected an alias of a map"},
           {",", "1: stray text"},
       }) {
    EXPECT_THAT(error_of(text), StartsWith(expected));
  }
}

TEST_F(Errors, ABadValueOrAKeyWithoutEffectIsBlamed) {
  for (const auto& [keys, blamed] : Cases{
           {"timeout: -1", "timeout"},
           {"timeout: 1.5s", "timeout"},
           {"timeout: 99999999999999999999", "timeout"},
           {"backlog: 0x10", "backlog"},
           {"preconnect: 1", "preconnect"},
           {"buffer_memory: 64", "buffer_memory"},
           {"buffer_memory: 1023kb", "buffer_memory"},
           {"server_connections: 0", "server_connections"},
           {"hash_tag: abc", "hash_tag"},
           {"deny_commands: [config set]", "deny_commands"},
           {"redis: false, protocol: redis", "redis"},
           {"redis_auth: x", "redis_auth"},
           {"redis_db: 1", "redis_db"},
           {"cross_shard_transactions: split", "cross_shard_transactions"},
           {"server_auth: {password: x}", "server_auth"},
           {"copies: 3", "copies"},
           {"copies: 2, distribution: random", "copies"},
           {"copies: 2, auto_eject_hosts: true", "copies"},
           {"bundled: {}", "servers"},
           {"users: []", "users"},
           {"users: [{name: a}]", "users"},
           {"users: [{password: a}, {password: b}]", "users"},
           {"users: [{password_file: missing}]", "users.password_file"},
           {"tls: true", "tls"},
           {"server_tls: {key: test.yml}", "server_tls"},
           {"server_tls: {ca: missing}", "server_tls.ca"},
           {"redis: true, copies: 2", "copies"},
           {"redis: true, read_from: replicas", "read_from"},
           {"redis: true, sentinel_auth: {password: x}", "sentinel_auth"},
           {"redis: true, sentinels: [s:1]", "servers"},
           {"redis: true, cluster: [c:1]", "servers"},
           {"redis: true, redis_auth: x, users: [{password: y}]", "redis_auth"},
       }) {
    EXPECT_THAT(error_of(with_keys(fmt::format("servers: [h:1, h:2], {}", keys))),
                StartsWith(fmt::format("1: p.{}: ", blamed)));
  }
}

TEST_F(Errors, AKeyThatDoesNotSuitTheServersIsBlamed) {
  for (const auto& [keys, blamed] : Cases{
           {"servers: []", "servers"},
           {"servers: [h:0]", "servers"},
           {"servers: [h:1:2048, h:2]", "servers"},
           {"servers: [h:1:99999999], distribution: modula", "servers"},
           {"servers: [{address: h:1, replicas: [h:2]}]", "servers.replicas"},
           {"redis: true, servers: [{sentinel_master: m}]", "servers.sentinel_master"},
           {"redis: true, cluster: [c:1], hash: md5", "hash"},
           {"redis: true, cluster: [c:1], hash_tag: {}", "hash_tag"},
           {"redis: true, cluster: [c:1], distribution: ketama", "distribution"},
           {"redis: true, cluster: [c:1], redis_db: 1", "redis_db"},
           {"redis: true, cluster: [c:1], auto_eject_hosts: true", "auto_eject_hosts"},
           {"redis: true, bundled: {persistence: log}", "bundled.persistence"},
           {"redis: true, bundled: {dir: d}", "bundled.dir"},
           {"redis: true, bundled: {}, redis_db: 16", "redis_db"},
           {"redis: true, bundled: {}, server_auth: {password: x}", "server_auth"},
           {"bundled: {persistence: log, dir: d}", "bundled.persistence"},
           {"bundled: {}, server_tls: true", "server_tls"},
       }) {
    EXPECT_THAT(error_of(with_keys(keys)), StartsWith(fmt::format("1: p.{}: ", blamed)));
  }
}

TEST_F(Errors, OnlyARedisAndAMemcachedPoolWithOneListenerShareAnAddress) {
  const std::string first = "a: {listen: h:1, servers: [h:2]}\nb: {listen: h:1, servers: [h:2], ";
  EXPECT_EQ(error_of(first + "redis: true}"), "");
  EXPECT_THAT(error_of(first + "redis: false}"), StartsWith("2: b.listen: pool `a` listens there"));
  EXPECT_THAT(error_of(first + "redis: true, backlog: 1}"),
              HasSubstr("`backlog` must be the same"));
  EXPECT_THAT(error_of("admin: 127.0.0.1:7000\n" + with_keys("bundled: {}")),
              StartsWith("2: p.listen: is the `admin` address"));
}

TEST_F(Errors, NeverShowASecret) {
  for (const char* keys : {
           "server_auth: hunter2",
           "server_auth: {password:hunter2}",
           "server_auth: {password=hunter2}",
           "server_auth: {password: a,hunter2}",
           "server_auth: {password: {hunter2}}",
           "server_auth: {pasword: hunter2}",
           "server_auth: {password_file: hunter2}",
           "users: [hunter2]",
           "server_auth: {password: a,hunter}",
           "redis_auth: *hunter2",
           "redis_auth: !hunter2 x",
           "redis_auth: \"hunter2",
           "servers: ['redis://me:hunter2@h:1']",
       }) {
    EXPECT_THAT(error_of(with_keys(keys)),
                testing::AllOf(StartsWith("1: "), testing::Not(HasSubstr("hunter"))));
  }
}

TEST_F(Errors, HugeInputIsRefused) {
  std::string bomb = "a0: &a0 [x]\n";
  for (int i = 1; i < 60; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(error_of(bomb), HasSubstr("too large once its aliases are expanded"));
  EXPECT_THAT(error_of(std::string(100, '[') + std::string(100, ']')), HasSubstr("too deeply"));
  EXPECT_THAT(error_of(std::string(2 << 20, '#')), HasSubstr("over 1048576 bytes"));
  std::string rings = "pools:\n";
  for (int i = 1; i <= 5; ++i)
    rings += fmt::format(" p{0}: {{listen: h:{0}, servers: [h:9:2048]}}\n", i);
  EXPECT_THAT(error_of(rings), StartsWith("6: p5: the rings of all pools"));
}

TEST_F(Errors, AMissingFileOrAFolderIsAnError) {
  EXPECT_THROW(load(path("missing.yml")), Error);
  EXPECT_THROW(load(path("")), Error);
}

TEST_F(Errors, ADamagedFileLoadsOrGivesALineNumber) {
  const std::string original =
      "p: &p\n  listen: /a.sock 0660\n  redis: true\n  timeout: 2s\n  servers:\n  - h:1:2 a\n"
      "  - {address: \"[::1]:2\"}\nq: {<<: *p, listen: h:3, users: [{password: x}]}\n";
  const std::string_view damage = " \t\n:-,[]{}&*!|>'\"#?/0\xff";
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string text = original;
    for (int i = 0; i < 2; ++i) text[random() % text.size()] = damage[random() % damage.size()];
    EXPECT_THAT(error_of(text), testing::ContainsRegex("^$|^[1-9][0-9]*: ")) << text;
  }
}

}  // namespace
}  // namespace ringmux::config
