#include "ringmux/client/redis/subscription.h"

#include <algorithm>

#include "ringmux/backend/handshake.h"
#include "ringmux/client/redis/planner.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/redirect.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::client {
namespace {

namespace resp = protocol::resp;

constexpr std::chrono::milliseconds kReviewFeedsAfter(250);
constexpr std::array<std::string_view, 3> kSubscribe{"SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"};
constexpr std::array<std::string_view, 3> kUnsubscribe{"UNSUBSCRIBE", "PUNSUBSCRIBE",
                                                       "SUNSUBSCRIBE"};
// A token is a feed's number, with this bit if the client's change waits for the answer.
constexpr std::uint32_t kForChange = 1U << 31;

}  // namespace

Subscription::Subscription(RedisClient& client)
    : client_(client), review_(client.pool().loop(), [this] { follow_servers(); }) {}

void Subscription::change(const resp::Command& command, resp::Args names) {
  const bool subscribe = command.action == resp::Action::kSubscribe;
  const auto& spellings = subscribe ? kSubscribe : kUnsubscribe;
  const auto kind = static_cast<Kind>(
      std::ranges::find_if(spellings,
                           [&](auto name) { return protocol::is_word(name, command.name); }) -
      spellings.begin());
  change_ = {client_.open_slot(), kind};
  if (const auto refusal = subscribe ? join_missing() : std::nullopt) {
    change_.error = failure_reply(*refusal);
    return answered();
  }

  auto& current = names_[kind];
  std::vector<std::string> all;
  if (names.empty()) all.assign(current.begin(), current.end());
  std::vector<std::string_view> changed(all.begin(), all.end());
  changed.insert(changed.end(), names.begin(), names.end());
  for (const std::string_view name : changed) {
    if (!subscribe) current.erase(std::string(name));
    if (subscribe && current.emplace(name).second) change_.added.emplace_back(name);
    confirm(command.name, name);
  }
  if (changed.empty()) confirm(command.name, std::nullopt);

  // The servers' own confirmations are dropped. The answer to a PING shows that they are all in.
  for (Feed& feed : feeds_) {
    if (feed.lost) continue;
    tell(feed, kind, subscribe, changed);
    backend::Call fence = backend::ping(protocol::Dialect::kResp2, this);
    fence.token = feed.number | kForChange;
    ++change_.unanswered;
    feed.lease->link().send(fence);
  }
  answered();
}

void Subscription::confirm(std::string_view command, std::optional<std::string_view> name) {
  const std::size_t total =
      change_.kind == kShardChannel ? count(kShardChannel) : count(kChannel) + count(kPattern);
  std::string& out = change_.confirmations;
  resp::append_header(out, client_.resp3() ? '>' : '*', 3);
  resp::append_bulk(out, command);
  name ? resp::append_bulk(out, *name) : void(out += resp::null(client_.resp3()));
  resp::append_header(out, ':', static_cast<std::int64_t>(total));
}

void Subscription::tell(Feed& feed, Kind kind, bool subscribe, resp::Args names) {
  const routing::Pool& pool = client_.pool();
  std::string requests;
  for (const std::string_view name : names) {
    // In a cluster, a shard channel lives on one node.
    if (kind == kShardChannel && pool.is_cluster()) {
      backend::Server& owner = *pool.primary(pool.locate(name));
      if (subscribe && owner.down()) change_.error = failure_reply(*owner.down());
      if (owner.endpoint().address != feed.lease->server().endpoint().address) continue;
    }
    requests += resp::encode({(subscribe ? kSubscribe : kUnsubscribe)[kind], name});
  }
  if (requests.empty()) return;
  backend::Call call = backend::ping(protocol::Dialect::kResp2, this);
  call.body = std::exchange(call.head, requests);
  call.token = feed.number;
  feed.lease->link().send(call);
}

// Returns why a server that is up could not be joined.
std::optional<backend::Failure> Subscription::join_missing() {
  const routing::Pool& pool = client_.pool();
  for (const routing::Place place : pool.everywhere()) {
    const std::shared_ptr<backend::Server>& server = pool.primary(place);
    const auto is_its_feed = [&server](const Feed& feed) {
      return !feed.lost && feed.lease->server().endpoint().address == server->endpoint().address;
    };
    if (server->down()) last_failure_ = failure_reply(*server->down());
    if (server->down() || std::ranges::any_of(feeds_, is_its_feed)) continue;
    backend::Failure why;
    auto lease = backend::Lease::take(server, {}, pool.config().server_leases, why);
    if (!lease) return why;
    lease->link().set_tap(this);
    Feed& feed = feeds_.emplace_back(Feed{std::move(lease), ++feeds_opened_ & ~kForChange});
    for (const Kind kind : {kChannel, kPattern, kShardChannel}) {
      tell(feed, kind, true,
           std::vector<std::string_view>(names_[kind].begin(), names_[kind].end()));
    }
  }
  return std::nullopt;
}

