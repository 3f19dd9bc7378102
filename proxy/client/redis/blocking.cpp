#include "ringmux/client/redis/blocking.h"

#include <algorithm>

#include "ringmux/client/redis/planner.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/redirect.h"
#include "ringmux/protocol/resp/reply.h"
#include "ringmux/routing/redirected.h"

namespace ringmux::client {

namespace resp = protocol::resp;

Blocking::Blocking(RedisClient& client, std::string_view request,
                   std::span<const std::string_view> keys)
    : client_(client),
      slot_(client.open_slot()),
      request_(request),
      keys_(keys.begin(), keys.end()),
      timer_(client.pool().loop(), [this] { lease_ ? unblock() : retry_elsewhere(); }) {}

const std::shared_ptr<backend::Server>& Blocking::server() const {
  const routing::Pool& pool = client_.pool();
  return pool.primary(keys_.empty() ? pool.anywhere() : pool.locate(keys_[0]));
}

void Blocking::start() {
  backend::Failure why;
  lease_ = backend::Lease::take(server(), client_.lane, client_.pool().config().server_leases, why);
  if (!lease_) return on_failure(kCommand, why);
  sent_at_ = client_.pool().loop().now();
  id_on_server_.clear();
  // The id lets us end the wait without losing a reply, and its answer shows that the server lives.
  lease_->link().send(
      {.receiver = this, .token = kClientId, .head = "*2\r\n$6\r\nCLIENT\r\n$2\r\nID\r\n"});
  lease_->link().send({.receiver = this, .token = kCommand, .head = request_});
  if (client_.has_left()) abandon();
}

void Blocking::on_reply(std::uint32_t token, std::string_view reply) {
  if (token == kClientId) {
    id_on_server_ = std::to_string(resp::number(reply));
    return lease_->link().set_patient(!client_.has_left());
  }
  const bool redirected = static_cast<bool>(resp::find_redirect(reply));
  if (!redirected && !(unblock_ != Unblock::kNo && reply.starts_with("-UNBLOCKED")))
    return end(reply);

  routing::Pool& pool = client_.pool();
  const net::Micros now = pool.loop().now();
  if (redirected) pool.note_redirect();
  constexpr net::Micros kDidBlock = 500'000;
  if (redirected_since_ == 0 || now - sent_at_ > kDidBlock) redirected_since_ = now;
  if (now - redirected_since_ > routing::redirect_patience(pool.config())) {
    return on_failure(
        kCommand, {backend::Failure::kTimeout, "cluster", std::string(routing::kSlotStillMoving)});
  }
  release();
  timer_.start(std::chrono::milliseconds(5));
}

void Blocking::retry_elsewhere() {
  routing::Pool& pool = client_.pool();
  if (!pool.is_current()) return timer_.start(std::chrono::milliseconds(5));
  for (const std::string& key : keys_) {
    if (pool.locate(key) != pool.locate(keys_[0])) return end(resp::error(kCrossShard));
    pool.note(key, true, client_.lane.database);
  }
  start();
}

void Blocking::on_failure(std::uint32_t token, const backend::Failure& failure) {
  if (token == kClientId) return;
  if (client_.has_left() && lease_) {
    client_.finish();
    return end({});
  }
  client_.count(failure);
  end(failure_reply(failure));
}

void Blocking::follow_key() {
  if (!lease_ || unblock_ != Unblock::kNo || server().get() == &lease_->server() ||
      client_.pool().config().distribution == config::Distribution::kRandom) {
    return;
  }
  unblock_ = Unblock::kToMove;
  timer_.start({});
}

void Blocking::time_out() {
  if (lease_ && std::exchange(unblock_, Unblock::kToStop) == Unblock::kNo) timer_.start({});
}

// It is repeated until the command returns, since it can overtake the command.
void Blocking::unblock() {
  timer_.start(std::chrono::milliseconds(50));
  if (id_on_server_.empty()) return;
  const auto check = lifetime_.guard([this](std::string_view reply, const backend::Failure*) {
    if (reply.starts_with(':')) return;
    timer_.stop();
    abandon();
  });
  const std::string request = resp::encode(
      {"CLIENT", "UNBLOCK", id_on_server_, unblock_ == Unblock::kToMove ? "ERROR" : "TIMEOUT"});
  lease_->server().send(client_.lane, {.receiver = backend::once(check), .head = request});
}

void Blocking::abandon() {
  if (lease_) lease_->link().end_requests();
}

void Blocking::release() {
  // A CLIENT UNBLOCK that is still on its way must not reach the link's next user.
  if (std::exchange(unblock_, Unblock::kNo) != Unblock::kNo && lease_) lease_->link().close();
  lease_.reset();
  lifetime_.cancel();
}

void Blocking::end(std::string_view reply) {
  timer_.stop();
  client_.complete(slot_, reply);
  release();
  client_.end_blocking();
}

}  // namespace ringmux::client
