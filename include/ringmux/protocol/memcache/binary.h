// memcached's binary dialect.
#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "ringmux/protocol/memcache/request.h"

namespace ringmux::protocol::memcache {

inline constexpr std::uint8_t kRequestMagic = 0x80;
inline constexpr std::uint8_t kReplyMagic = 0x81;

enum class Status : std::uint16_t {
  kSuccess = 0x00,
  kNotFound = 0x01,
  kTooLarge = 0x03,
  kInvalidArguments = 0x04,
  kAuthError = 0x20,
  kUnknownCommand = 0x81,
  kNotSupported = 0x83,
  kTemporaryFailure = 0x86,
};

// As on the wire, so its sizes and status are big-endian.
struct Header {
  std::uint8_t magic;
  std::uint8_t opcode;
  std::uint16_t raw_key_size;
  std::uint8_t extras_size;
  std::uint8_t data_type;
  std::uint16_t raw_status;
  std::uint32_t raw_body_size;
  std::uint32_t opaque;
  std::uint64_t cas;

  static Header read(std::string_view packet) {
    Header header;
    std::memcpy(&header, packet.data(), sizeof(header));
    return header;
  }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(this), sizeof(*this)};
  }
  [[nodiscard]] std::size_t key_size() const { return be16toh(raw_key_size); }
  [[nodiscard]] std::size_t body_size() const { return be32toh(raw_body_size); }
  [[nodiscard]] Status status() const { return Status{be16toh(raw_status)}; }
};
static_assert(sizeof(Header) == 24);

// The packet for a server carries `tag` as its opaque value, so that its reply can be recognised.
Framing frame_binary(std::string_view data, const Limits& limits, std::uint32_t tag,
                     Request& request);

std::string binary_reply(std::uint8_t opcode, std::uint32_t opaque, Status status,
                         std::string_view value = {}, std::string_view key = {});
// The reply that memcached gives for a request's fault.
std::string binary_fault(const Request& request);

}  // namespace ringmux::protocol::memcache
