#include "ringmux/protocol/resp/request.h"

#include <fmt/core.h>

#include <cctype>
#include <climits>
#include <utility>

#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::protocol::resp {
namespace {

constexpr std::size_t kLongestInline = 64 << 10;
constexpr std::size_t kLargestRequest = 1 << 30;
constexpr std::int64_t kArgsBeforeLogin = 10;
constexpr std::int64_t kValueBeforeLogin = 16384;

Framing refuse(Request& request, std::string_view why) {
  request.error = fmt::format("ERR Protocol error: {}", why);
  return Framing::kInvalid;
}

// Takes one backslash escape, or one plain byte, from inside double quotes.
char take_quoted(std::string_view& rest) {
  unsigned value = 0;
  if (rest.size() >= 4 && rest.starts_with("\\x") &&
      std::from_chars(&rest[2], rest.data() + 4, value, 16).ptr == rest.data() + 4) {
    rest.remove_prefix(4);
    return static_cast<char>(value);
  }
  const bool escaped = rest.size() >= 2 && rest[0] == '\\';
  const char c = rest[escaped ? 1 : 0];
  rest.remove_prefix(escaped ? 2 : 1);
  const std::size_t known = escaped ? std::string_view("nrtba").find(c) : std::string_view::npos;
  return known == std::string_view::npos ? c : "\n\r\t\b\a"[known];
}

// Moves the quoted text that starts `rest` to the end of `word`. False if its quote stays open.
bool take_quotation(std::string_view& rest, std::string& word) {
  const char quote = rest[0];
  rest.remove_prefix(1);
  while (!rest.empty() && rest[0] != quote) {
    if (quote == '"') {
      word += take_quoted(rest);
    } else {
      if (rest.starts_with("\\'")) rest.remove_prefix(1);
      word += rest[0];
      rest.remove_prefix(1);
    }
  }
  if (rest.empty()) return false;
  rest.remove_prefix(1);
  return true;
}

// Splits a line as redis-cli would. Returns nothing if its quotes do not balance.
std::optional<std::vector<std::string>> split_inline(std::string_view rest, bool joins_quoted) {
  const auto at_word = [&rest] {
    return !rest.empty() && std::isspace(static_cast<unsigned char>(rest[0])) == 0;
  };
  std::vector<std::string> words;
  while (true) {
    while (!rest.empty() && !at_word()) rest.remove_prefix(1);
    if (rest.empty()) return words;
    std::string& word = words.emplace_back();
    while (at_word()) {
      const std::string_view plain = rest.substr(0, rest.find_first_of(" \t\r\n\"'"));
      word += plain;
      rest.remove_prefix(plain.size());
      if (!at_word()) break;
      if (!take_quotation(rest, word) || (at_word() && !joins_quoted)) return std::nullopt;
    }
  }
}

}  // namespace

std::optional<std::int64_t> to_integer(std::string_view text) {
  if (text.size() > 1 && (text[0] == '0' || text.starts_with("-0"))) return std::nullopt;
  return to_number(text);
}

Framing RequestFramer::frame(std::string_view data, const Limits& limits, Request& request) {
  request.args.clear();
  if (data.empty()) return Framing::kIncomplete;
  if (data[0] != '*') return frame_inline(data, limits, request);
  if (scanned_ != 0) {
    // The input has moved since, so a request that came in parts is walked once more when whole.
    const Framing rest = frame_array(data, limits, request);
    if (rest != Framing::kComplete) return rest;
    request.args.clear();
  }
  return frame_array(data, limits, request);
}

Framing RequestFramer::frame_array(std::string_view data, const Limits& limits, Request& request) {
  std::size_t at = std::exchange(scanned_, 0);
  std::int64_t left = args_left_;
  if (at == 0) {
    const Framing header = read_length(data, at, left);
    if (header == Framing::kIncomplete) return header;
    if (header == Framing::kInvalid || left > INT_MAX) {
      return refuse(request, "invalid multibulk length");
    }
    if (!limits.logged_in && left > kArgsBeforeLogin) {
      return refuse(request, "unauthenticated multibulk length");
    }
  }

  bool canonical = true;
  for (; left > 0 && at < data.size(); --left) {
    if (data[at] != '$') return refuse(request, fmt::format("expected '$', got '{}'", data[at]));
    std::size_t value = at;
    std::int64_t size = 0;
    const Framing header = read_length(data, value, size);
    if (header == Framing::kIncomplete) break;
    if (header == Framing::kInvalid || static_cast<std::size_t>(size) > limits.longest_value) {
      return refuse(request, "invalid bulk length");
    }
    if (!limits.logged_in && size > kValueBeforeLogin) {
      return refuse(request, "unauthenticated bulk length");
    }
    const std::size_t end = value + size + 2;
    if (end > kLargestRequest) return refuse(request, "request is larger than 1 GB");
    if (end > data.size()) break;
    // Redis skips these two bytes unread, but Valkey closes the link unless they are CRLF.
    canonical = canonical && data[end - 2] == '\r' && data[end - 1] == '\n';
    request.args.emplace_back(data.data() + value, size);
    at = end;
  }
  if (left > 0) {
    scanned_ = at;
    args_left_ = left;
    return Framing::kIncomplete;
  }
  if (!canonical) return respell(request.args, at, request);
  request.size = at;
  request.bytes = {data.data(), at};
  return Framing::kComplete;
}

Framing RequestFramer::respell(Args args, std::size_t size, Request& request) {
  request.storage = encode(args);
  request.args.clear();
  const Framing framing = frame_array(request.storage, {}, request);
  request.size = size;
  return framing;
}

Framing RequestFramer::frame_inline(std::string_view data, const Limits& limits, Request& request) {
  const std::size_t end = data.substr(0, kLongestInline + 2).find('\n', std::exchange(scanned_, 0));
  if (end == std::string_view::npos) {
    if (data.size() > kLongestInline) return refuse(request, "too big inline request");
    scanned_ = data.size();
    return Framing::kIncomplete;
  }
  const auto words = split_inline(data.substr(0, end), limits.logged_in && limits.joins_quoted);
  if (!words) return refuse(request, "unbalanced quotes in request");
  return respell(std::vector<std::string_view>(words->begin(), words->end()), end + 1, request);
}

}  // namespace ringmux::protocol::resp
