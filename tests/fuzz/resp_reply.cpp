#include "fuzz.h"

void ringmux::protocol::fuzz(std::uint8_t choice, std::string_view input) {
  require_any_cut_alike(choice, input, resp_replies);
}
