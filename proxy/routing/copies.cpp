#include "ringmux/routing/copies.h"

#include <fmt/core.h>

#include <ctime>

#include "ringmux/protocol/memcache/reply.h"
#include "ringmux/protocol/memcache/request.h"

namespace ringmux::routing {
namespace {

namespace memcache = protocol::memcache;

// The text after `letter` in a meta reply's flags.
std::optional<std::string_view> meta_flag(std::string_view reply, char letter) {
  const std::string_view line = reply.substr(0, reply.find('\r'));
  const std::size_t at = line.find(std::string{' ', letter});
  if (at == std::string_view::npos) return std::nullopt;
  return line.substr(at + 2, line.find(' ', at + 1) - at - 2);
}

class CopiedWrite final : backend::Receiver {
 public:
  CopiedWrite(std::shared_ptr<const Topology> topology, std::vector<Copy> copies,
              const backend::Lane& text_lane, const backend::Call& call, bool erase)
      : topology_(std::move(topology)),
        copies_(std::move(copies)),
        lane_(text_lane),
        client_(call.receiver),
        token_(call.token),
        key_(call.key),
        name_(memcache::meta_key(key_)),
        rounds_left_(erase ? 0 : kMostRounds) {}

  bool start(const backend::Lane& lane, backend::Call call) {
    call.receiver = this;
    call.token = 0;
    return copies_[0].server->send(lane, call);
  }

 private:
  enum class Step : std::uint8_t { kWrite, kReadBack, kStore, kCheck, kErase };
  static constexpr unsigned kMostRounds = 4;
  static constexpr std::int64_t kLongestRelativeTtl = 30 * 24 * 3600;

  void on_reply(std::uint32_t copy, std::string_view reply) override {
    switch (step_) {
      case Step::kWrite:
        reply_ = reply;
        return copies_.size() == 1 ? finish() : start_round();
      case Step::kReadBack:
        return store(reply);
      case Step::kCheck:
        return meta_flag(reply, 'c') == cas_ ? finish() : start_round();
      default:
        if (memcache::is_error(reply)) missed(copy, {});
        return other_answered();
    }
  }

  void on_failure(std::uint32_t copy, const backend::Failure& failure) override {
    missed(copy, failure);
    if (copy != 0) return other_answered();
    if (step_ == Step::kCheck) return finish();
    client_->on_failure(token_, failure);
    delete this;
  }

  void start_round() {
    if (rounds_left_ == 0) return erase();
    --rounds_left_;
    ask_first(Step::kReadBack, "c f t u v");
  }

  void ask_first(Step step, std::string_view flags) {
    step_ = step;
    send(0, fmt::format("mg {}{} {}\r\n", name_.token, name_.flag, flags));
  }

  void store(std::string_view item) {
    std::int64_t ttl = protocol::to_number(meta_flag(item, 't').value_or("")).value_or(0);
    // An item that is marked stale, or is a placeholder, would be an ordinary one if copied.
    if (!item.starts_with("VA ") || ttl == 0 || meta_flag(item, 'X') || meta_flag(item, 'Z')) {
      return erase();
    }
    if (ttl > kLongestRelativeTtl) ttl += std::time(nullptr);
    cas_ = meta_flag(item, 'c').value_or("");
    const std::string_view data = item.substr(item.find('\n') + 1);
    tell_others(Step::kStore,
                fmt::format("ms {} {}{} F{} T{}\r\n", name_.token, data.size() - 2, name_.flag,
                            meta_flag(item, 'f').value_or("0"), std::max<std::int64_t>(ttl, 0)),
                data);
  }

  void erase() { tell_others(Step::kErase, fmt::format("md {}{}\r\n", name_.token, name_.flag)); }

  void tell_others(Step step, std::string_view line, std::string_view data = {}) {
    step_ = step;
    unanswered_ = copies_.size();
    for (std::uint32_t copy = 1; copy < copies_.size(); ++copy) send(copy, line, data);
    other_answered();
  }

  void other_answered() {
    if (--unanswered_ > 0) return;
    step_ == Step::kErase ? finish() : ask_first(Step::kCheck, "c u");
  }

  void send(std::uint32_t copy, std::string_view line, std::string_view data = {}) {
    const std::shared_ptr<backend::Server> server = copies_[copy].server;
    server->send(backend::Lane(lane_), {this, copy, protocol::Expect::kMeta, 0, line, data});
  }

  // An entry in its journal takes a server out until it has been cleaned.
  void missed(std::uint32_t copy, const backend::Failure& failure) {
    topology_->shards[copies_[copy].shard].journal->add("", 0, key_);
    topology_->state->report_failure(topology_->primary(copies_[copy].shard).name,
                                     {backend::Failure::kLost, failure.server, failure.cause});
  }

  void finish() {
    client_->on_reply(token_, reply_);
    delete this;
  }

  std::shared_ptr<const Topology> topology_;
  std::vector<Copy> copies_;
  backend::Lane lane_;
  backend::Receiver* client_;
  std::uint32_t token_;
  std::string key_;
  memcache::MetaKey name_;
  unsigned rounds_left_;
  Step step_ = Step::kWrite;
  std::size_t unanswered_ = 0;
  std::string reply_;
  std::string cas_;
};

}  // namespace

bool write_copies(std::shared_ptr<const Topology> topology, std::vector<Copy> copies,
                  const backend::Lane& lane, const backend::Lane& text_lane,
                  const backend::Call& call, bool erase) {
  if (memcache::meta_key(call.key).token.empty()) {
    call.receiver->on_failure(call.token,
                              {backend::Failure::kLost, copies[0].server->endpoint().label,
                               "a binary key this long cannot be copied"});
    return true;
  }
  return (new CopiedWrite(std::move(topology), std::move(copies), text_lane, call, erase))
      ->start(lane, call);
}

}  // namespace ringmux::routing
