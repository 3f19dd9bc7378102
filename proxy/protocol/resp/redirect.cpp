#include "ringmux/protocol/resp/redirect.h"

#include "ringmux/protocol/resp/reply.h"

namespace ringmux::protocol::resp {

Redirect find_redirect(std::string_view replies, std::uint32_t count) {
  for (; count > 0; --count) {
    const std::string_view reply = count == 1 ? replies : take_value(replies);
    if (!is_error(reply)) continue;
    if (reply.starts_with("-TRYAGAIN")) return {Redirect::kTryAgain};
    const auto words = split_at(text(reply), ' ');
    if (words.size() != 3 || (words[0] != "MOVED" && words[0] != "ASK")) continue;
    const std::size_t colon = words[2].rfind(':');
    return {words[0] == "ASK" ? Redirect::kAsk : Redirect::kMoved, words[2].substr(0, colon),
            to_number<std::uint16_t>(words[2].substr(colon + 1)).value_or(0)};
  }
  return {};
}

}  // namespace ringmux::protocol::resp
