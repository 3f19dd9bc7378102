// What every fuzz target shares. A property that fails throws, and libFuzzer keeps the input.
#pragma once

#include <cstdint>

#include "../protocol/transcript.h"

namespace ringmux::protocol {

// Each target defines this. `choice` is the first byte of libFuzzer's input.
void fuzz(std::uint8_t choice, std::string_view input);

template <typename Read>
Transcript require_any_cut_alike(std::uint8_t choice, std::string_view input, Read read) {
  Transcript whole = read(input, {});
  require(read(input, every(choice % 32 + 1, input)) == whole, "where reads end changes nothing");
  return whole;
}

}  // namespace ringmux::protocol
