#include "ringmux/protocol/proxy_header.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>

namespace ringmux::protocol {
namespace {

constexpr std::string_view kV1Start = "PROXY ";
constexpr std::string_view kV2Start{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr std::size_t kV1Longest = 107;
constexpr std::size_t kV2Fixed = 16;

std::string source_text(int family, const void* address, unsigned port) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  inet_ntop(family, address, host.data(), host.size());
  return family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port)
                            : fmt::format("{}:{}", host.data(), port);
}

ProxyHeader parse_v1(std::string_view data) {
  const std::size_t end = data.substr(0, kV1Longest).find(kCrlf);
  if (end == std::string_view::npos) {
    return {data.size() < kV1Longest ? Framing::kIncomplete : Framing::kInvalid};
  }
  const auto words = split_at(data.substr(0, end), ' ');
  if (words[1] == "UNKNOWN") return {Framing::kComplete, end + 2};
  if (words.size() != 6 || (words[1] != "TCP4" && words[1] != "TCP6")) return {Framing::kInvalid};
  const int family = words[1] == "TCP4" ? AF_INET : AF_INET6;
  const auto port = to_number<std::uint16_t>(words[4]);
  in6_addr address{};
  if (!port || inet_pton(family, std::string(words[2]).c_str(), &address) != 1) {
    return {Framing::kInvalid};
  }
  return {Framing::kComplete, end + 2, source_text(family, &address, *port)};
}

ProxyHeader parse_v2(std::string_view data) {
  if (data.size() < kV2Fixed) return {};
  const auto byte = [data](std::size_t at) -> unsigned { return std::uint8_t(data[at]); };
  const auto word = [byte](std::size_t at) { return byte(at) << 8 | byte(at + 1); };
  const bool local = byte(12) == 0x20;
  if (!local && byte(12) != 0x21) return {Framing::kInvalid};
  const std::size_t size = kV2Fixed + word(14);
  if (data.size() < size) return {};

  const unsigned family = byte(13) >> 4;
  if (local || (family != 1 && family != 2)) return {Framing::kComplete, size};
  const std::size_t ports = kV2Fixed + (family == 1 ? 8 : 32);
  if (size < ports + 4) return {Framing::kInvalid};
  return {Framing::kComplete, size,
          source_text(family == 1 ? AF_INET : AF_INET6, &data[kV2Fixed], word(ports))};
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view data) {
  if (data.starts_with(kV1Start)) return parse_v1(data);
  if (data.starts_with(kV2Start)) return parse_v2(data);
  const bool may_start = kV1Start.starts_with(data) || kV2Start.starts_with(data);
  return {may_start ? Framing::kIncomplete : Framing::kInvalid};
}

}  // namespace ringmux::protocol
