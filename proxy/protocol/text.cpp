#include "ringmux/protocol/text.h"

#include <absl/strings/str_split.h>

#include <algorithm>

namespace ringmux::protocol {

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(text.data(), text.size()), separator)) {
    parts.emplace_back(part.data(), part.size());
  }
  return parts;
}

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return line;
}

bool is_older(std::string_view version, std::string_view other) {
  const auto number = [](std::string_view part) { return to_number(part).value_or(0); };
  return std::ranges::lexicographical_compare(split_at(version, '.'), split_at(other, '.'), {},
                                              number, number);
}

}  // namespace ringmux::protocol
