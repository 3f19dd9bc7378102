#include "ringmux/routing/redirected.h"

#include "ringmux/protocol/resp/redirect.h"

namespace ringmux::routing {
namespace {

using protocol::resp::Redirect;

class Redirected final : public backend::Receiver {
 public:
  Redirected(Pool& pool, Place slot, const backend::Call& call, Sender& sender)
      : pool_(pool),
        sender_(sender),
        lane_(sender.lane),
        turn_(sender.turn),
        slot_(slot),
        call_(call) {}

 private:
  static constexpr unsigned kHopsWithoutPause = 3;

  void on_reply(std::uint32_t, std::string_view reply) override {
    const Redirect redirect = protocol::resp::find_redirect(reply, call_.original().tag);
    if (!redirect) {
      call_.answer(reply);
      delete this;
      return;
    }
    pool_.note_redirect();
    kind_ = redirect.kind;
    host_ = redirect.host;
    port_ = redirect.port;
    sender_.when_first(turn_, [this] { retry(); });
  }

  void on_failure(std::uint32_t, const backend::Failure& failure) override {
    call_.fail(failure);
    delete this;
  }

  void retry() {
    const net::Micros now = pool_.loop().now();
    if (hops_++ == 0) deadline_ = now + redirect_patience(pool_.config());
    if (now > deadline_) {
      return on_failure(0, {backend::Failure::kTimeout, "cluster", std::string(kSlotStillMoving)});
    }
    if (hops_ <= kHopsWithoutPause && pool_.primary_at(host_, port_) != nullptr) return send();
    if (!pause_) pause_ = std::make_unique<net::Timer>(pool_.loop(), [this] { send(); });
    pause_->start(std::chrono::milliseconds(5));
  }

  void send() {
    if (!pool_.is_cluster()) return on_failure(0, {backend::Failure::kLost, "cluster", "removed"});
    const backend::Lane lane = lane_;
    backend::Server* server = pool_.primary_at(host_, port_);
    if (server == nullptr) {
      server = pool_.primary(slot_).get();
    } else if (kind_ == Redirect::kAsk) {
      server->send(lane, {.receiver = backend::nobody(), .head = "*1\r\n$6\r\nASKING\r\n"});
    }
    server->send(lane, call_.to(this));
  }

  Pool& pool_;
  Sender& sender_;
  backend::Lane lane_;
  std::uint32_t turn_;
  Place slot_;
  backend::SavedCall call_;
  Redirect::Kind kind_ = Redirect::kNone;
  std::string host_;
  std::uint16_t port_ = 0;
  unsigned hops_ = 0;
  net::Micros deadline_ = 0;
  std::unique_ptr<net::Timer> pause_;
};

}  // namespace

backend::Receiver* follow_redirects(Pool& pool, Place slot, const backend::Call& call,
                                    Sender& sender) {
  return new Redirected(pool, slot, call, sender);
}

net::Micros redirect_patience(const config::Pool& pool) {
  return net::micros(std::max(pool.timeout, config::Duration(5000)));
}

}  // namespace ringmux::routing
