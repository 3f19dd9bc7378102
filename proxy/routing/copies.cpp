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

bool is_done(std::string_view reply) { return reply.starts_with("HD") || reply.starts_with("OK"); }

class CopiedWrite final : backend::Receiver {
 public:
  CopiedWrite(std::shared_ptr<const Topology> topology, std::vector<Copy> copies,
              const backend::Lane& text_lane, const backend::Call& call, memcache::MetaKey name)
      : topology_(std::move(topology)),
        copies_(std::move(copies)),
        lane_(text_lane),
        client_(call.receiver),
        token_(call.token),
        key_(call.key),
        name_(std::move(name)) {}

  bool start(const backend::Lane& lane, backend::Call call) {
    call.receiver = this;
    call.token = 0;
    return copies_[0].server->send(lane, call);
  }

 private:
  using Step = void (CopiedWrite::*)(std::string_view reply);
  static constexpr unsigned kMostRounds = 8;
  static constexpr std::int64_t kLongestRelativeTtl = 30 * 24 * 3600;

  void on_reply(std::uint32_t copy, std::string_view reply) override {
    if (copy != 0 && memcache::is_error(reply)) return on_failure(copy, {});
    (this->*step_)(reply);
  }

  void on_failure(std::uint32_t copy, const backend::Failure& failure) override {
    missed(copy, failure);
    if (copy != 0) return next_copy({});
    // What was added can no longer be checked, and may be an item that another has deleted.
    if (step_ == &CopiedWrite::after_check) tell(other_, "md", " C" + other_cas_);
    client_->on_failure(token_, failure);
    delete this;
  }

  void after_write(std::string_view reply) {
    reply_ = reply;
    next_copy({});
  }

  void next_copy(std::string_view) {
    rounds_ = 0;
    ++other_ < copies_.size() ? start_round() : finish();
  }

  void start_round() {
    if (++rounds_ > kMostRounds) return ask(other_, &CopiedWrite::next_copy, "md", "");
    ask(other_, &CopiedWrite::after_reading_other, "mg", " c u");
  }

  void after_reading_other(std::string_view item) {
    other_cas_ = meta_flag(item, 'c').value_or("");
    ask(0, &CopiedWrite::after_reading_first, "mg", " c f t u v");
  }

  void after_reading_first(std::string_view item) {
    return_token(item);
    first_cas_ = meta_flag(item, 'c').value_or("");
    std::int64_t ttl = protocol::to_number(meta_flag(item, 't').value_or("")).value_or(0);
    // An item that is marked stale, or is a placeholder, would be an ordinary one if copied.
    if (!item.starts_with("VA ") || ttl == 0 || meta_flag(item, 'X') || meta_flag(item, 'Z')) {
      if (other_cas_.empty()) return next_copy({});
      return ask(other_, &CopiedWrite::after_change, "md", " C" + other_cas_);
    }
    if (ttl > kLongestRelativeTtl) ttl += std::time(nullptr);
    const std::string_view data = item.substr(item.find('\n') + 1);
    const bool add = other_cas_.empty();
    ask(other_, add ? &CopiedWrite::after_add : &CopiedWrite::after_change, "ms",
        fmt::format(" F{} T{} {}{}", meta_flag(item, 'f').value_or("0"),
                    std::max<std::int64_t>(ttl, 0), add ? "c ME" : "C", other_cas_),
        data);
  }

  void after_change(std::string_view reply) {
    const bool overtaken = rounds_ > 1 && reply.starts_with("EX");
    is_done(reply) || overtaken ? next_copy({}) : start_round();
  }

  // An absent item has no CAS value, so nothing shows that it came and went in the meantime.
  void after_add(std::string_view reply) {
    if (!is_done(reply)) return start_round();
    other_cas_ = meta_flag(reply, 'c').value_or("");
    ask(0, &CopiedWrite::after_check, "mg", " c u");
  }

  void after_check(std::string_view item) {
    return_token(item);
    meta_flag(item, 'c') == first_cas_ ? next_copy({}) : start_round();
  }

  // Whoever first reads a stale item wins the right to renew it, and that must be a client.
  void return_token(std::string_view item) {
    if (!meta_flag(item, 'W')) return;
    tell(0, "md", fmt::format(" I C{}", meta_flag(item, 'c').value_or("")));
  }

  void ask(std::uint32_t copy, Step then, std::string_view command, std::string_view flags,
           std::string_view data = {}) {
    step_ = then;
    send(this, copy, command, flags, data);
  }

  void tell(std::uint32_t copy, std::string_view command, std::string_view flags) {
    send(backend::nobody(), copy, command, flags, {});
  }

  void send(backend::Receiver* receiver, std::uint32_t copy, std::string_view command,
            std::string_view flags, std::string_view data) {
    const std::string size = data.empty() ? "" : fmt::format(" {}", data.size() - 2);
    const std::string line =
        fmt::format("{} {}{}{}{}\r\n", command, name_.token, size, name_.flag, flags);
    // A failure may delete this object before the send returns.
    const std::shared_ptr<backend::Server> server = copies_[copy].server;
    server->send(backend::Lane(lane_), {receiver, copy, protocol::Expect::kMeta, 0, line, data});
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
  Step step_ = &CopiedWrite::after_write;
  std::uint32_t other_ = 0;  // The copy being brought up to date.
  unsigned rounds_ = 0;
  std::string reply_;
  std::string first_cas_;
  std::string other_cas_;  // Empty if it lacks the key.
};

}  // namespace

bool write_copies(std::shared_ptr<const Topology> topology, std::vector<Copy> copies,
                  const backend::Lane& lane, const backend::Lane& text_lane,
                  const backend::Call& call) {
  memcache::MetaKey name = memcache::meta_key(call.key);
  if (name.token.empty()) {
    call.receiver->on_failure(call.token,
                              {backend::Failure::kLost, copies[0].server->endpoint().label,
                               "a binary key this long cannot be copied"});
    return true;
  }
  return (new CopiedWrite(std::move(topology), std::move(copies), text_lane, call, std::move(name)))
      ->start(lane, call);
}

}  // namespace ringmux::routing
