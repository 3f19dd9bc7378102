#include "splits.h"

namespace ringmux::protocol {
namespace {

using namespace std::string_literals;

void expect_resp(std::string_view input, const Transcript& expected) {
  expect_at_every_split(resp_requests, input, expected);
}

void expect_memcache(std::string_view input, const Transcript& expected) {
  expect_at_every_split(memcache_requests, input, expected);
}

std::string packet(std::uint8_t opcode, std::uint8_t extras = 0, const std::string& key = "",
                   const std::string& value = "") {
  const memcache::Header header{.magic = memcache::kRequestMagic,
                                .opcode = opcode,
                                .raw_key_size = htobe16(key.size()),
                                .extras_size = extras,
                                .raw_body_size = htobe32(extras + key.size() + value.size())};
  return std::string(header.bytes()).append(extras, '\0') + key + value;
}

const std::string kBadFormat = "CLIENT_ERROR bad command line format";

TEST(RespRequests, ArraysMayHoldAnyBytes) {
  expect_resp("*2\r\n$3\r\nGET\r\n$0\r\n\r\n*0\r\n*1\r\n$5\r\n\r\n\0*$\r\n"s,
              {"GET|", "", "\r\n\0*$"s});
}

TEST(RespRequests, InlineCommandsFollowQuotesAndEscapes) {
  expect_resp("PING\r\n\r\n SET 'a\\'b' \"\\x41\\n c\"\n", {"PING", "", "SET|a'b|A\n c"});
  expect_resp("GET \"a\r\n", {"ERR Protocol error: unbalanced quotes in request", kClosed});
}

TEST(RespRequests, TextAfterAClosingQuoteIsJoinedOnlyForValkey) {
  expect_resp("GET 'a'b\r\n", {"ERR Protocol error: unbalanced quotes in request", kClosed});
  resp::Request request;
  ASSERT_EQ(resp::RequestFramer().frame("GET 'a'b\"c d\"\r\n", {.joins_quoted = true}, request),
            Framing::kComplete);
  EXPECT_EQ(request.args, (std::vector<std::string_view>{"GET", "abc d"}));
  const resp::Limits before_login{.logged_in = false, .joins_quoted = true};
  EXPECT_EQ(resp::RequestFramer().frame("GET 'a'b\r\n", before_login, request), Framing::kInvalid);
}

TEST(RespRequests, AValueWithoutItsCrlfIsForwardedWithOne) {
  expect_resp("*2\r\n$1\r\naxx$1\r\nb\r\n", {"a|b"});
}

TEST(RespRequests, ABadLengthClosesAfterTheRequestsBeforeIt) {
  for (const char* length : {"-1", "01", "x", "18446744073709551619", "2000000"}) {
    expect_resp(fmt::format("PING\n*1\r\n${}\r\nabc\r\n", length),
                {"PING", "ERR Protocol error: invalid bulk length", kClosed});
  }
  expect_resp("*2147483648\r\n", {"ERR Protocol error: invalid multibulk length", kClosed});
  expect_resp("*1\r\n:1\r\n", {"ERR Protocol error: expected '$', got ':'", kClosed});
}

TEST(RespRequests, AnEndlessLineIsRefused) {
  const std::string line(70'000, 'a');
  EXPECT_EQ(resp_requests(line, every(1000, line)),
            (Transcript{"ERR Protocol error: too big inline request", kClosed}));
}

TEST(RespRequests, RandomStreamsFrameAlikeHoweverTheyAreCut) {
  expect_random_streams_alike(resp_requests, {"*2\r\n$3\r\nGET\r\n$10\r\n0123456789\r\n", "*0\r\n",
                                              "SET \"a\\x41\" 'b'\r\n", "*1\r\n$0\r\n\r\n"});
}

TEST(TextRequests, PlainOnesPassUnchanged) {
  const Transcript requests{"get a b\r\n",   "gats 5 a\r\n", "set a 1 2 4\r\nmn\r\n\r\n",
                            "delete a\r\n",  "incr a 1\r\n", "cas a 0 -1 0 9\r\n\r\n",
                            "touch a 1\r\n", "mg a v t\r\n", "ms a 1 T5\r\n\n\r\n"};
  expect_memcache(fmt::format("{}", fmt::join(requests, "")), requests);
}

TEST(TextRequests, EveryOneForwardedGetsAReply) {
  expect_memcache("set a 0 0 1 noreply\r\nv\r\ndelete a 0 noreply\r\ndelete noreply\r\n",
                  {"quiet set a 0 0 1\r\nv\r\n", "quiet delete a\r\n", "delete noreply 0\r\n"});
  expect_memcache("mg a q v\r\nms a 1 q\r\nv\r\nmd a q\r\n",
                  {"quiet mg a v\r\n", "quiet ms a 1\r\nv\r\n", "md a q\r\nmn\r\n"});
}

TEST(TextRequests, OddSpellingsAreMadePlain) {
  expect_memcache("  bget  a \nset a +1 4294967297 1\t\nv\r\nstats \r\n",
                  {"get a\r\n", "set a 1 1 1\r\nv\r\n", "stats"});
}

TEST(TextRequests, TheDataOfARefusedLineIsSkippedOnlyOnceItsSizeIsKnown) {
  expect_memcache("set a x 0 2\r\nmn\r\n", {kBadFormat, "mn"});
  expect_memcache("set a\0 0 0 2\r\nmn\r\nversion\r\n"s, {kBadFormat, "version"});
  expect_memcache("ms a 2 !\r\nmn\r\nversion\r\n", {"CLIENT_ERROR invalid flag", "version"});
  expect_memcache("set a 0 0 101\r\n" + std::string(101, '\n') + "\r\nversion\r\n",
                  {"SERVER_ERROR object too large for cache", "version"});
  expect_memcache("set a 0 0 1\r\nvvvversion\r\n", {"CLIENT_ERROR bad data chunk", "version"});
}

TEST(TextRequests, OnlyAGetMayBeLong) {
  std::string keys;
  while (keys.size() < 2100) keys += " " + std::string(200, 'k');
  const Transcript too_long{"CLIENT_ERROR line too long", kClosed};
  expect_memcache("get" + keys + "\r\n", {"get" + keys + "\r\n"});
  expect_memcache("mg" + keys + "\r\n", too_long);
  expect_memcache("get" + keys + keys + "\r\n", too_long);
}

TEST(TextRequests, HttpIsClosedBeforeItsBodyCanRun) {
  expect_memcache("POST / HTTP/1.1\r\n\r\nflush_all\r\n", {kClosed});
}

TEST(TextRequests, Base64KeysAreDecodedAsTheServerDoes) {
  for (const auto& [token, key] :
       {std::pair("YWJj", "abc"s), {"YQ==", "a"}, {"Y!W.I=YWJj", "ab"}, {"YQ=j", "a\0"s}}) {
    const std::string line = fmt::format("mg {} b\r\n", token);
    memcache::Request request;
    ASSERT_EQ(memcache::TextFramer().frame(line, {}, request), Framing::kComplete);
    EXPECT_EQ(request.keys[0], key);
  }
}

TEST(TextRequests, RandomStreamsFrameAlikeHoweverTheyAreCut) {
  expect_random_streams_alike(
      memcache_requests,
      {"get a b\r\n", "gat 10 a\n", "set a 0 0 10 noreply\r\n0123456789\r\n", "delete a 0\r\n",
       "cas a 0 0 1 1\r\nv\r\n", "ms YQ== 1 b q\r\nv\r\n", "mg Cg== b k q\r\n", "ma a q\r\n"});
}

TEST(BinaryRequests, QuietOpcodesAreForwardedAsLoudOnes) {
  expect_memcache(packet(0x0d, 0, "a") + packet(0x11, 8, "a", "v") + packet(0x0a),
                  {"quiet " + packet(0x0c, 0, "a"), "quiet " + packet(0x01, 8, "a", "v"), "noop"});
}

TEST(BinaryRequests, UnknownAndOversizedOnesAreSkipped) {
  expect_memcache(
      packet(0x77, 3, "a", "v") + packet(0x01, 8, "a", std::string(101, 'v')) + packet(0x0b),
      {"Unknown command", "Too large.", "version"});
}

TEST(BinaryRequests, OneOfTheWrongShapeCloses) {
  for (const std::string& bad : {packet(0x00), packet(0x00, 4, "a"), packet(0x00, 0, "a", "v"),
                                 packet(0x00, 0, std::string(251, 'k')), packet(0x0a, 0, "a")}) {
    expect_memcache(bad + packet(0x0a), {"Invalid arguments", kClosed});
  }
  expect_memcache(packet(0x0a) + std::string(24, 'x'), {"noop", kClosed});
}

TEST(BinaryRequests, RandomStreamsFrameAlikeHoweverTheyAreCut) {
  expect_random_streams_alike(memcache_requests, {packet(0x0d, 0, "a"), packet(0x01, 8, "a", "v"),
                                                  packet(0x15, 20, "n"), packet(0x08, 4)});
}

const std::string kProxyV1 = "PROXY TCP4 192.0.2.1 192.0.2.2 56 80\r\n";
const std::string kProxyV2 = "\r\n\r\n\0\r\nQUIT\n"s;
const std::string kProxyV2Tcp4 = kProxyV2 + "\x21\x11\0\x0f\xc0\0\2\1\xc0\0\2\2\0\x38\0\x50\4\0\0"s;

TEST(ProxyHeader, BothVersionsGiveTheSourceAndLeaveWhatFollows) {
  expect_at_every_split(proxy_header, kProxyV1 + "PING\r\n", {"192.0.2.1:56", "38"});
  expect_at_every_split(proxy_header, "PROXY TCP6 ::1 ::2 5 6\r\n", {"[::1]:5", "24"});
  expect_at_every_split(proxy_header, kProxyV2Tcp4 + "PING\r\n", {"192.0.2.1:56", "31"});
}

TEST(ProxyHeader, ABalancerMaySpeakForItself) {
  expect_at_every_split(proxy_header, "PROXY UNKNOWN\r\n", {"", "15"});
  expect_at_every_split(proxy_header, kProxyV2 + "\x20\0\0\0"s, {"", "16"});
}

TEST(ProxyHeader, AnythingElseCloses) {
  for (const std::string& bad :
       {"PING\r\n"s, "PROXY \r\n"s, "PROXY TCP4 ::1 ::1 1 2\r\n"s, "PROXY " + std::string(101, 'x'),
        "PROXY TCP6 ::1 ::1 65536 2\r\n"s, kProxyV2 + "\x21\x11\0\1x"s, kProxyV2 + "\x31\0\0\0"s}) {
    expect_at_every_split(proxy_header, bad, {kClosed});
  }
}

TEST(ProxyHeader, RandomHeadersReadAlikeHoweverTheyAreCut) {
  expect_random_streams_alike(proxy_header, {kProxyV1, kProxyV2Tcp4});
}

}  // namespace
}  // namespace ringmux::protocol
