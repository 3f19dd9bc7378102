#include "ringmux/net/address.h"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <thread>

namespace ringmux::net {
namespace {

Resolution look_up(const config::Address& address, int flags) {
  Resolution resolution;
  if (address.is_unix()) {
    sockaddr_un path{.sun_family = AF_UNIX};
    if (address.path.size() >= sizeof(path.sun_path)) return {.error = "File name too long"};
    address.path.copy(path.sun_path, address.path.size());
    SocketAddress& result = resolution.addresses.emplace_back();
    std::memcpy(&result.storage, &path, result.size = sizeof(path));
    return resolution;
  }
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    return {.error = gai_strerror(error)};
  }
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& result = resolution.addresses.emplace_back();
    std::memcpy(&result.storage, entry->ai_addr, result.size = entry->ai_addrlen);
  }
  freeaddrinfo(found);
  return resolution;
}

}  // namespace

std::string SocketAddress::text() const {
  if (storage.ss_family == AF_UNIX) {
    return fmt::format("{}:0", reinterpret_cast<const sockaddr_un*>(&storage)->sun_path);
  }
  std::array<char, NI_MAXHOST> host{"?"};
  std::array<char, NI_MAXSERV> port{"0"};
  getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                       : fmt::format("{}:{}", host.data(), port.data());
}

bool SocketAddress::operator==(const SocketAddress& other) const {
  return size == other.size && std::memcmp(get(), other.get(), size) == 0;
}

Resolution resolve_now(const config::Address& address) { return look_up(address, 0); }

void resolve(Loop& loop, const config::Address& address, std::function<void(Resolution)> done) {
  Resolution numeric = look_up(address, AI_NUMERICHOST);
  if (numeric.error.empty() || address.is_unix()) return done(std::move(numeric));

  // Not libuv's pool, where two hung lookups would hold up every other name, and the exit too.
  std::thread([mailbox = loop.mailbox(), address, done = std::move(done)] {
    mailbox->post([done, resolution = resolve_now(address)] { done(resolution); });
  }).detach();
}

}  // namespace ringmux::net
