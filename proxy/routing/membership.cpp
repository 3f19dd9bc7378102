#include "ringmux/routing/membership.h"

#include <fmt/core.h>

#include "ringmux/log/log.h"
#include "ringmux/protocol/resp/reply.h"
#include "ringmux/routing/erase.h"

namespace ringmux::routing {
namespace {

using namespace std::chrono_literals;

constexpr auto kTryAgainAfter = 250ms;
constexpr auto kSweepAgainAfter = 5s;
constexpr auto kLongestPause = 500ms;
constexpr auto kLongestRound = 60s;
constexpr std::size_t kSmallJournal = 256 << 10;
constexpr unsigned kRoundsBeforePause = 5;
constexpr std::string_view kReadmitKey = "ringmux:readmit";

}  // namespace

Membership::Membership(net::Loop& loop, Host& host, std::string name)
    : loop_(loop), host_(host), name_(std::move(name)), timer_(loop, [this] {
        if (rounds_ > 0) return give_up();
        standing_.out ? try_rejoin() : sweep();
      }) {}

void Membership::update() {
  journal_->set_limit(pool().buffer_memory / 4);
  const backend::Probe* probe = host_.probe(name_);
  if (standing_.out || probe == nullptr) return;
  const bool ejectable = pool().auto_eject_hosts && !left_copies_behind_ &&
                         probe->failures() >= pool().server_failure_limit;
  if (!journal_->empty() || (probe->down() && (ejectable || pool().copies > 1))) leave();
}

void Membership::leave() {
  standing_.out = true;
  ++standing_.ejections;
  standing_.ejected_at_micros = std::chrono::system_clock::now().time_since_epoch() / 1us;
  not_before_ = loop_.now() + (pool().copies > 1 ? 0 : net::micros(pool().server_retry_timeout));
  log::warning("pool {}: {} is ejected", pool().name, name_);
  timer_.start(1ms);
}

void Membership::try_rejoin() {
  timer_.start(kTryAgainAfter);
  backend::Probe* probe = host_.probe(name_);
  if (probe == nullptr || !probe->is_up() || loop_.now() < not_before_) return;
  if (journal_->incomplete() && pool().protocol == config::Protocol::kRedis && !admitted_) {
    return ask_leave_to_rejoin(*probe);
  }
  start_round();
}

// We never flush a Redis server, so it must be empty already, or an operator must vouch for it.
void Membership::ask_leave_to_rejoin(backend::Probe& probe) {
  namespace resp = protocol::resp;
  probe.contact().ask(
      {"INFO", "keyspace"}, attempt_.guard([this](std::string_view reply, const auto* failure) {
        const std::string ours =
            pool().redis_db ? fmt::format("\ndb{}:", *pool().redis_db) : "\ndb";
        if (failure == nullptr && !resp::is_error(reply) && reply.find(ours) == reply.npos) {
          admitted_ = true;
        }
      }));
  probe.contact().ask(
      {"EXISTS", kReadmitKey}, attempt_.guard([this](std::string_view reply, const auto*) {
        admitted_ = admitted_ || resp::number(reply) == 1;
        if (admitted_ || std::exchange(standing_.awaits_operator, true)) return;
        log::error(
            "pool {}: {} missed more writes than were recorded, so it stays out until it is empty. "
            "To accept its stale values, run on it: SET {} 1 EX 10",
            pool().name, name_, kReadmitKey);
        host_.changed();
      }));
}

void Membership::start_round() {
  ++rounds_;
  if (!last_round_) {
    // Never the first, which finds out without a pause whether every server answers.
    last_round_ = rounds_ > (journal_->bytes() < kSmallJournal ? 1 : kRoundsBeforePause);
    timer_.start(last_round_ ? kLongestPause : kLongestRound);
  }
  round_ = journal_->take();
  host_.fence(attempt_.guard([this] { clean(); }));
}

void Membership::clean() {
  backend::Probe* own = host_.probe(name_);
  const bool redis = pool().protocol == config::Protocol::kRedis;
  if (own == nullptr || (redis && round_.incomplete && !admitted_)) return give_up();

  const auto erasure = std::make_shared<Erasure>(
      loop_, attempt_.guard([this](bool erased) { erased ? end_round() : give_up(); }));
  if (round_.incomplete && !redis) erase_everything(own->contact(), erasure);
  for (const auto& [name, keys] : round_.by_stand_in) {
    erase_keys(own->contact(), keys, erasure);
    const Membership* stand_in = host_.membership(name);
    if (stand_in == nullptr) continue;
    if (stand_in->standing_.out) {
      stand_in->journal_->put_back({{{"", keys}}});
    } else if (backend::Probe* probe = host_.probe(name)) {
      erase_keys(probe->contact(), keys, erasure);
    }
  }
}

void Membership::end_round() {
  left_copies_behind_ = left_copies_behind_ || (round_.incomplete && pool().copies == 1);
  round_ = {};
  last_round_ && journal_->empty() ? rejoin() : start_round();
}

void Membership::give_up() {
  attempt_.cancel();
  journal_->put_back(std::exchange(round_, {}));
  timer_.start(last_round_ ? 2 * kLongestPause : kTryAgainAfter);
  rounds_ = 0;
  last_round_ = admitted_ = false;
  host_.changed();
}

void Membership::rejoin() {
  attempt_.cancel();
  rounds_ = 0;
  last_round_ = admitted_ = standing_.out = standing_.awaits_operator = false;
  log::info("pool {}: {} has been cleaned, and rejoins", pool().name, name_);
  host_.changed();
  timer_.start(kTryAgainAfter);
}

void Membership::sweep() {
  if (!left_copies_behind_) return;
  if (pool().protocol == config::Protocol::kRedis) {
    return log::warning("pool {}: {} will not be ejected again, for its stand-ins hold old copies",
                        pool().name, name_);
  }
  sweep_ = std::make_unique<Sweep>(
      loop_, host_.settings(), name_, [this](const auto& name) { return host_.probe(name); },
      [this](bool swept) {
        if (!swept) {
          log::warning("pool {}: {} cannot be ejected until every server has listed its keys",
                       pool().name, name_);
          return timer_.start(kSweepAgainAfter);
        }
        left_copies_behind_ = false;
        log::info("pool {}: old copies of {}'s keys are gone from its stand-ins", pool().name,
                  name_);
        host_.changed();
      });
}

}  // namespace ringmux::routing
