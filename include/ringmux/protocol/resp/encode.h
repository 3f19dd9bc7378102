// Writes RESP.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace ringmux::protocol::resp {

inline constexpr std::string_view kOk = "+OK\r\n";

constexpr std::string_view null(bool resp3) { return resp3 ? "_\r\n" : "$-1\r\n"; }
constexpr std::string_view null_array(bool resp3) { return resp3 ? "_\r\n" : "*-1\r\n"; }

void append_header(std::string& out, char type, std::int64_t number);
void append_bulk(std::string& out, std::string_view value);

std::string header(char type, std::int64_t number);
inline std::string integer(std::int64_t number) { return header(':', number); }
inline std::string map_header(std::int64_t pairs, bool resp3) {
  return resp3 ? header('%', pairs) : header('*', 2 * pairs);
}
std::string bulk(std::string_view value);
// Text for people, as INFO and CLIENT LIST give it.
std::string verbatim(std::string_view text, bool resp3);
// `message` starts with its code, and may hold any bytes.
std::string error(std::string_view message);

// A request, or any other array of strings.
std::string encode(std::span<const std::string_view> args);
inline std::string encode(std::initializer_list<std::string_view> args) {
  return encode(std::span(args.begin(), args.end()));
}

}  // namespace ringmux::protocol::resp
