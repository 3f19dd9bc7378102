#include "ringmux/protocol/resp/encode.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ringmux/protocol/text.h"

namespace ringmux::protocol::resp {

void append_header(std::string& out, char type, std::int64_t number) {
  std::array<char, 24> line{type};
  char* end = std::to_chars(&line[1], &line[22], number).ptr;
  *end++ = '\r';
  *end++ = '\n';
  out.append(line.data(), end - line.data());
}

void append_bulk(std::string& out, std::string_view value) {
  append_header(out, '$', std::ssize(value));
  out += value;
  out += kCrlf;
}

std::string header(char type, std::int64_t number) {
  std::string out;
  append_header(out, type, number);
  return out;
}

std::string bulk(std::string_view value) {
  std::string out;
  append_bulk(out, value);
  return out;
}

std::string verbatim(std::string_view text, bool resp3) {
  return resp3 ? fmt::format("={}\r\ntxt:{}\r\n", text.size() + 4, text) : bulk(text);
}

std::string error(std::string_view message) {
  std::string line = fmt::format("-{}", message);
  std::ranges::replace_if(
      line, [](char c) { return c == '\r' || c == '\n'; }, ' ');
  return line.append(kCrlf);
}

std::string encode(std::span<const std::string_view> args) {
  std::string out = header('*', std::ssize(args));
  for (const std::string_view arg : args) append_bulk(out, arg);
  return out;
}

}  // namespace ringmux::protocol::resp
