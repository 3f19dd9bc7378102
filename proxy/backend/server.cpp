#include "ringmux/backend/server.h"

#include <algorithm>

#include "ringmux/backend/handshake.h"

namespace ringmux::backend {
namespace {

constexpr net::Micros kStuckAfter = 150'000;
constexpr std::chrono::milliseconds kReviewEvery(20);

}  // namespace

Server::Server(std::shared_ptr<Site> site)
    : site_(std::move(site)),
      stuck_meter_(site_->budget->in_stuck_links),
      review_(site_->loop, [this] { review_backlog(); }) {}

bool Server::send_slowly(const Lane& lane, const Call& call) {
  if (down_) {
    call.receiver->on_failure(call.token, *down_);
    return true;
  }
  if (lane.index >= shared_.size()) shared_.resize(lane.index + 1);
  std::unique_ptr<Link>& link = shared_[lane.index];
  if (!link) link = std::make_unique<Link>(site_, lane);

  // Making each sender wait does not bound the queue when there are thousands of them.
  if (call.size() >= Link::kLargeRequest && is_stuck(*link) && site_->budget->exceeded()) {
    call.receiver->on_failure(call.token,
                              {Failure::kTimeout, endpoint().label, "No buffer space available"});
    return true;
  }
  link->send(call);
  if (link->unsent_bytes() <= kLinkBudget) return true;
  link->report_queue();
  review_.start_unless_running(kReviewEvery);
  return false;
}

bool Server::is_stuck(const Link& link) {
  return link.unsent_bytes() > kLinkBudget && link.standstill() > kStuckAfter;
}

void Server::review_backlog() {
  std::size_t stuck = 0;
  for (const auto& link : shared_) {
    if (!link || link->unsent_bytes() <= kLinkBudget) continue;
    if (is_stuck(*link)) stuck += link->unsent_bytes();
    review_.start(kReviewEvery);
  }
  stuck_meter_.set(stuck_bytes_, stuck);
}

void Server::set_down(const std::optional<Failure>& why) {
  down_ = why;
  if (!why) return;
  for (const auto& link : shared_) {
    if (link) link->abort(*why);
  }
  spare_.clear();
}

void Server::abort(const Failure& why) {
  set_down(why);
  for (Link* link : std::vector(leased_)) link->abort(why);
}

void Server::fence(const std::shared_ptr<void>& token) {
  for (const auto& link : shared_) {
    if (!link || link->is_idle()) continue;
    link->send(ping(link->lane().dialect, once([token](std::string_view, const Failure*) {})));
  }
}

bool Server::is_idle() const {
  return leased_.empty() &&
         std::ranges::all_of(shared_, [](const auto& link) { return !link || link->is_idle(); });
}

std::unique_ptr<Lease> Lease::take(std::shared_ptr<Server> server, const Lane& lane,
                                   std::size_t limit, Failure& why) {
  net::Quota::Permit descriptor = net::client_descriptors().take();
  if (server->down_ || !descriptor || server->leased_.size() >= limit) {
    why = server->down_.value_or(
        Failure{Failure::kUnreachable, server->endpoint().label,
                descriptor ? "all connections that server_leases allows are in use"
                           : "Too many open files"});
    return nullptr;
  }
  std::unique_ptr<Lease> lease(new Lease);
  auto& spare = server->spare_;
  const auto found = std::find_if(spare.rbegin(), spare.rend(), [&lane](const auto& link) {
    return link->lane().dialect == lane.dialect && link->lane().database == lane.database &&
           link->is_idle();
  });
  if (found == spare.rend()) {
    lease->link_ = std::make_unique<Link>(server->site_, lane);
  } else {
    lease->link_ = std::move(*found);
    spare.erase(std::next(found).base());
  }
  server->leased_.push_back(lease->link_.get());
  lease->server_ = std::move(server);
  lease->descriptor_ = std::move(descriptor);
  return lease;
}

Lease::~Lease() {
  std::erase(server_->leased_, link_.get());
  if (link_->is_reusable() && !server_->down_ && server_->spare_.size() < kMostSpare) {
    link_->set_patient(false);
    server_->spare_.push_back(std::move(link_));
  } else {
    // The link may be on the stack.
    link_->close();
    server_->site_->loop.dispose(std::move(link_));
  }
}

}  // namespace ringmux::backend
