// Small pieces of parsing that every protocol needs.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringmux::protocol {

enum class Framing : std::uint8_t { kComplete, kIncomplete, kInvalid };

inline constexpr std::string_view kCrlf = "\r\n";

// The whole of `text` as a decimal number.
template <typename Number = std::int64_t>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; }

// Whether `text` is `lower` in any case.
constexpr bool is_word(std::string_view text, std::string_view lower) {
  if (text.size() != lower.size()) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (to_lower(text[i]) != lower[i]) return false;
  }
  return true;
}

std::vector<std::string_view> split_at(std::string_view text, char separator);

// `text` with control bytes turned to spaces, so that it cannot break out of a one-line reply.
std::string one_line(std::string_view text);

// Orders dotted versions by their numbers.
bool is_older(std::string_view version, std::string_view other);

}  // namespace ringmux::protocol
