#include "fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) ringmux::protocol::fuzz(*data, {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
