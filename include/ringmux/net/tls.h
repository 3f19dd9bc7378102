// TLS as a filter between plain bytes and the bytes of a socket.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ringmux/config/config.h"
#include "ringmux/net/buffer.h"

struct ssl_ctx_st;
struct ssl_st;

namespace ringmux::net {

class TlsContext {
 public:
  enum class Side { kAccepting, kConnecting };

  // Reads the files. Throws, naming the one that is wrong.
  TlsContext(const config::Tls& files, Side side);

 private:
  friend class Tls;
  std::shared_ptr<ssl_ctx_st> context_;
  Side side_;
};

class Tls {
 public:
  enum class State { kOpen, kEnded, kFailed };

  // When connecting, the peer's certificate must name `host`.
  Tls(const TlsContext& context, const std::string& host);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  ~Tls();

  State decrypt(std::string_view sealed, Buffer& plain);
  // Moves some of `plain` to sealed(), once the handshake is over.
  void encrypt(ByteQueue& plain);
  void say_goodbye();

  ByteQueue& sealed() { return sealed_; }
  [[nodiscard]] bool established() const;
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  friend struct TlsTransport;

  ssl_st* ssl_;
  std::string_view incoming_;
  ByteQueue sealed_;
  std::string error_;
};

}  // namespace ringmux::net
