// Frames a client's RESP requests in place, accepting what Redis accepts.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/protocol/text.h"

namespace ringmux::protocol::resp {

using Args = std::span<const std::string_view>;

struct Limits {
  std::size_t longest_value = 512 << 20;
  bool logged_in = true;      // Until then, Redis's own tight limits apply.
  bool joins_quoted = false;  // After login, inline 'a'b is one word, as in Valkey 9.
};

// One request. Its views last until the input or this object is next used.
struct Request {
  std::vector<std::string_view> args;  // Empty for a blank line, which gets no reply.
  std::string_view bytes;              // The request as a server must get it. `args` lie in it.
  std::size_t size = 0;                // Of the input that it used.
  std::string error;                   // After kInvalid, in Redis's words.
  std::string storage;                 // Backs `bytes` when the input cannot be passed on as it is.
};

class RequestFramer {
 public:
  // After kIncomplete, call it again with the same bytes and more. It does not scan them twice.
  Framing frame(std::string_view data, const Limits& limits, Request& request);

 private:
  Framing frame_array(std::string_view data, const Limits& limits, Request& request);
  Framing frame_inline(std::string_view data, const Limits& limits, Request& request);
  Framing respell(Args args, std::size_t size, Request& request);

  std::uint32_t scanned_ = 0;
  std::uint32_t args_left_ = 0;
};

// An integer by Redis's rules: no plus sign and no leading zero.
std::optional<std::int64_t> to_integer(std::string_view text);

}  // namespace ringmux::protocol::resp
