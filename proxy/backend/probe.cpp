#include "ringmux/backend/probe.h"

#include "ringmux/backend/handshake.h"
#include "ringmux/log/log.h"
#include "ringmux/protocol/memcache/reply.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::backend {
namespace {

namespace resp = protocol::resp;
using namespace std::chrono_literals;

constexpr auto kCheckWhileDown = 200ms;
constexpr auto kSilenceWhileDown = 600ms;
constexpr auto kCheckReplication = 1s;
constexpr auto kCheckName = 15s;
// How long a server that has just failed a worker has to answer, before it is taken to be down.
constexpr auto kBenefitOfDoubt = 100ms;
// A primary pings its replicas every 10 s.
constexpr int kSecondsOutOfTouch = 15;

}  // namespace

Probe::Probe(net::Loop& loop, Endpoint endpoint, std::function<void()> on_change)
    : loop_(loop),
      on_change_(std::move(on_change)),
      next_check_(loop, [this] { check(); }),
      deadline_(loop, [this] { on_deadline(); }),
      contact_(loop, std::move(endpoint), [this] { check_soon(); }) {
  check_soon();
}

void Probe::configure(const Access& access, bool watch_replication) {
  contact_.set_access(access);
  watch_replication_ = watch_replication;
  facts_generation_.reset();
  check_soon();
}

void Probe::suspect(const Failure& failure) {
  if (down_) return;
  if (failure.kind != Failure::kLost) {
    ++failures_;
    deadline_.start_unless_running(kBenefitOfDoubt);
  }
  check_soon();
}

// The delay keeps a server that accepts and closes at once from making the loop spin.
void Probe::check_soon() {
  changed_ = true;
  if (!checking_) next_check_.start(down_ ? kCheckWhileDown : 1ms);
}

void Probe::check() {
  contact_.resolve();
  if (checking_ || contact_.awaits_first_lookup()) return;
  checking_ = true;
  if (down_) deadline_.start(kBenefitOfDoubt);
  if (facts_generation_ != contact_.generation()) ask_facts();
  if (watch_replication_) ask_replication();
  const bool redis = contact_.endpoint().access.protocol == config::Protocol::kRedis;
  contact_.ask(ping(redis ? protocol::Dialect::kResp2 : protocol::Dialect::kText, nullptr),
               [this](std::string_view reply, const Failure* failure) { on_pong(reply, failure); });
}

void Probe::ask_facts() {
  facts_generation_ = contact_.generation();
  const auto unless_failed = [this](auto learn) {
    return [this, learn](std::string_view reply, const Failure* failure) {
      if (failure != nullptr) return;
      learn(reply);
      changed_ = true;
    };
  };
  if (contact_.endpoint().access.protocol == config::Protocol::kMemcached) {
    contact_.ask(
        {.expect = protocol::Expect::kStats, .head = "stats settings\r\n"},
        unless_failed([this](std::string_view reply) {
          const std::string settings(reply);
          for (const auto& [name, value] : protocol::memcache::sum_stats({&settings, 1}, false)) {
            if (name != "item_size_max") continue;
            facts_.longest_value = protocol::to_number<std::size_t>(value).value_or(0);
          }
        }));
    return;
  }
  contact_.ask({"INFO", "server"}, unless_failed([this](std::string_view reply) {
                 const std::string_view info = resp::text(reply);
                 facts_.version = resp::info_field(info, "redis_version");
                 facts_.valkey_9 =
                     !protocol::is_older(resp::info_field(info, "valkey_version"), "9");
               }));
  const auto ask_setting = [&](std::string_view name, auto& fact) {
    contact_.ask({"CONFIG", "GET", name}, unless_failed([name, &fact](std::string_view reply) {
                   fact = protocol::to_number(resp::field(reply, name)).value_or(0);
                 }));
  };
  ask_setting("databases", facts_.databases);
  ask_setting("proto-max-bulk-len", facts_.longest_value);
}

void Probe::ask_replication() {
  contact_.ask({"INFO", "replication"}, [this](std::string_view reply, const Failure*) {
    const auto value = [reply](auto name) { return resp::info_field(resp::text(reply), name); };
    const Replication now{
        value("role") == "master",
        value("master_link_status") == "up" &&
            protocol::to_number(value("master_last_io_seconds_ago")) <= kSecondsOutOfTouch,
        std::string(value("master_replid"))};
    changed_ = std::exchange(replication_, now) != now || changed_;
  });
}

void Probe::on_pong(std::string_view reply, const Failure* failure) {
  checking_ = false;
  // The connection may merely have been closed for being idle.
  if (failure != nullptr && failure->kind == Failure::kLost && !down_ &&
      !std::exchange(retried_, true)) {
    return check_soon();
  }
  deadline_.stop();
  retried_ = false;
  if (failure != nullptr || reply.starts_with("-LOADING")) {
    next_check_.start(kCheckWhileDown);
    return mark_down(failure != nullptr ? *failure
                                        : Failure{Failure::kUnreachable, contact_.endpoint().label,
                                                  "it is loading its data"});
  }
  if (reply.starts_with("VERSION ")) facts_.version = reply.substr(8, reply.size() - 10);
  if (down_) log::info("server {} is up", contact_.endpoint().label);
  if (!is_up()) {
    up_since_ = loop_.now();
    changed_ = true;
  }
  has_verdict_ = true;
  down_.reset();
  failures_ = 0;
  next_check_.start(watch_replication_ ? kCheckReplication : kCheckName);
  if (std::exchange(changed_, false)) on_change_();
}

// A check of a server that is down may hang on a connection that the network has forgotten.
void Probe::on_deadline() {
  deadline_.start(kBenefitOfDoubt);
  if (down_) return contact_.hang_up_if_silent(kSilenceWhileDown);
  mark_down({Failure::kTimeout, contact_.endpoint().label, "Connection timed out"});
}

void Probe::mark_down(const Failure& failure) {
  if (!down_) log::warning("{}", failure.message());
  has_verdict_ = true;
  down_ = failure;
  ++failures_;
  on_change_();
}

}  // namespace ringmux::backend
