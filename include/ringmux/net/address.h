// Socket addresses, and how names become them.
#pragma once

#include <sys/socket.h>

#include <functional>
#include <string>
#include <vector>

#include "ringmux/config/config.h"
#include "ringmux/net/loop.h"

namespace ringmux::net {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  // As Redis prints it: "ip:port", "[v6]:port" or "path:0".
  [[nodiscard]] std::string text() const;
  bool operator==(const SocketAddress& other) const;
};

struct Resolution {
  std::vector<SocketAddress> addresses;
  std::string error;  // Set when there are none.
};

// Blocks. For start-up and reload only.
Resolution resolve_now(const config::Address& address);

// Calls `done` at once for a path or a numeric host, and otherwise later, on the loop.
void resolve(Loop& loop, const config::Address& address, std::function<void(Resolution)> done);

}  // namespace ringmux::net
