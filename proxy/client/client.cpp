#include "ringmux/client/client.h"

#include <algorithm>

#include "ringmux/client/login.h"
#include "ringmux/client/roster.h"
#include "ringmux/log/log.h"

namespace ringmux::client {
namespace {

// Input or output up to this size never makes a client wait.
constexpr std::size_t kSmallBacklog = 256 << 10;
// Requests that cannot be sent yet are better left with the kernel.
constexpr std::size_t kReadAhead = 32 << 10;
constexpr std::size_t kLeastInputShare = 4 << 10;

}  // namespace

Client::Client(Roster& roster, Arrival arrival, protocol::Dialect dialect)
    : roster_(roster),
      pool_(roster.pool()),
      slots_(roster.slots()),
      arrival_(std::move(arrival)),
      needs_login_(!pool_.config().users.empty()),
      stalled_(stream().unused() > 0),
      input_ended_(stream().has_ended()) {
  number = roster.next_number();
  switch_lane(dialect, 0);
  stream().set_handler(*this);
  pool_.counters().connections.add();
  pool_.counters().connections_accepted.add();
  if (stalled_ || input_ended_) wake();
}

Client::~Client() { roster_.charge(charge_, 0); }

void Client::switch_lane(protocol::Dialect dialect, std::uint32_t database) {
  database_ = database;
  lane = pool_.lane(dialect, pool_.config().redis_db.value_or(database), number);
}

std::string Client::peer() const { return arrival_.peer.empty() ? stream().peer() : arrival_.peer; }

std::size_t Client::on_data(std::string_view data) {
  if (closing_) return data.size();
  spoke_ = true;
  limit_ = allowance();
  const std::size_t used = dispatch(data);
  stalled_ = used < data.size() && !is_ready() && !closing_;
  window_.note_requests(used);
  pool_.counters().bytes_received.add(used);
  if (used < data.size() || charge_ > 0) {
    if (stalled_ || (used > 0 && transaction_bytes() == 0)) roster_.end_upload(*this);
    // At once, because one turn can read from a thousand clients.
    recharge(data.size() - used);
    wake();
  }
  if (!closing_) return used;
  rare().cut_short = used < data.size();
  return data.size();
}

std::uint32_t Client::open_slot(Style style, std::size_t request_bytes) {
  const std::uint32_t index = slots_.take();
  Slot& slot = slots_[index];
  slot.next = kNoSlot;
  slot.request_bytes = request_bytes;
  slot.started = pool_.loop().now();
  slot.style = style;
  slot.style.muted = style.muted || muted_;
  slot.done = false;
  (pending_++ == 0 ? first_ : slots_[turn].next) = index;
  pending_bytes_ += request_bytes;
  return turn = index;
}

void Client::complete(std::uint32_t index, std::string_view first, std::string_view second) {
  Slot& slot = slots_[index];
  // Even a reply that nobody will read takes its time on a shared link.
  window_.note_reply(first.size() + second.size());
  if (slot.style.muted || !stream().is_open()) first = second = {};
  const std::size_t size = first.size() + second.size();
  const net::Micros waited = pool_.loop().now() - slot.started;
  pool_.counters().observe_latency(waited);
  pool_.counters().bytes_sent.add(size);
  if (slot.request_bytes > 0) {
    if (stalled_) window_.widen();
    pool_.loop().pacer().note_wait(waited, index == turn);
  }

  if (index != first_) {
    slot.reply.assign(first, second);
    slot.done = true;
    held_bytes_ += size;
    if (held_bytes_ > kSmallBacklog) wake();
    return;
  }
  stream().write(first, second);
  for (release_first(); pending_ > 0 && slots_[first_].done; release_first()) {
    const net::Held& held = slots_[first_].reply;
    held_bytes_ -= held.view().size();
    stream().write(held);
  }
  if (pending_ == 0) holding_ = false;
}

void Client::release_first() {
  const Slot& slot = slots_[first_];
  pending_bytes_ -= slot.request_bytes;
  --pending_;
  last_answered_ = slot.started;
  slots_.give(std::exchange(first_, slot.next));
}

void Client::push(std::string_view first, std::string_view second) {
  pool_.counters().bytes_sent.add(first.size() + second.size());
  window_.note_reply(first.size() + second.size());
  stream().write(first, second);
}

bool Client::is_alone() {
  if (pending_ > 0) hold();
  return pending_ == 0;
}

void Client::count(const backend::Failure& failure) {
  pool_.counters().count(failure.kind == backend::Failure::kTimeout ? metrics::Reason::kTimeout
                                                                    : metrics::Reason::kServerDown);
}

// A client that is not reading its replies is still read, or one that writes a whole pipeline first
// would deadlock. But its requests wait here, when that takes less memory than their replies.
bool Client::is_output_bound() const {
  const std::size_t queued = stream().queued();
  if (queued <= kSmallBacklog) return false;
  const backend::Budget& budget = roster_.budget();
  return budget.exceeded() || (window_.replies_outweigh_requests() &&
                               std::cmp_less(stream().unused(), budget.limit / 4 * 3));
}

std::uint32_t Client::allowance() const {
  if (holding_ || !pool_.is_current() || is_output_bound()) return 0;
  return roster_.budget().exceeded() ? 1 : window_.size();
}

bool Client::can_proceed() const {
  return stalled_ && pending_ < allowance() && pending_bytes_ < Window::kBytes;
}

std::size_t Client::input_room() {
  if (closing_) return SIZE_MAX;
  if (last_requests_) return 0;
  const std::size_t unused = stream().unused();
  if (!roster_.budget().exceeded()) {
    // A blocked client is read so that we see it leave.
    if (!stalled_ || is_output_bound() || is_blocked()) return SIZE_MAX;
    return unused < kReadAhead ? kReadAhead : 0;
  }
  const std::size_t share = std::clamp(roster_.input_share(), kLeastInputShare, kSmallBacklog);
  if (unused + transaction_bytes() < share) return share;
  roster_.review_soon();
  return !stalled_ && roster_.may_upload(*this) ? SIZE_MAX : 0;
}

void Client::recharge(std::size_t input) {
  roster_.charge(charge_, input + stream().queued() + held_bytes_ + transaction_bytes());
}

void Client::before_flush() {
  while (rare_ && pending_ > 0) {
    auto& retries = rare_->retries;
    const auto due = std::ranges::find(retries, first_, [](auto& retry) { return retry.first; });
    if (due == retries.end()) break;
    const net::Callback retry = std::move(due->second);
    retries.erase(due);
    retry();
  }
  if (can_proceed()) {
    stalled_ = false;
    stream().replay();
  }
}

// Under load, the replies to requests that came together leave together, unless a server is slow.
bool Client::expects_more_output() {
  constexpr net::Micros kLongestDelay = 5000;
  constexpr std::size_t kWorthAWrite = 16 << 10;
  if (pending_ == 0 || slots_[first_].started != last_answered_) return false;
  const std::size_t queued = stream().queued();
  if (queued == 0 || queued >= kWorthAWrite || !pool_.loop().pacer().is_batching() ||
      pool_.loop().now() - last_answered_ >= kLongestDelay) {
    return false;
  }
  roster_.wake_soon(*this);
  return true;
}

void Client::after_flush() {
  if (removed_) return;
  recharge(stream().unused());
  if (charge_ > 0 && roster_.budget().exceeded()) roster_.relieve(*this);
  if (can_proceed()) return wake();
  stream().set_reading(input_room() > 0);
  if ((input_ended_ || last_requests_) && !stalled_) closing_ = true;
  if (closing_) close_when_done();
}

void Client::when_first(std::uint32_t slot, net::Callback retry) {
  rare().retries.emplace_back(slot, std::move(retry));
  wake();
}

Client::Rare& Client::rare() {
  if (!rare_) rare_ = std::make_unique<Rare>();
  return *rare_;
}

bool Client::is_hoarding() const {
  return stream().is_open() && stream().queued() + held_bytes_ > window_.fair_backlog();
}

bool Client::is_stuck(net::Micros patience) const {
  if (charge_ < kLeastInputShare || !stream().is_open() ||
      pool_.loop().now() - stream().last_active() < patience) {
    return false;
  }
  return stream().queued() > 0 || is_blocked() ||
         (pending_ == 0 && !stalled_ && stream().kernel_input() == 0);
}

void Client::on_eof() {
  pool_.counters().client_eofs.add();
  end_input();
}

// Requests that were read are still run, as they would be by a server.
void Client::on_error(const std::string& cause) {
  log::debug("pool {}: a client left: {}", pool_.config().name, cause);
  if (!input_ended_) pool_.counters().client_errors.add();
  end_input();
}

void Client::end_input() {
  input_ended_ = true;
  roster_.end_upload(*this);
  on_peer_left();
  wake();
}

void Client::finish() {
  closing_ = true;
  stalled_ = false;
  limit_ = 0;
  wake();
}

void Client::drop(std::string_view why) {
  log::warning("pool {}: closing client {}: {}", pool_.config().name, peer(), why);
  finish();
  stream().close();
  for (std::uint32_t index = first_; index != kNoSlot; index = slots_[index].next) {
    if (slots_[index].done) slots_[index].reply = {};
  }
  held_bytes_ = 0;
  roster_.charge(charge_, 0);
  end_input();
}

void Client::close_when_done() {
  if (pending_ > 0 || stream().queued() > 0) return;
  // Closing a socket that has unread input resets it, which throws away replies still on their way.
  if (!input_ended_ &&
      (stream().has_tls() || stream().kernel_input() > 0 || stream().kernel_output() > 0 ||
       (rare_ && (rare_->cut_short || rare_->linger)))) {
    if (rare().linger) return;
    rare_->linger = std::make_unique<net::Timer>(pool_.loop(), [this] { end_input(); });
    rare_->linger->start(std::chrono::seconds(2));
    stream().set_reading(true);
    return stream().end_output();
  }
  removed_ = true;
  stream().close();
  arrival_.pool.reset();
  pool_.counters().connections.subtract();
  roster_.remove(*this);
}

void Client::wind_down(bool hurry) {
  constexpr net::Micros kQuiet = 50'000;
  if (closing_) return;
  on_wind_down();
  const bool at_rest = spoke_ && pending_ == 0 && stream().unused() == 0 &&
                       pool_.loop().now() - stream().last_active() >= kQuiet;
  if ((at_rest && transaction_bytes() == 0 && stream().kernel_input() == 0) ||
      (hurry && (stalled_ || stream().unused() < kSmallBacklog))) {
    last_requests_ = true;
    wake();
  }
}

bool Client::log_in(std::string_view name, std::string_view password) {
  const config::User* found = authenticate(pool_.config().users, name, password);
  if (found == nullptr) {
    pool_.counters().count(metrics::Reason::kAuth);
    log::warning("pool {}: client {} failed to log in", pool_.config().name, peer());
    return false;
  }
  user_ = found;
  return true;
}

void Client::on_topology() {
  const std::vector<config::User>& users = pool_.config().users;
  const bool was_logged_in = is_logged_in();
  needs_login_ = !users.empty();
  if (user_ != nullptr) {
    const auto same = std::ranges::find(users, user_->name, &config::User::name);
    user_ = same == users.end() ? nullptr : &*same;
  }
  if (was_logged_in && !is_logged_in()) return drop("it has lost its access");
  // What is in flight was routed by the old topology, and must not be overtaken.
  hold();
  switch_lane(lane.dialect, database_);
  on_servers_changed();
  if (stalled_) wake();
}

}  // namespace ringmux::client
