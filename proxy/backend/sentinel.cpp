// Follows Sentinel. An announcement only prompts a poll, so there is one way to learn a primary.
#include <algorithm>
#include <map>

#include "ringmux/backend/contact.h"
#include "ringmux/backend/discovery.h"
#include "ringmux/backend/handshake.h"
#include "ringmux/log/log.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::backend {
namespace {

namespace resp = protocol::resp;

struct Opinion {
  std::int64_t epoch = -1;
  config::Address primary;
  std::vector<config::Address> replicas;
};

config::Address to_address(std::string_view host, std::string_view port) {
  return {std::string(host), protocol::to_number<std::uint16_t>(port).value_or(0)};
}

std::vector<config::Address> parse_replicas(std::string_view reply) {
  std::vector<config::Address> replicas;
  for (const std::string_view replica : resp::elements(reply)) {
    replicas.push_back(to_address(resp::field(replica, "ip"), resp::field(replica, "port")));
  }
  std::ranges::sort(replicas, {}, &config::Address::text);
  return replicas;
}

class Sentinel final : Link::Tap {
 public:
  Sentinel(net::Loop& loop, const config::Address& address, const Access& access,
           std::vector<std::string> masters, std::function<void()> on_opinion)
      : masters_(std::move(masters)),
        on_opinion_(std::move(on_opinion)),
        timer_(loop, [this] { poll(); }),
        contact_(loop, {"sentinel " + address.text(), address, {}, access},
                 [this] {
                   if (!failing_) poll_soon();
                 }),
        announcements_(contact_.open_link()) {
    poll_soon();
  }

  void poll_soon() { timer_.start(std::chrono::milliseconds(1)); }
  [[nodiscard]] const Opinion* opinion(const std::string& master) const {
    const auto found = opinions_.find(master);
    return found == opinions_.end() ? nullptr : &found->second;
  }

 private:
  void poll() {
    timer_.start(std::chrono::seconds(1));
    contact_.resolve();
    if (contact_.awaits_first_lookup()) return;
    if (unanswered_ > 2 * masters_.size()) return;
    for (const std::string& master : masters_) ask_about(master);
  }

  // During a failover the leader's epoch moves before the address in the same reply does. So the
  // address is asked for separately, and afterwards.
  void ask_about(const std::string& master) {
    ++unanswered_;
    const auto opinion = std::make_shared<Opinion>();
    contact_.ask({"SENTINEL", "MASTER", master}, [opinion](std::string_view reply, const Failure*) {
      opinion->epoch = protocol::to_number(resp::field(reply, "config-epoch")).value_or(0);
    });
    contact_.ask({"SENTINEL", "SLAVES", master}, [opinion](std::string_view reply, const Failure*) {
      opinion->replicas = parse_replicas(reply);
    });
    contact_.ask({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", master},
                 [this, opinion, &master](std::string_view reply, const Failure* failure) {
                   --unanswered_;
                   const auto parts = resp::elements(reply);
                   if (parts.size() != 2) return give_up(master, reply, failure);
                   opinion->primary = to_address(resp::text(parts[0]), resp::text(parts[1]));
                   std::erase(opinion->replicas, opinion->primary);
                   opinions_[master] = *opinion;
                   failing_ = false;
                   subscribe();
                   on_opinion_();
                 });
  }

  void give_up(const std::string& master, std::string_view reply, const Failure* failure) {
    opinions_.erase(master);
    if (std::exchange(failing_, true)) return;
    if (failure != nullptr) return log::warning("{}", failure->message());
    log::warning("{} gives no primary for {}. {}", contact_.endpoint().label, master,
                 resp::text(reply));
  }

  void subscribe() {
    if (std::exchange(subscribed_, true)) return;
    announcements_->set_tap(this);
    const std::string request = resp::encode({"SUBSCRIBE", "+switch-master", "+promoted-slave"});
    Call call = ping(protocol::Dialect::kResp2, nobody());
    call.body = std::exchange(call.head, request);
    announcements_->send(call);
  }

  bool on_frame(Link&, std::string_view frame) override {
    const auto parts = resp::elements(frame);
    if (parts.size() != 3) return resp::is_error(frame);
    poll_soon();
    return true;
  }

  void on_lost(Link&) override { subscribed_ = false; }

  std::vector<std::string> masters_;
  std::function<void()> on_opinion_;
  std::map<std::string, Opinion> opinions_;
  std::size_t unanswered_ = 0;
  bool subscribed_ = false;
  bool failing_ = false;
  net::Timer timer_;
  Contact contact_;
  std::unique_ptr<Link> announcements_;
};

class SentinelWatch final : public Discovery {
 public:
  SentinelWatch(net::Loop& loop, const config::Pool& pool, Access access, const Layout& known,
                std::function<void()> on_change)
      : Discovery(configured_layout(pool)),
        servers_(pool.servers),
        epochs_(servers_.size(), -1),
        on_change_(std::move(on_change)) {
    std::vector<std::string> masters;
    for (std::size_t i = 0; i < servers_.size(); ++i) {
      if (!layout_.shards[i].elected) continue;
      masters.push_back(servers_[i].sentinel_master);
      const auto before = std::ranges::find(known.shards, servers_[i].name, &Layout::Shard::name);
      if (before != known.shards.end() && before->elected) layout_.shards[i] = *before;
    }
    access.login = pool.sentinel_auth;
    access.timeout = std::chrono::seconds(2);
    for (const config::Address& address : pool.sentinels) {
      sentinels_.push_back(
          std::make_unique<Sentinel>(loop, address, access, masters, [this] { decide(); }));
    }
  }

  void doubt(std::size_t shard) override { epochs_[shard] = -1; }

 private:
  // The highest epoch wins. A lower one is believed only once the primary has stopped being one,
  // since Sentinels that are set up afresh count from 0 again.
  void decide() {
    const Layout before = layout_;
    for (std::size_t i = 0; i < servers_.size(); ++i) {
      const Opinion* best = nullptr;
      for (const auto& sentinel : sentinels_) {
        const Opinion* opinion = sentinel->opinion(servers_[i].sentinel_master);
        if (opinion != nullptr && (best == nullptr || opinion->epoch > best->epoch)) best = opinion;
      }
      if (best == nullptr || best->epoch < epochs_[i]) continue;
      epochs_[i] = best->epoch;
      Layout::Shard& shard = layout_.shards[i];
      if (shard.primary != best->primary) {
        log::info("Sentinel puts the primary of {} at {}", shard.name, best->primary.text());
      }
      shard.primary = best->primary;
      shard.replicas = best->replicas;
    }
    if (layout_ != before) on_change_();
  }

  std::vector<config::Server> servers_;
  std::vector<std::int64_t> epochs_;
  std::function<void()> on_change_;
  std::vector<std::unique_ptr<Sentinel>> sentinels_;
};

}  // namespace

std::unique_ptr<Discovery> watch_sentinels(net::Loop& loop, const config::Pool& pool,
                                           const Access& access, const Layout& known,
                                           std::function<void()> on_change) {
  return std::make_unique<SentinelWatch>(loop, pool, access, known, std::move(on_change));
}

}  // namespace ringmux::backend
