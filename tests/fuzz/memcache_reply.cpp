// The input's first line lists the requests, one byte each. The rest is what the server sends.
#include "fuzz.h"
#include "ringmux/protocol/memcache/reply.h"

void ringmux::protocol::fuzz(std::uint8_t choice, std::string_view input) {
  constexpr unsigned kKinds = static_cast<unsigned>(Expect::kPacket);
  const std::string_view requests = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(requests.size() + 1, input.size()));
  const auto is_key = [requests](std::size_t i) {
    return i < requests.size() && requests[i] >= 'a';
  };

  Matcher matcher;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto kind = static_cast<Expect>(1 + static_cast<std::uint8_t>(requests[i]) % kKinds);
    if (!is_key(i)) {
      matcher.expect(kind == Expect::kValue ? Expect::kPacket : kind, 0);
      continue;
    }
    matcher.expect_key(requests.substr(i, 1));
    if (!is_key(i + 1) || requests[i] == 'z') matcher.end_line();
  }

  const Transcript replies = require_any_cut_alike(choice, input, [&](auto data, const Cuts& cuts) {
    return matched(matcher, requests.size(), data, cuts);
  });
  for (std::size_t i = 0; i < replies.size() && replies.back() != kClosed; ++i) {
    const std::string& reply = replies[i];
    require(input.find(reply) != std::string_view::npos, "a reply is the server's own bytes");
    require(!is_key(i) || reply.empty() || memcache::is_error(reply) ||
                reply.starts_with(fmt::format("VALUE {} ", requests[i])),
            "no key gets another's value");
    memcache::sum_stats(std::vector{reply, reply}, true);
  }
}
