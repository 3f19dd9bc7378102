#include "ringmux/backend/contact.h"

#include <algorithm>

#include "ringmux/protocol/resp/encode.h"

namespace ringmux::backend {

Contact::Contact(net::Loop& loop, Endpoint endpoint, std::function<void()> on_doubt)
    : site_(std::make_shared<Site>(loop, std::move(endpoint),
                                   std::make_shared<metrics::ServerCounters>(),
                                   std::make_shared<Budget>())),
      on_doubt_(std::move(on_doubt)),
      link_(site_, {site_->endpoint.access.protocol == config::Protocol::kRedis
                        ? protocol::Dialect::kResp2
                        : protocol::Dialect::kText}) {
  site_->on_link_failure = [this](const Failure&) { on_doubt_(); };
  set_access(site_->endpoint.access);
  resolve();
  started_ = true;
}

void Contact::set_access(const Access& access) {
  const bool same_login =
      access.login == endpoint().access.login && !access.tls == !endpoint().access.tls;
  site_->endpoint.access = access;
  // The kernel's retries back off, and would be slow to notice that a machine is back.
  site_->endpoint.access.connect_timeout = std::chrono::milliseconds(700);
  if (!same_login) link_.abort({Failure::kLost, endpoint().label, "its settings changed"});
}

void Contact::ask(Call call, Outcome outcome) {
  if (endpoint().resolved.empty()) {
    const Failure failure{Failure::kUnreachable, endpoint().label, lookup_error_};
    return outcome({}, &failure);
  }
  outcomes_.push_back(std::move(outcome));
  call.receiver = this;
  link_.send(call);
}

void Contact::ask(std::initializer_list<std::string_view> redis_command, Outcome outcome) {
  ask({.head = protocol::resp::encode(redis_command)}, std::move(outcome));
}

void Contact::on_reply(std::uint32_t, std::string_view reply) {
  const Outcome outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  outcome(reply, nullptr);
}

void Contact::on_failure(std::uint32_t, const Failure& failure) {
  const Outcome outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  outcome({}, &failure);
}

void Contact::hang_up_if_silent(std::chrono::milliseconds time) {
  if (link_.is_idle() || link_.silence() < net::micros(time)) return;
  link_.abort({Failure::kTimeout, endpoint().label, "Connection timed out"});
}

void Contact::resolve() {
  if (resolving_ || site_->loop.now() < next_lookup_) return;
  resolving_ = true;
  next_lookup_ = site_->loop.now() + net::micros(std::chrono::seconds(1));
  net::resolve(site_->loop, endpoint().address,
               lifetime_.guard([this](net::Resolution found) { on_resolved(std::move(found)); }));
}

void Contact::on_resolved(net::Resolution resolution) {
  resolving_ = false;
  looked_up_ = true;
  auto& resolved = site_->endpoint.resolved;
  if (resolution.addresses.empty()) {
    lookup_error_ = resolution.error;
    if (!resolved.empty()) return;
  } else if (std::ranges::is_permutation(resolved, resolution.addresses)) {
    return;
  }
  resolved = std::move(resolution.addresses);
  link_.abort({Failure::kLost, endpoint().label, "its address changed"});
  if (started_) on_doubt_();
}

std::unique_ptr<Link> Contact::open_link() const {
  return std::make_unique<Link>(site_, link_.lane());
}

}  // namespace ringmux::backend
