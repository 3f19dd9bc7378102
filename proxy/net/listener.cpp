#include "ringmux/net/listener.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "ringmux/log/log.h"
#include "ringmux/net/address.h"
#include "ringmux/net/handle.h"

namespace ringmux::net {
namespace {

[[noreturn]] void cannot_listen(const config::Pool& pool, const std::string& cause) {
  throw std::runtime_error(
      fmt::format("pool {}: cannot listen on {}: {}", pool.name, pool.listen.text(), cause));
}

void check_call(int result, const config::Pool& pool) {
  if (result < 0) cannot_listen(pool, std::generic_category().message(errno));
}

// A socket file that nobody answers on was left by a process that was killed.
bool is_abandoned(const std::string& path, const SocketAddress& address) {
  std::error_code ignored;
  const Socket probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return std::filesystem::is_socket(path, ignored) &&
         connect(probe.get(), address.get(), address.size) < 0 && errno == ECONNREFUSED;
}

}  // namespace

Port::Port(const config::Pool& pool) {
  const Resolution resolution = resolve_now(pool.listen);
  if (resolution.addresses.empty()) cannot_listen(pool, resolution.error);
  const SocketAddress& address = resolution.addresses.front();
  socket_ =
      Socket(::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  check_call(socket_.get(), pool);
  if (!pool.listen.is_unix()) {
    socket_.set(SOL_SOCKET, SO_REUSEADDR, 1);
    if (pool.reuseport) socket_.set(SOL_SOCKET, SO_REUSEPORT, 1);
  } else if (is_abandoned(pool.listen.path, address)) {
    unlink(pool.listen.path.c_str());
  }
  check_call(bind(socket_.get(), address.get(), address.size), pool);
  path_ = pool.listen.path;
}

Port::~Port() {
  if (!path_.empty()) unlink(path_.c_str());
}

void Port::configure(const config::Pool& pool) const {
  if (path_.empty()) {
    socket_.tune_tcp(pool.tcpkeepalive);
    if (pool.reuseport) socket_.set(SOL_SOCKET, SO_REUSEPORT, 1);
  } else if (pool.socket_mode) {
    check_call(chmod(path_.c_str(), *pool.socket_mode), pool);
  }
  check_call(listen(socket_.get(), pool.backlog), pool);
}

Listener::Listener(Loop& loop, std::shared_ptr<const Port> port,
                   std::function<void(Socket)> on_client)
    : port_(std::move(port)),
      on_client_(std::move(on_client)),
      poll_(new uv_poll_t),
      retry_(loop, [this] { watch(); }) {
  uv_poll_init(loop.handle(), poll_, port_->socket().get());
  poll_->data = this;
  watch();
}

Listener::~Listener() {
  for (int i = 0; i < SOMAXCONN && accept_one(); ++i) {
  }
  close_and_delete(poll_);
}

void Listener::watch() {
  uv_poll_start(poll_, UV_READABLE, [](uv_poll_t* poll, int, int) {
    // A bounded batch, so that a storm of connections leaves time for requests.
    for (int i = 0; i < 64 && static_cast<Listener*>(poll->data)->accept_one(); ++i) {
    }
  });
}

bool Listener::accept_one() {
  Socket client(accept4(port_->socket().get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (client.get() >= 0) {
    on_client_(std::move(client));
    return true;
  }
  if (errno != EAGAIN && errno != ECONNABORTED) {
    log::warning("cannot accept a client: {}", std::generic_category().message(errno));
    uv_poll_stop(poll_);
    retry_.start(std::chrono::milliseconds(100));
  }
  return false;
}

}  // namespace ringmux::net