void Subscription::follow_servers() {
  const routing::Pool& pool = client_.pool();
  const net::Micros now = pool.loop().now();
  std::set<std::string> addresses;
  for (const routing::Place place : pool.everywhere(true)) {
    addresses.insert(pool.primary(place)->endpoint().address.text());
  }
  for (Feed& feed : feeds_) {
    const bool removed = !addresses.contains(feed.lease->server().endpoint().address.text());
    if (!removed || feed.removed_at == 0) feed.removed_at = removed ? now : 0;
    if (!removed) continue;
    if (pool.is_cluster()) return cut_off();
    review_.start(kReviewFeedsAfter);
  }
  std::erase_if(feeds_, [now](const Feed& feed) {
    return feed.lost || (feed.removed_at != 0 && feed.lease->link().is_idle() &&
                         now - feed.removed_at >= net::micros(kReviewFeedsAfter));
  });
  if (join_missing()) cut_off();
}

bool Subscription::on_frame(backend::Link& link, std::string_view frame) {
  if (resp::is_error(frame)) {
    const bool moved = static_cast<bool>(resp::find_redirect(frame));
    if (moved) client_.pool().note_redirect();
    change_.error = moved ? resp::error("TRYAGAIN the channel's slot is being moved") : frame;
    if (change_.slot == kNoSlot || moved) cut_off();
    return true;
  }
  std::string_view rest = resp::body(frame);
  const std::string_view type = resp::text(resp::take_value(rest));
  if (type.empty() || type == "pong") return false;
  std::string_view channel = resp::text(resp::take_value(rest));
  // A cluster node ends a subscription by itself when its slot moves away.
  if (type == "sunsubscribe" && names_[kShardChannel].contains(channel)) cut_off();
  if (!type.ends_with("message")) return true;

  // A cluster carries each PUBLISH to all its nodes, but not their own keyspace events.
  if (client_.pool().is_cluster() && type != "smessage") {
    if (type == "pmessage") channel = resp::text(resp::take_value(rest));
    const bool local = channel.starts_with("__keyspace@") || channel.starts_with("__keyevent@");
    const auto first = std::ranges::find(feeds_, false, &Feed::lost);
    if (!local && &first->lease->link() != &link) return true;
  }
  deliver(frame);
  return true;
}

void Subscription::deliver(std::string_view frame) {
  constexpr std::size_t kMostEarlyBytes = 32 << 20;
  const std::string_view type = client_.resp3() ? ">" : "*";
  if (change_.added.empty()) return client_.push(type, frame.substr(1));
  if (change_.early_messages.size() > kMostEarlyBytes) return cut_off();
  change_.early_messages.append(type).append(frame.substr(1));
}

void Subscription::on_lost(backend::Link& link) {
  Feed& feed =
      *std::ranges::find(feeds_, &link, [](const Feed& one) { return &one.lease->link(); });
  feed.lost = true;
  if (feed.confirmed && feed.removed_at == 0) return cut_off();
  review_.start(kReviewFeedsAfter);
}

// The client may have missed messages. Closing it is the only way to say so.
void Subscription::cut_off() {
  review_.stop();
  client_.finish();
}

void Subscription::on_reply(std::uint32_t token, std::string_view) {
  std::ranges::find(feeds_, token & ~kForChange, &Feed::number)->confirmed = true;
  if ((token & kForChange) != 0) answered();
}

void Subscription::on_failure(std::uint32_t token, const backend::Failure& failure) {
  last_failure_ = failure_reply(failure);
  if ((token & kForChange) != 0) answered();
}

void Subscription::answered() {
  if (--change_.unanswered > 0) return;
  Change done = std::exchange(change_, {});
  if (done.error.empty() && !done.added.empty() && std::ranges::all_of(feeds_, &Feed::lost)) {
    done.error = last_failure_;
  }
  const bool failed = !done.error.empty();
  if (failed) {
    for (const std::string& name : done.added) names_[done.kind].erase(name);
    const std::vector<std::string_view> undone(done.added.begin(), done.added.end());
    for (Feed& feed : feeds_) {
      if (!feed.lost) tell(feed, done.kind, false, undone);
    }
  }
  client_.complete(done.slot, failed ? done.error : done.confirmations);
  if (std::ranges::any_of(names_, [](const auto& names) { return !names.empty(); })) {
    return client_.push(done.early_messages);
  }
  // Links that are known to be subscribed to nothing can be reused.
  for (Feed& feed : feeds_) {
    if (!failed && !client_.pool().is_cluster()) feed.lease->link().set_tap(nullptr);
  }
  feeds_.clear();
  review_.stop();
  client_.end_subscription();
}

}  // namespace ringmux::client
