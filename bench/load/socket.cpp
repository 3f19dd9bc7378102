#include "socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <stdexcept>
#include <system_error>

namespace ringmux::bench {
namespace {

// The certificate is not verified: the other side is a throwaway process on loopback.
SSL_CTX* tls_context() {
  static const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context{
      SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  return context.get();
}

template <typename Value>
void set_option(int fd, int level, int name, const Value& value) {
  checked(setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

}  // namespace

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

Descriptor::~Descriptor() { close(fd_); }

Socket::Socket(const Options& options) : fd_(checked(socket(AF_INET, SOCK_STREAM, 0), "socket")) {
  const timeval patience{.tv_sec = kPatience.count()};
  set_option(fd(), SOL_SOCKET, SO_RCVTIMEO, patience);
  set_option(fd(), SOL_SOCKET, SO_SNDTIMEO, patience);
  set_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  const sockaddr_in address{AF_INET, htons(options.port), {htonl(INADDR_LOOPBACK)}};
  checked(connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  if (!options.tls) return;
  tls_.reset(SSL_new(tls_context()));
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_read_ahead(tls_.get(), 1);
  SSL_set_fd(tls_.get(), fd());
  if (SSL_connect(tls_.get()) != 1) throw std::runtime_error("the TLS handshake failed");
}

std::string Socket::converse(const Greeting& greeting) {
  write(greeting.request);
  std::string reply;
  while (!reply.ends_with(greeting.ending)) {
    std::array<char, 4096> buffer{};
    const std::size_t count = read_some(buffer);
    if (count == 0) throw std::runtime_error("set-up stalled after the reply: " + reply);
    reply.append(buffer.data(), count);
  }
  return reply;
}

void Socket::stop_blocking() { checked(fcntl(fd(), F_SETFL, O_NONBLOCK), "fcntl"); }

// A short result from the kernel means that it has no more. From OpenSSL it is just one record.
std::size_t Socket::read(std::span<char> buffer) {
  std::size_t total = 0;
  while (const std::size_t count = read_some(buffer.subspan(total))) {
    total += count;
    if (!tls_ || total == buffer.size()) break;
  }
  return total;
}

std::size_t Socket::write(std::string_view bytes) {
  std::size_t total = 0;
  while (total < bytes.size()) {
    const std::size_t count = write_some(bytes.substr(total));
    if (count == 0) break;
    total += count;
  }
  return total;
}

std::size_t Socket::read_some(std::span<char> buffer) {
  return bytes_moved(tls_ ? SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size()))
                          : recv(fd(), buffer.data(), buffer.size(), 0));
}

std::size_t Socket::write_some(std::string_view bytes) {
  return bytes_moved(tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                          : send(fd(), bytes.data(), bytes.size(), 0));
}

std::size_t Socket::bytes_moved(ssize_t result) const {
  if (result > 0) return static_cast<std::size_t>(result);
  const bool would_block = tls_ ? !SSL_want_nothing(tls_.get()) : errno == EAGAIN;
  if (result < 0 && would_block) return 0;
  throw std::runtime_error("the other side closed the connection");
}

}  // namespace ringmux::bench
