#include "ringmux/net/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

namespace ringmux::net {

Socket::~Socket() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Socket::set(int level, int option, int value) const {
  setsockopt(descriptor_, level, option, &value, sizeof(value));
}

void Socket::tune_tcp(bool keepalive) const {
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, keepalive ? 1 : 0);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

Quota& client_descriptors() {
  static Quota quota;
  return quota;
}

}  // namespace ringmux::net
