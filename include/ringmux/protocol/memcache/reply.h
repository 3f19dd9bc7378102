// Frames and reads a memcached server's text replies.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ringmux/protocol/expect.h"
#include "ringmux/protocol/text.h"

namespace ringmux::protocol::memcache {

inline constexpr std::string_view kEnd = "END\r\n";

inline bool is_error(std::string_view reply) {
  return reply.starts_with("SERVER_ERROR") || reply.starts_with("CLIENT_ERROR") ||
         reply.starts_with("ERROR");
}

// Whether a reply of the given kind says that the key is absent.
bool is_miss(Expect expect, std::string_view reply);

// One line, with the data that follows it if it is a VALUE or VA line.
struct Block {
  Framing framing = Framing::kIncomplete;
  std::string_view bytes;
  std::string_view key;  // Of a VALUE line.
};
Block frame_block(std::string_view data);

// Whether `block` can be the reply to a request that expects one block.
bool answers(Expect expect, std::string_view block);

using Stats = std::vector<std::pair<std::string, std::string>>;

// Adds up the counters in several replies to `stats`. Other values are the first server's.
Stats sum_stats(std::span<const std::string> replies, bool add_numbers);

}  // namespace ringmux::protocol::memcache
