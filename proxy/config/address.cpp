#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/un.h>

#include <algorithm>

#include "ringmux/config/load.h"
#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

constexpr std::size_t kMaxSocketPath = sizeof(sockaddr_un::sun_path) - 1;
constexpr std::size_t kMaxHostName = 255;

bool is_host_name(std::string_view host) {
  return !host.empty() && host.size() <= kMaxHostName && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

bool is_ipv6(std::string_view host) {
  const std::size_t zone = host.find('%');
  in6_addr parsed{};
  return inet_pton(AF_INET6, std::string(host.substr(0, zone)).c_str(), &parsed) == 1 &&
         (zone == std::string_view::npos || is_host_name(host.substr(zone + 1)));
}

}  // namespace

std::string Address::text() const {
  if (is_unix() || host.empty()) return path;
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

bool is_socket_path(std::string_view text) { return text.find('/') < text.find(':'); }

Address parse_address(std::string_view text) {
  if (std::ranges::any_of(text, absl::ascii_iscntrl)) throw Error("has a control character");
  if (is_socket_path(text)) {
    if (text.size() > kMaxSocketPath) {
      throw Error(fmt::format("a socket's full path can be at most {} bytes", kMaxSocketPath));
    }
    return {.path = std::string(text)};
  }
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (colon == std::string_view::npos || !(is_host_name(host) || is_ipv6(host))) {
    throw Error("expected host:port, \"[IPv6]:port\" or a socket's path, such as ./a.sock");
  }
  const auto port = parse_decimal(text.substr(colon + 1));
  if (!port || *port == 0 || *port > UINT16_MAX) {
    throw Error("expected a port, from 1 to 65535, after the host");
  }
  return {.host = std::string(host), .port = static_cast<std::uint16_t>(*port)};
}

Address read_address(const Field& field, std::string_view text) {
  try {
    return parse_address(is_socket_path(text) ? field.resolve(text) : std::string(text));
  } catch (const Error& error) {
    field.fail(error.what());
  }
}

std::vector<Address> read_server_addresses(const Field& field) {
  std::vector<Address> addresses;
  for (const Field& item : field.items()) {
    addresses.push_back(read_address(item, item.text()));
  }
  return addresses;
}

}  // namespace ringmux::config
