#include "ringmux/ring/hash.h"

#define XXH_INLINE_ALL
#include <libhashkit-1.0/hashkit.h>
#include <xxhash.h>
#include <zlib.h>

#include <array>
#include <string_view>
#include <utility>

namespace ringmux::ring {
namespace {

std::uint32_t xxh3_high_half(const char* key, std::size_t size) {
  return static_cast<std::uint32_t>(XXH3_64bits(key, size) >> 32);
}

std::uint32_t whole_crc32(const char* key, std::size_t size) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(key), size));
}

// twemproxy on x86-64 reads bytes as signed. libhashkit's versions of the next three follow the
// platform's char instead, and would place non-ASCII keys differently on ARM.
std::uint32_t sign_extended(char byte) {
  return static_cast<std::uint32_t>(static_cast<std::int8_t>(byte));
}

std::uint32_t one_at_a_time(const char* key, std::size_t size) {
  std::uint32_t hash = 0;
  for (const char byte : std::string_view(key, size)) {
    hash += sign_extended(byte);
    hash += hash << 10;
    hash ^= hash >> 6;
  }
  hash += hash << 3;
  hash ^= hash >> 11;
  return hash + (hash << 15);
}

struct Fnv {
  std::uint32_t basis;
  std::uint32_t prime;
};
constexpr Fnv kFnv32{0x811c9dc5, 0x01000193};
constexpr Fnv kLowHalfOfFnv64{0x84222325, 0x1b3};

template <Fnv kFnv>
std::uint32_t fnv1(const char* key, std::size_t size) {
  std::uint32_t hash = kFnv.basis;
  for (const char byte : std::string_view(key, size)) {
    hash = (hash * kFnv.prime) ^ sign_extended(byte);
  }
  return hash;
}

template <Fnv kFnv>
std::uint32_t fnv1a(const char* key, std::size_t size) {
  std::uint32_t hash = kFnv.basis;
  for (const char byte : std::string_view(key, size)) {
    hash = (hash ^ sign_extended(byte)) * kFnv.prime;
  }
  return hash;
}

constexpr auto kXmodemTable = [] {
  std::array<std::uint16_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    unsigned crc = byte << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
    table[byte] = static_cast<std::uint16_t>(crc);
  }
  return table;
}();

// The low half is CRC-16/XMODEM. twemproxy keeps the bits that are shifted out of it.
std::uint32_t unmasked_crc16(const char* key, std::size_t size) {
  std::uint32_t crc = 0;
  for (const char byte : std::string_view(key, size)) {
    crc = (crc << 8) ^ kXmodemTable[static_cast<std::uint8_t>((crc >> 8) ^ byte)];
  }
  return crc;
}

// Paul Hsieh's SuperFastHash, starting from 0. Debian builds libhashkit without it.
std::uint32_t super_fast_hash(const char* key, std::size_t size) {
  const auto byte = [&](int i) -> std::uint32_t { return static_cast<std::uint8_t>(key[i]); };
  const auto pair = [&](int i) { return byte(i) | byte(i + 1) << 8; };
  std::uint32_t hash = 0;
  for (; size >= 4; size -= 4, key += 4) {
    hash += pair(0);
    hash ^= (hash << 16) ^ (pair(2) << 11);
    hash += hash >> 11;
  }
  if (size == 3) {
    hash += pair(0);
    hash ^= hash << 16;
    hash ^= sign_extended(key[2]) << 18;
    hash += hash >> 11;
  } else if (size == 2) {
    hash += pair(0);
    hash ^= hash << 11;
    hash += hash >> 17;
  } else if (size == 1) {
    hash += byte(0);
    hash ^= hash << 10;
    hash += hash >> 1;
  }
  for (const auto& [left, right] : {std::pair{3, 5}, {4, 17}, {25, 6}}) {
    hash ^= hash << left;
    hash += hash >> right;
  }
  return hash;
}

}  // namespace

HashFunction hash_function(config::Hash hash) {
  using enum config::Hash;
  switch (hash) {
    case kXxh3:
      break;
    case kOneAtATime:
      return one_at_a_time;
    case kMd5:
      return libhashkit_md5;
    case kCrc16:
      return unmasked_crc16;
    case kCrc32:
      return libhashkit_crc32;
    case kCrc32a:
      return whole_crc32;
    case kFnv1_64:
      return fnv1<kLowHalfOfFnv64>;
    case kFnv1a_64:
      return fnv1a<kLowHalfOfFnv64>;
    case kFnv1_32:
      return fnv1<kFnv32>;
    case kFnv1a_32:
      return fnv1a<kFnv32>;
    case kHsieh:
      return super_fast_hash;
    case kMurmur:
      return libhashkit_murmur;
    case kJenkins:
      return libhashkit_jenkins;
  }
  return xxh3_high_half;
}

std::uint64_t hash_range(config::Hash hash) {
  return std::uint64_t{1} << (hash == config::Hash::kCrc32 ? 15 : 32);
}

}  // namespace ringmux::ring
