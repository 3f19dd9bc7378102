#include "ringmux/routing/redirected.h"

#include "ringmux/protocol/resp/redirect.h"

namespace ringmux::routing {
namespace {

using protocol::resp::Redirect;

// In a transaction, the error follows MULTI's reply.
bool is_unserved(std::string_view replies) {
  constexpr std::string_view kUnserved = "-CLUSTERDOWN Hash slot not served";
  return replies.substr(replies.starts_with("+OK\r\n") ? 5 : 0).starts_with(kUnserved);
}

class Redirected final : public backend::Receiver {
 public:
  Redirected(Pool& pool, Place slot, const backend::Call& call, Sender& sender)
      : pool_(pool),
        sender_(sender),
        lane_(sender.lane),
        turn_(sender.turn),
        slot_(slot),
        asked_(pool.primary(slot).get()),
        call_(call) {}

 private:
  static constexpr unsigned kHopsWithoutPause = 3;
  static constexpr net::Micros kWaitForOwner = 500'000;

  void on_reply(std::uint32_t, std::string_view reply) override {
    const Redirect redirect = protocol::resp::find_redirect(reply, call_.original().tag);
    if (!redirect && !is_unserved(reply)) return answer(reply);
    pool_.note_redirect();
    kind_ = redirect.kind;
    host_ = redirect.host;
    port_ = redirect.port;
    if (redirect) return sender_.when_first(turn_, [this] { retry(); });
    const net::Micros deadline = pool_.loop().now() + kWaitForOwner;
    sender_.when_first(
        turn_, [this, deadline, error = std::string(reply)] { await_new_owner(error, deadline); });
  }

  void on_failure(std::uint32_t, const backend::Failure& failure) override {
    call_.fail(failure);
    delete this;
  }

  void answer(std::string_view reply) {
    call_.answer(reply);
    delete this;
  }

  // A node that has left the cluster cannot say where the slot went. It is not asked again, since
  // if it serves the slot after all, it may have run this client's later requests.
  void await_new_owner(const std::string& error, net::Micros deadline) {
    if (pool_.is_cluster() && pool_.primary(slot_).get() != asked_) return retry();
    if (pool_.loop().now() > deadline) return answer(error);
    pause([this, error, deadline] { await_new_owner(error, deadline); });
  }

  void retry() {
    const net::Micros now = pool_.loop().now();
    if (hops_++ == 0) deadline_ = now + redirect_patience(pool_.config());
    if (now > deadline_) {
      return on_failure(0, {backend::Failure::kTimeout, "cluster", std::string(kSlotStillMoving)});
    }
    if (hops_ <= kHopsWithoutPause && pool_.primary_at(host_, port_) != nullptr) return send();
    pause([this] { send(); });
  }

  void pause(net::Callback then) {
    pause_ = std::make_unique<net::Timer>(pool_.loop(), std::move(then));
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
    asked_ = server;
    server->send(lane, call_.to(this));
  }

  Pool& pool_;
  Sender& sender_;
  backend::Lane lane_;
  std::uint32_t turn_;
  Place slot_;
  const backend::Server* asked_;  // Only compared, for it may be gone.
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
