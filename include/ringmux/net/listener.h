// A bound socket, and the accepting of its clients.
#pragma once

#include <functional>
#include <string>

#include "ringmux/config/config.h"
#include "ringmux/net/loop.h"
#include "ringmux/net/socket.h"

struct uv_poll_s;

namespace ringmux::net {

// Holds a pool's address, so that nobody else can, and removes a Unix socket's file at the end.
class Port {
 public:
  // Throws, naming the pool, the address and the cause.
  explicit Port(const config::Pool& pool);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  // Applies the pool's backlog, mode, reuseport and keepalive, which accepted sockets inherit.
  void configure(const config::Pool& pool) const;
  [[nodiscard]] const Socket& socket() const { return socket_; }

 private:
  Socket socket_;
  std::string path_;
};

class Listener {
 public:
  Listener(Loop& loop, std::shared_ptr<const Port> port, std::function<void(Socket)> on_client);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Accepts the clients that already wait, which closing the port would reset.
  ~Listener();

 private:
  void watch();
  bool accept_one();

  std::shared_ptr<const Port> port_;
  std::function<void(Socket)> on_client_;
  uv_poll_s* poll_;
  Timer retry_;
};

}  // namespace ringmux::net
