#include "ringmux/protocol/resp/reply.h"

#include <algorithm>
#include <utility>

namespace ringmux::protocol::resp {
namespace {

constexpr std::int64_t kLargestLength = std::int64_t{1} << 32;
constexpr std::size_t kLongestReplyLine = 512 << 20;

bool is_valid_line(char type, std::string_view content) {
  switch (type) {
    case ':':
      // Redis gives some counts unsigned.
      return to_number(content) || to_number<std::uint64_t>(content);
    case '_':
      return content.empty();
    case '#':
      return content == "t" || content == "f";
    default:
      return true;
  }
}

Framing skip_line(std::string_view data, std::size_t& at, std::size_t searched) {
  const std::size_t end = data.find('\n', std::max(at, searched));
  if (end == std::string_view::npos) {
    return data.size() - at > kLongestReplyLine ? Framing::kInvalid : Framing::kIncomplete;
  }
  if (data[end - 1] != '\r' || !is_valid_line(data[at], data.substr(at + 1, end - at - 2))) {
    return Framing::kInvalid;
  }
  at = end + 1;
  return Framing::kComplete;
}

Framing skip_string(std::string_view data, std::size_t& at) {
  std::size_t end = at;
  std::int64_t length = 0;
  const Framing header = read_length(data, end, length);
  if (header != Framing::kComplete) return header;
  if (length < -1 || length > kLargestLength) return Framing::kInvalid;
  if (length >= 0) {
    end += length + 2;
    if (end > data.size()) return Framing::kIncomplete;
    if (data[end - 2] != '\r' || data[end - 1] != '\n') return Framing::kInvalid;
  }
  at = end;
  return Framing::kComplete;
}

Framing enter_aggregate(std::string_view data, std::size_t& at, std::int64_t& values_left) {
  const char type = data[at];
  std::int64_t length = 0;
  const Framing header = read_length(data, at, length);
  if (header != Framing::kComplete) return header;
  if (length < -1 || length > kLargestLength) return Framing::kInvalid;
  // Attributes come before the value that they describe.
  values_left += std::max<std::int64_t>(length, 0) * (type == '%' || type == '|' ? 2 : 1) +
                 (type == '|' ? 1 : 0);
  return Framing::kComplete;
}

}  // namespace

Framing ReplyFramer::frame(std::string_view data, std::uint32_t count, std::size_t& size) {
  std::size_t at = std::exchange(scanned_, 0);
  const std::size_t searched = std::exchange(searched_, 0);
  std::int64_t left = at == 0 ? count : values_left_;
  for (; left > 0 && at < data.size(); --left) {
    Framing framing = Framing::kInvalid;
    switch (data[at]) {
      case '$':
      case '=':
      case '!':
        framing = skip_string(data, at);
        break;
      case '*':
      case '%':
      case '~':
      case '>':
      case '|':
        framing = enter_aggregate(data, at, left);
        break;
      case '+':
      case '-':
      case ':':
      case '_':
      case '#':
      case ',':
      case '(':
        framing = skip_line(data, at, searched);
        if (framing == Framing::kIncomplete) searched_ = data.size();
        break;
      default:
        break;
    }
    if (framing == Framing::kInvalid) return framing;
    if (framing == Framing::kIncomplete) break;
  }
  if (left > 0) {
    scanned_ = at;
    values_left_ = left;
    return Framing::kIncomplete;
  }
  size = at;
  return Framing::kComplete;
}

std::string_view take_value(std::string_view& values) {
  std::size_t size = values.size();
  ReplyFramer().frame(values, 1, size);
  const std::string_view value(values.data(), size);
  values.remove_prefix(size);
  return value;
}

std::string_view body(std::string_view reply) {
  if (reply.find_first_of("*%~>") != 0) return {};
  return reply.substr(reply.find('\n') + 1);
}

std::vector<std::string_view> elements(std::string_view reply) {
  std::vector<std::string_view> values;
  for (std::string_view rest = body(reply); !rest.empty();) values.push_back(take_value(rest));
  return values;
}

std::string_view text(std::string_view reply) {
  if (reply.size() < 3 || is_null(reply)) return {};
  const bool sized = reply[0] == '$' || reply[0] == '=' || reply[0] == '!';
  const std::size_t format = reply[0] == '=' ? 4 : 0;
  const std::size_t start = sized ? reply.find('\n') + 1 + format : 1;
  reply.remove_suffix(2);
  return reply.substr(std::min(start, reply.size()));
}

std::string_view field(std::string_view reply, std::string_view name) {
  for (std::string_view rest = body(reply); !rest.empty();) {
    const bool found = text(take_value(rest)) == name;
    const std::string_view value = take_value(rest);
    if (found) return text(value);
  }
  return {};
}

std::string_view info_field(std::string_view info, std::string_view name) {
  for (std::size_t at = info.find(name); at != std::string_view::npos;
       at = info.find(name, at + 1)) {
    const std::string_view rest = info.substr(at + name.size());
    if ((at == 0 || info[at - 1] == '\n') && rest.starts_with(':')) {
      return rest.substr(1, rest.find('\r') - 1);
    }
  }
  return {};
}

}  // namespace ringmux::protocol::resp
