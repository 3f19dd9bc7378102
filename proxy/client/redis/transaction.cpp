#include "ringmux/client/redis/transaction.h"

#include <algorithm>

#include "ringmux/client/redis/exec.h"
#include "ringmux/client/redis/planner.h"
#include "ringmux/client/roster.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/redirect.h"

namespace ringmux::client {

namespace resp = protocol::resp;

bool Transaction::handle(const resp::Command& command, const resp::Request& request) {
  switch (command.action) {
    case resp::Action::kMulti:
      client_.reply(std::exchange(open_, true) ? "-ERR MULTI calls can not be nested\r\n"
                                               : resp::kOk);
      return true;
    case resp::Action::kExec:
      return exec();
    case resp::Action::kWatch:
      return watch(command, request);
    case resp::Action::kDiscard:
      client_.reply(open_ ? resp::kOk : "-ERR DISCARD without MULTI\r\n");
      if (open_) discard();
      return true;
    default:
      unwatch();
      client_.reply(resp::kOk);
      return true;
  }
}

bool Transaction::queues(const resp::Command& command) const {
  using enum resp::Action;
  const resp::Action action = command.action;
  return open_ && action != kExec && action != kDiscard && action != kMulti && action != kWatch &&
         action != kQuit && action != kReset;
}

void Transaction::queue(const resp::Command& command, const resp::Request& request) {
  const std::string_view why = objection(command, request);
  if (!why.empty()) {
    return client_.reject(
        why.starts_with("CROSSSLOT") ? metrics::Reason::kCrossShard : metrics::Reason::kRefused,
        why);
  }
  if (!spoiled_) commands_ += request.bytes;
  writes_ = writes_ || command.has(resp::kWrite);
  ++count_;
  client_.reply("+QUEUED\r\n");
}

std::string_view Transaction::objection(const resp::Command& command,
                                        const resp::Request& request) {
  using enum resp::Action;
  const routing::Pool& pool = client_.pool();
  if (commands_.size() > pool.config().buffer_memory) {
    return "ERR this transaction is larger than the pool's buffer_memory";
  }
  for (const resp::Action action :
       {kHello, kAuth, kSubscribe, kUnsubscribe, kClientList, kClientReply}) {
    if (command.action == action) return "ERR Command not allowed inside a transaction";
  }
  if (!is_for_servers(command)) return {};
  const Planner planner(client_, command, request);
  if (!planner.refusal().empty()) return planner.refusal();
  if (planner.is_placeless() || (pool.config().split_transactions && !watch_)) return {};

  // Places mean nothing across topologies. EXEC checks the whole transaction again.
  if (std::exchange(placed_in_version_, pool.topology().version) != pool.topology().version) {
    place_.reset();
  }
  if (!place_ && watch_ && !watch_->keys.empty()) place_ = pool.locate(*watch_->keys.begin());
  const auto fits = [this](routing::Place place) {
    return *(place_ = place_.value_or(place)) == place;
  };
  const bool together = planner.passes_through()
                            ? fits(planner.place())
                            : std::ranges::all_of(planner.plan().pieces, fits, &resp::Piece::place);
  if (together) return {};
  return watch_ ? kCrossShardWatch : kCrossShardTransaction;
}

void Transaction::discard() {
  open_ = spoiled_ = writes_ = false;
  count_ = 0;
  std::string().swap(commands_);
  place_.reset();
  unwatch();
}

bool Transaction::watch(const resp::Command& command, const resp::Request& request) {
  if (open_) {
    client_.reply("-ERR WATCH inside MULTI is not allowed\r\n");
    return true;
  }
  if (!client_.is_alone()) return false;
  routing::Pool& pool = client_.pool();
  const Planner planner(client_, command, request);
  if (!planner.refusal().empty() ||
      (watch_ && pool.locate(*watch_->keys.begin()) != planner.place())) {
    client_.reject(metrics::Reason::kCrossShard, kCrossShard);
    return true;
  }
  backend::Failure why;
  if (!watch_) {
    watch_ = std::make_unique<Watch>();
    watch_->lease = backend::Lease::take(pool.primary(planner.place()), client_.lane,
                                         pool.config().server_leases, why);
    watch_->broken = !watch_->lease;
    if (watch_->lease) watch_->generation = watch_->lease->link().generation();
  }
  for (const std::string_view key : std::span(request.args).subspan(1)) watch_->keys.emplace(key);
  if (!watch_holds()) {
    client_.reply(why.cause.empty() ? std::string(resp::kOk) : failure_reply(why));
    return true;
  }
  const auto watched = [this, slot = client_.open_slot()](std::string_view reply,
                                                          const auto* failure) {
    // A slot that is moving cannot be watched. EXEC will say so, and the client will try again.
    const bool moving = static_cast<bool>(resp::find_redirect(reply));
    if (moving) client_.pool().note_redirect();
    if (failure != nullptr) client_.count(*failure);
    watch_->broken = reply != resp::kOk;
    client_.complete(slot, failure != nullptr ? failure_reply(*failure)
                           : moving           ? resp::kOk
                                              : reply);
  };
  call_in_database(watch_->lease->link(), client_.lane.database,
                   {.receiver = backend::once(watched), .head = request.bytes});
  client_.hold();
  return true;
}

bool Transaction::watch_holds() const {
  if (watch_->broken) return false;
  const backend::Link& link = watch_->lease->link();
  return link.generation() == watch_->generation && link.lane().dialect == client_.lane.dialect;
}

void Transaction::unwatch() {
  if (watch_ && watch_holds()) {
    // The lease is kept until the server has forgotten the keys, so that it can be reused.
    const std::shared_ptr lease = std::move(watch_->lease);
    const auto keep = [lease](std::string_view, const backend::Failure*) {};
    lease->link().send({.receiver = backend::once(keep), .head = resp::encode({"UNWATCH"})});
  }
  watch_.reset();
}

bool Transaction::exec() {
  if (!open_) {
    client_.reply("-ERR EXEC without MULTI\r\n");
    return true;
  }
  if (watch_ && !client_.is_alone()) return false;
  const routing::Pool& pool = client_.pool();
  const auto has_moved = [&](const std::string& key) {
    return pool.primary(pool.locate(key)).get() != &watch_->lease->server();
  };
  if (spoiled_) {
    client_.reply("-EXECABORT Transaction discarded because of previous errors.\r\n");
  } else if (writes_ && client_.is_read_only()) {
    client_.reject(metrics::Reason::kAuth,
                   "EXECABORT Transaction discarded because of: NOPERM this user is now read-only");
  } else if (!watch_) {
    start_exec(client_, std::move(commands_), nullptr, std::nullopt);
  } else if (!watch_holds() || std::ranges::any_of(watch_->keys, has_moved)) {
    client_.reply(resp::null_array(client_.resp3()));
  } else if (start_exec(client_, std::move(commands_), watch_->lease,
                        pool.locate(*watch_->keys.begin()))) {
    // The link is now EXEC's, which ends the watch.
    watch_->lease.reset();
    watch_.reset();
  }
  discard();
  return true;
}

}  // namespace ringmux::client
