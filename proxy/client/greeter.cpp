#include "ringmux/client/greeter.h"

#include "ringmux/client/lobby.h"
#include "ringmux/log/log.h"
#include "ringmux/protocol/proxy_header.h"

namespace ringmux::client {
namespace {

constexpr std::chrono::seconds kGreetingTime(5);

std::optional<config::Protocol> sniff(std::string_view data) {
  constexpr std::size_t kMostBlanks = 1024;
  const std::size_t at = data.find_first_not_of(" \r\n");
  if (at == std::string_view::npos && data.size() < kMostBlanks) return std::nullopt;
  const bool resp =
      at != std::string_view::npos && (data[at] == '*' || (data[at] >= 'A' && data[at] <= 'Z'));
  return resp ? config::Protocol::kRedis : config::Protocol::kMemcached;
}

}  // namespace

Greeter::Greeter(Lobby& lobby, std::string door, Arrival arrival)
    : lobby_(lobby), door_(std::move(door)), arrival_(std::move(arrival)) {}

void Greeter::start(net::Socket socket) {
  const Lobby::Door door = lobby_.door(door_);
  if (door.empty()) return leave();
  const config::Pool& pool = door[0]->pool().config();
  arrival_.stream = std::make_unique<net::Stream>(lobby_.loop(), static_cast<Handler&>(*this));
  arrival_.stream->adopt(std::move(socket), !pool.listen.is_unix());
  if (pool.proxy_protocol) stage_ = Stage::kProxyHeader;
  if (pool.proxy_protocol || pool.tls) {
    deadline_ =
        std::make_unique<net::Timer>(lobby_.loop(), [this] { turn_away("it took too long"); });
    deadline_->start(kGreetingTime);
  }
  after_flush();
}

std::size_t Greeter::on_data(std::string_view data) {
  arrival_.stream->schedule();
  if (stage_ == Stage::kHandshake || stage_ == Stage::kProtocol) protocol_ = sniff(data);
  if (stage_ != Stage::kProxyHeader) return 0;
  const protocol::ProxyHeader header = protocol::parse_proxy_header(data);
  if (header.framing == protocol::Framing::kInvalid) turn_away("it sent no valid PROXY header");
  if (header.framing == protocol::Framing::kComplete) {
    arrival_.peer = header.source;
    stage_ = Stage::kStartTls;
  }
  return header.size;
}

void Greeter::after_flush() {
  if (stage_ == Stage::kOver || stage_ == Stage::kProxyHeader) return;
  const Lobby::Door door = lobby_.door(door_);
  if (door.empty()) return leave();
  net::Stream& stream = *arrival_.stream;
  if (stage_ == Stage::kStartTls) {
    stage_ = Stage::kHandshake;
    const auto& tls = door[0]->pool().topology().settings->client_tls;
    tls ? stream.start_tls(*tls) : stream.replay();
  }
  if (stage_ == Stage::kOver || !stream.is_established()) return;
  stage_ = Stage::kProtocol;
  deadline_.reset();
  for (Roster* roster : door) {
    if (door.size() > 1 && roster->pool().config().protocol != protocol_) continue;
    roster->admit(std::move(arrival_));
    return leave();
  }
}

// The first request may have come in this same turn.
void Greeter::on_eof() {
  after_flush();
  leave();
}

void Greeter::on_error(const std::string& cause) {
  if (cause.starts_with("TLS")) return turn_away(cause);
  leave();
}

void Greeter::turn_away(std::string_view why) {
  log::warning("{}: closing client {}: {}", door_,
               arrival_.peer.empty() ? arrival_.stream->peer() : arrival_.peer, why);
  leave();
}

void Greeter::leave() {
  if (std::exchange(stage_, Stage::kOver) == Stage::kOver) return;
  if (arrival_.stream) arrival_.stream->close();
  lobby_.dismiss(*this);
}

}  // namespace ringmux::client
