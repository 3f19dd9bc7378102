#include <variant>

#include "ringmux/protocol/memcache/reply.h"
#include "splits.h"

namespace ringmux::protocol {
namespace {

std::string joined(const Transcript& parts) { return fmt::format("{}", fmt::join(parts, "")); }

// A string among `requests` is a get line, with one letter per key.
Reader expecting(const std::vector<std::variant<Expect, std::string>>& requests) {
  Matcher matcher;
  std::size_t sent = 0;
  for (const auto& request : requests) {
    if (const auto* keys = std::get_if<std::string>(&request)) {
      for (const char& key : *keys) matcher.expect_key({&key, 1});
      matcher.end_line();
      sent += keys->size();
    } else {
      matcher.expect(std::get<Expect>(request), 2);
      ++sent;
    }
  }
  return [=](auto input, const Cuts& cuts) { return matched(matcher, sent, input, cuts); };
}

std::string value(char key) { return fmt::format("VALUE {} 0 5\r\nEND\r\n\r\n", key); }

const Transcript kRespReplies{"+OK\r\n",
                              "-ERR no\r\n",
                              ":-1\r\n",
                              "$2\r\n\r\n\r\n",
                              "$-1\r\n",
                              "*-1\r\n",
                              "*2\r\n*1\r\n*0\r\n$0\r\n\r\n",
                              "%1\r\n_\r\n~2\r\n#t\r\n,1.5\r\n",
                              "|1\r\n+a\r\n+b\r\n(12\r\n",
                              ">2\r\n=5\r\ntxt:a\r\n!1\r\nE\r\n"};

TEST(RespReplies, EveryTypeIsFramed) {
  expect_at_every_split(resp_replies, joined(kRespReplies), kRespReplies);
}

TEST(RespReplies, GarbageCloses) {
  for (const std::string bad : {"?\r\n", "+a\n", ":x\r\n", "$1\r\nab\r\n", "$-2\r\n", "*01\r\n",
                                "#x\r\n", "$18446744073709551619\r\n"}) {
    expect_at_every_split(resp_replies, "+OK\r\n" + bad, {"+OK\r\n", kClosed});
  }
}

TEST(RespReplies, DeepNestingNeedsNoStack) {
  const std::string deep = joined(Transcript(100'000, "*1\r\n")) + ":1\r\n";
  EXPECT_EQ(resp_replies(deep, every(50'000, deep)), Transcript{deep});
}

TEST(RespReplies, RandomStreamsFrameAlikeHoweverTheyAreCut) {
  expect_random_streams_alike(resp_replies, kRespReplies);
}

TEST(Matcher, ABlockOfRespRepliesArrivesAsOne) {
  const Reader read = expecting({Expect::kResp});
  expect_at_every_split(read, "+OK\r\n*1\r\n:1\r\n", {"+OK\r\n*1\r\n:1\r\n"});
  expect_at_every_split(read, ">0\r\n+OK\r\n", {kClosed});
}

TEST(Matcher, AFusedGetIsSplitIntoHitsAndMisses) {
  expect_at_every_split(expecting({"abac", "d", "e"}),
                        value('a') + value('a') + "END\r\n" + value('d') + "END\r\nEND\r\n",
                        {value('a'), "", value('a'), "", value('d'), ""});
}

TEST(Matcher, AnErrorAnswersTheRestOfItsGetLine) {
  const std::string error = "SERVER_ERROR out of memory\r\n";
  expect_at_every_split(expecting({"ab", "c"}), error + "END\r\n", {error, error, ""});
}

TEST(Matcher, AValueThatWasNotAskedForCloses) {
  expect_at_every_split(expecting({"a", "b"}), value('b'), {"", kClosed});
  expect_at_every_split(expecting({"a", "b"}), value('a') + value('b'), {value('a'), kClosed});
}

TEST(Matcher, HalfAValueIsNotAReply) {
  expect_at_every_split(expecting({"a"}), "VALUE a 0 5\r\nab", {});
  expect_at_every_split(expecting({"a"}), "VALUE a 0 1\r\nabc", {kClosed});
}

TEST(Matcher, EachKindOfTextRequestTakesItsOwnReplies) {
  const Transcript replies{"STORED\r\n", "NOT_FOUND\r\n",  "TOUCHED\r\n",        "12\r\n",
                           "OK\r\n",     "VA 1\r\n\n\r\n", "STAT a 1\r\nEND\r\n"};
  expect_at_every_split(
      expecting({Expect::kStored, Expect::kDeleted, Expect::kTouched, Expect::kNumber,
                 Expect::kStatus, Expect::kMeta, Expect::kStats}),
      joined(replies), replies);
}

TEST(Matcher, AReplyOfAnotherKindOrOneTooManyCloses) {
  const Reader read = expecting({Expect::kStored});
  expect_at_every_split(read, "DELETED\r\n", {kClosed});
  expect_at_every_split(read, "ERROR\r\n", {kClosed});
  expect_at_every_split(read, "STORED\r\nSTORED\r\n", {"STORED\r\n", kClosed});
}

TEST(Matcher, AFencedRequestHasAtMostOneReply) {
  const Reader read = expecting({Expect::kFenced, Expect::kFenced});
  expect_at_every_split(read, "MN\r\nVA 2\r\nMN\r\nMN\r\n", {"", "VA 2\r\nMN\r\n"});
  expect_at_every_split(read, "HD\r\nHD\r\nMN\r\n", {kClosed});
}

TEST(Matcher, APacketMustCarryItsRequestsOpaqueValue) {
  const std::string ours = memcache::binary_reply(0, 2, {}, "value", "key");
  expect_at_every_split(expecting({Expect::kPacket, Expect::kPacket}),
                        ours + memcache::binary_reply(0, 3, {}), {ours, kClosed});
}

TEST(Matcher, RandomStreamsMatchAlikeHoweverTheyAreCut) {
  expect_random_streams_alike(
      expecting({"ab", "aab", "ba", Expect::kFenced, Expect::kStats, "a"}),
      {value('a'), value('b'), "END\r\n", "END\r\n", "MN\r\n", "ERROR\r\n"});
}

TEST(MemcacheStats, CountersAreAddedAndOtherValuesAreTheFirstServers) {
  const Transcript replies{"STAT pid 1\r\nSTAT bytes 2\r\nSTAT rusage_user 0.5\r\nEND\r\n",
                           "STAT pid 7\r\nSTAT bytes 3\r\nSTAT rusage_user 1.25\r\nEND\r\n"};
  EXPECT_EQ(memcache::sum_stats(replies, true),
            (memcache::Stats{{"pid", "1"}, {"bytes", "5"}, {"rusage_user", "1.750000"}}));
}

}  // namespace
}  // namespace ringmux::protocol
