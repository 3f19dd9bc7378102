// The functions that reduce a key to 32 bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ringmux/config/config.h"

namespace ringmux::ring {

using HashFunction = std::uint32_t (*)(const char* key, std::size_t size);

HashFunction hash_function(config::Hash hash);

// One more than the largest value that the function gives.
std::uint64_t hash_range(config::Hash hash);

}  // namespace ringmux::ring
