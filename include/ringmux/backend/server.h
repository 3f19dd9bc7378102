// One worker's connections to one server: the links that clients share, and those they lease.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ringmux/backend/link.h"
#include "ringmux/net/socket.h"

namespace ringmux::backend {

class Server {
 public:
  explicit Server(std::shared_ptr<Site> site);

  // Returns false if the link is past its byte budget, and the sender should wait for its replies.
  bool send(const Lane& lane, const Call& call) {
    Link* link = lane.index < shared_.size() ? shared_[lane.index].get() : nullptr;
    if (link == nullptr || down_ || link->unsent_bytes() + call.size() > kLinkBudget) {
      return send_slowly(lane, call);
    }
    link->send(call);
    return true;
  }

  // A server that is down fails what waits on its shared links, and then fails fast.
  void set_down(const std::optional<Failure>& why);
  // Fails leased links too.
  void abort(const Failure& why);
  // Keeps `token` until every request now on a shared link has its outcome.
  void fence(const std::shared_ptr<void>& token);

  [[nodiscard]] const std::optional<Failure>& down() const { return down_; }
  [[nodiscard]] bool is_idle() const;
  Endpoint& endpoint() { return site_->endpoint; }

 private:
  friend class Lease;
  static constexpr std::size_t kLinkBudget = 4 << 20;

  bool send_slowly(const Lane& lane, const Call& call);
  static bool is_stuck(const Link& link);
  void review_backlog();

  std::shared_ptr<Site> site_;
  std::optional<Failure> down_;
  std::vector<std::unique_ptr<Link>> shared_;  // By lane.
  std::vector<std::unique_ptr<Link>> spare_;
  std::vector<Link*> leased_;
  Meter stuck_meter_;
  std::size_t stuck_bytes_ = 0;
  net::Timer review_;
};

// A link that one client has to itself. It goes back for reuse if it is left clean.
class Lease {
 public:
  static constexpr std::size_t kMostSpare = 32;

  // Returns null, and says why, if the server is down or already has `limit` leases.
  static std::unique_ptr<Lease> take(std::shared_ptr<Server> server, const Lane& lane,
                                     std::size_t limit, Failure& why);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  [[nodiscard]] Link& link() const { return *link_; }
  [[nodiscard]] Server& server() const { return *server_; }

 private:
  Lease() = default;

  std::shared_ptr<Server> server_;
  std::unique_ptr<Link> link_;
  net::Quota::Permit descriptor_;
};

}  // namespace ringmux::backend
