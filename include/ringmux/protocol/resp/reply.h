// Frames a server's RESP2 and RESP3 replies, and looks inside those that must be merged.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ringmux/protocol/text.h"

namespace ringmux::protocol::resp {

// Reads the line at `at`, which is a type byte and a length, and moves `at` past it.
inline Framing read_length(std::string_view data, std::size_t& at, std::int64_t& length) {
  constexpr std::size_t kMostDigits = 18;
  const bool negative = at + 1 < data.size() && data[at + 1] == '-';
  const std::size_t first = at + (negative ? 2 : 1);
  std::size_t end = first;
  std::int64_t value = 0;
  for (; end < data.size() && data[end] >= '0' && data[end] <= '9'; ++end) {
    if (end - first == kMostDigits) return Framing::kInvalid;
    value = value * 10 + (data[end] - '0');
  }
  if (end + 2 > data.size()) return Framing::kIncomplete;
  const bool padded = data[first] == '0' && (negative || end - first > 1);
  if (end == first || padded || data[end] != '\r' || data[end + 1] != '\n') {
    return Framing::kInvalid;
  }
  at = end + 2;
  length = negative ? -value : value;
  return Framing::kComplete;
}

// It counts the values still to come rather than recursing, so nesting has no limit and no cost.
class ReplyFramer {
 public:
  // Finds the end of `count` replies. After kIncomplete, call it with the same bytes and more.
  Framing frame(std::string_view data, std::uint32_t count, std::size_t& size);

 private:
  std::size_t scanned_ = 0;
  std::size_t searched_ = 0;  // How far the line at `scanned_` is known not to end.
  std::int64_t values_left_ = 0;
};

// The functions below take replies that are already framed.

inline bool is_error(std::string_view reply) {
  return reply.starts_with('-') || reply.starts_with('!');
}
inline bool is_null(std::string_view reply) {
  return reply.starts_with('_') || reply.starts_with("$-") || reply.starts_with("*-");
}
// Removes the first value from `values`, and returns it.
std::string_view take_value(std::string_view& values);
// The elements of an aggregate, end to end. Empty for anything else.
std::string_view body(std::string_view reply);
std::vector<std::string_view> elements(std::string_view reply);
// The content of a string, error or number.
std::string_view text(std::string_view reply);
inline std::int64_t number(std::string_view reply) { return to_number(text(reply)).value_or(0); }
// The text that follows `name` in a reply of names and values.
std::string_view field(std::string_view reply, std::string_view name);
// The value of a "name:value" line of INFO's text.
std::string_view info_field(std::string_view info, std::string_view name);

}  // namespace ringmux::protocol::resp
