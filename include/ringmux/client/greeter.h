// A new connection, until its PROXY header, TLS handshake and protocol are known.
#pragma once

#include <memory>
#include <string>

#include "ringmux/client/client.h"

namespace ringmux::client {

class Lobby;

class Greeter final : net::Stream::Handler {
 public:
  // `door` is the address of the listener that accepted it.
  Greeter(Lobby& lobby, std::string door, Arrival arrival);

  void start(net::Socket socket);

 private:
  enum class Stage : std::uint8_t { kProxyHeader, kStartTls, kHandshake, kProtocol, kOver };

  std::size_t on_data(std::string_view data) override;
  void on_eof() override;
  void on_error(const std::string& cause) override;
  void after_flush() override;
  void turn_away(std::string_view why);
  void leave();

  Lobby& lobby_;
  std::string door_;
  Arrival arrival_;
  Stage stage_ = Stage::kStartTls;
  std::optional<config::Protocol> protocol_;
  std::unique_ptr<net::Timer> deadline_;
};

}  // namespace ringmux::client
