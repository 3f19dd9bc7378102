#include "ringmux/backend/link.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "ringmux/backend/handshake.h"

namespace ringmux::backend {
namespace {

// A link this quiet is pinged, so that a request is not the first to find it dead.
constexpr std::chrono::seconds kIdleCheck(15);
constexpr std::size_t kLongestListedLine = 8 << 10;

}  // namespace

Link::Link(std::shared_ptr<Site> site, const Lane& lane)
    : site_(std::move(site)),
      lane_(lane),
      stream_(site_->loop, *this),
      get_line_(lane.dialect == protocol::Dialect::kText ? std::make_unique<GetLine>() : nullptr),
      timer_(site_->loop, [this] { on_timer(); }) {}

void Link::send(const Call& call) {
  if (waiters_.empty()) start_waiting();
  std::size_t bytes = call.key.size() + 1;
  if (call.expect == protocol::Expect::kValue) {
    if (!get_line_->add(call)) {
      end_get_line();
      get_line_->add(call);
    }
    matcher_.expect_key(call.key);
    stream_.schedule();
  } else {
    end_get_line();
    matcher_.expect(call.expect, call.tag);
    put(call.head, call.body);
    bytes = call.head.size() + call.body.size();
  }
  waiters_.push({call.receiver, call.token, static_cast<std::uint32_t>(bytes)});
  waiting_bytes_ += bytes;
  site_->counters->requests.add();
  // A large request is written at once, and may be refused before the turn ends.
  if (bytes >= kLargeRequest && state_ == State::kReady) sent_ = waiters_.size();
}

void Link::put(std::string_view head, std::string_view body) {
  total_bytes_ += head.size() + body.size();
  site_->counters->request_bytes.add(head.size() + body.size());
  if (state_ == State::kReady) return stream_.write(head, body);
  held_back_.append(head);
  held_back_.append(body);
  stream_.schedule();
}

void Link::end_get_line() {
  if (!get_line_ || !get_line_->is_open()) return;
  matcher_.end_line();
  put(get_line_->close());
}

void Link::before_flush() {
  end_get_line();
  if (state_ == State::kReady) sent_ = waiters_.size();
}

void Link::after_flush() {
  if (ending_ && state_ == State::kReady && stream_.queued() == 0) stream_.end_output();
  report_queue();
}

void Link::end_requests() {
  ending_ = true;
  set_patient(false);
  stream_.schedule();
}

void Link::connect() {
  state_ = State::kConnecting;
  const auto& resolved = site_->endpoint.resolved;
  stream_.connect(next_address_ < resolved.size() ? resolved[next_address_] : net::SocketAddress());
  ++next_address_;
}

bool Link::try_next_address() {
  if (state_ != State::kConnecting || next_address_ >= site_->endpoint.resolved.size())
    return false;
  stream_.close();
  connect();
  watching_ = false;
  start_waiting();
  return true;
}

void Link::on_connected() {
  const Endpoint& endpoint = site_->endpoint;
  state_ = State::kGreeting;
  site_->counters->connections.add();
  if (endpoint.access.tls) stream_.start_tls(*endpoint.access.tls, endpoint.address.host);
  const Handshake handshake(endpoint, lane_);
  if (handshake.replies == 0) return become_ready();
  stream_.write(handshake.request);
}

std::size_t Link::read_handshake(std::string_view data) {
  std::string refusal;
  const protocol::Framing framing = Handshake(site_->endpoint, lane_).judge(data, refusal);
  if (framing == protocol::Framing::kIncomplete) return 0;
  if (framing == protocol::Framing::kComplete) {
    become_ready();
  } else {
    fail(Failure::kLost, refusal, site_->counters->errors);
  }
  return data.size();
}

void Link::become_ready() {
  state_ = State::kReady;
  stream_.write(held_back_);
}

std::size_t Link::on_data(std::string_view data) {
  progress_at_ = site_->loop.now();
  if (state_ != State::kReady) return read_handshake(data);
  if (tap_ != nullptr) return read_tapped(data);

  // All are matched before any is delivered, so a surplus reply among them harms nobody.
  thread_local std::vector<std::string_view> scratch;
  std::vector<std::string_view>& replies = scratch;
  replies.clear();
  std::size_t used = 0;
  if (!matcher_.match(data, sent_, replies, used)) {
    fail(Failure::kLost, "Protocol error", site_->counters->errors);
    return 0;
  }
  site_->counters->replies.add(replies.size());
  site_->counters->reply_bytes.add(used);
  const std::uint32_t generation = generation_;
  for (const std::string_view reply : replies) {
    deliver(reply);
    if (generation != generation_) break;
  }
  report_queue();
  return used;
}

std::size_t Link::read_tapped(std::string_view data) {
  const std::uint32_t generation = generation_;
  std::size_t used = 0;
  while (generation == generation_ && used < data.size()) {
    std::size_t size = 0;
    const protocol::Framing framing = frame_tapped(data.substr(used), size);
    if (framing == protocol::Framing::kIncomplete) break;
    const std::string_view frame = data.substr(used, size);
    used += size;
    if (framing == protocol::Framing::kComplete && tap_->on_frame(*this, frame)) continue;
    if (framing == protocol::Framing::kInvalid || sent_ == 0) {
      fail(Failure::kLost, "Protocol error", site_->counters->errors);
    } else {
      matcher_ = {};  // Nothing reads it on a tapped link.
      site_->counters->replies.add();
      deliver(frame);
    }
  }
  site_->counters->reply_bytes.add(used);
  report_queue();
  return used;
}

protocol::Framing Link::frame_tapped(std::string_view data, std::size_t& size) {
  if (lane_.dialect != protocol::Dialect::kText) return tap_framer_.frame(data, 1, size);
  // The lines of memcached's listings end in a bare LF.
  size = data.substr(0, kLongestListedLine).find('\n') + 1;
  if (size > 0) return protocol::Framing::kComplete;
  return data.size() < kLongestListedLine ? protocol::Framing::kIncomplete
                                          : protocol::Framing::kInvalid;
}

void Link::deliver(std::string_view reply) {
  const Waiter waiter = waiters_[0];
  waiters_.pop();
  --sent_;
  waiting_bytes_ -= waiter.bytes;
  waiter.receiver->on_reply(waiter.token, reply);
}

void Link::set_patient(bool patient) {
  patient_ = patient;
  if (!patient && !is_idle()) start_waiting();
}

void Link::start_waiting() {
  progress_at_ = site_->loop.now();
  if (state_ == State::kClosed) connect();
  if (std::exchange(watching_, true)) return;
  timer_.start(std::chrono::milliseconds(1));
}

void Link::on_timer() {
  using std::chrono::milliseconds;
  const Access& access = site_->endpoint.access;
  const milliseconds timeout =
      state_ == State::kConnecting ? access.connect_timeout : access.timeout;
  if (is_idle() && !watching_ && silence() >= net::micros(kIdleCheck)) {
    return send(ping(lane_.dialect, nobody()));
  }
  // Under steady traffic the timer keeps running, so that no request has to start it.
  const bool quiet = is_idle() && silence() >= net::micros(timeout) / 4;
  if (quiet || timeout.count() == 0 || (patient_ && state_ == State::kReady)) {
    watching_ = timeout.count() == 0 && silence() < net::micros(kIdleCheck);
    return timer_.start(kIdleCheck);
  }
  if (!is_idle() && (large_request_advanced() || stream_.kernel_input() > 0)) {
    progress_at_ = site_->loop.now();
  }
  if (silence() < net::micros(timeout)) {
    const milliseconds left = timeout - milliseconds(silence() / 1000);
    return timer_.start(std::clamp(timeout / 4, milliseconds(1), left));
  }
  if (!try_next_address()) {
    fail(Failure::kTimeout, "Connection timed out", site_->counters->timeouts);
  }
}

// A frozen server's kernel goes on taking bytes, so only those of the oldest request count.
bool Link::large_request_advanced() {
  if (state_ != State::kReady || waiters_[0].bytes < kLargeRequest) return false;
  const std::uint64_t end_of_oldest = total_bytes_ - waiting_bytes_ + waiters_[0].bytes;
  const std::uint64_t pending = stream_.queued() + stream_.kernel_output();
  const std::uint64_t delivered =
      std::min(total_bytes_ - std::min(total_bytes_, pending), end_of_oldest);
  return delivered > std::exchange(delivered_bytes_, std::max(delivered, delivered_bytes_));
}

void Link::on_eof() { fail(Failure::kLost, "Connection reset by peer", site_->counters->eofs); }

void Link::on_error(const std::string& cause) {
  if (try_next_address()) return;
  fail(state_ == State::kConnecting ? Failure::kUnreachable : Failure::kLost, cause,
       site_->counters->errors);
}

void Link::fail(Failure::Kind kind, std::string cause, metrics::Counter& counter) {
  const Failure failure{kind, site_->endpoint.label, std::move(cause)};
  if (!ending_) {
    counter.add();
    site_->on_link_failure(failure);
  }
  abort(failure);
}

void Link::abort(const Failure& failure) {
  const protocol::Fifo<Waiter> waiters = std::exchange(waiters_, {});
  Tap* const tap = tap_;
  if (!waiters.empty()) stream_.reset();
  close();
  if (tap != nullptr) tap->on_lost(*this);
  for (std::size_t i = 0; i < waiters.size(); ++i) {
    waiters[i].receiver->on_failure(waiters[i].token, failure);
  }
}

void Link::close() {
  if (state_ >= State::kGreeting) site_->counters->connections.subtract();
  state_ = State::kClosed;
  ++generation_;
  stream_.close();
  timer_.stop();
  held_back_.consume(held_back_.size());
  if (get_line_) get_line_->close();
  waiters_ = {};
  matcher_ = {};
  tap_framer_ = {};
  tap_ = nullptr;
  watching_ = ending_ = false;
  sent_ = waiting_bytes_ = total_bytes_ = delivered_bytes_ = next_address_ = 0;
  report_queue();
}

void Link::report_queue() {
  const auto report = [](metrics::Counter& gauge, std::size_t& reported, std::size_t value) {
    gauge.add(value - std::exchange(reported, value));
  };
  metrics::ServerCounters& counters = *site_->counters;
  report(counters.queue_depth, reported_.depth, waiters_.size());
  report(counters.queue_bytes, reported_.bytes, waiting_bytes_);
  report(counters.unsent_depth, reported_.unsent_depth, waiters_.size() - sent_);
  report(counters.unsent_bytes, reported_.unsent_bytes, unsent_bytes());
  site_->meter.set(charge_, unsent_bytes());
}

}  // namespace ringmux::backend
