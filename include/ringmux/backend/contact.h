// The control thread's own connection to a server, for questions that are not clients'.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "ringmux/backend/link.h"

namespace ringmux::backend {

// Destroying it drops the questions that wait. Never do that from one of its callbacks.
class Contact final : Receiver {
 public:
  // `on_doubt` is called when the connection fails, or the name resolves to other addresses.
  Contact(net::Loop& loop, Endpoint endpoint, std::function<void()> on_doubt);
  ~Contact() override {
    site_->on_link_failure = [](const Failure&) {};
  }

  void ask(Call call, Outcome outcome);
  void ask(std::initializer_list<std::string_view> redis_command, Outcome outcome);

  // Looks the name up again, at most once a second. A failed lookup keeps the old addresses.
  void resolve();
  void set_access(const Access& access);
  // Fails the questions that wait if the server has said nothing for `time`.
  void hang_up_if_silent(std::chrono::milliseconds time);
  // Another link to the same server.
  [[nodiscard]] std::unique_ptr<Link> open_link() const;

  [[nodiscard]] const Endpoint& endpoint() const { return site_->endpoint; }
  [[nodiscard]] bool awaits_first_lookup() const { return !looked_up_; }
  [[nodiscard]] std::uint32_t generation() const { return link_.generation(); }

 private:
  void on_reply(std::uint32_t, std::string_view reply) override;
  void on_failure(std::uint32_t, const Failure& failure) override;
  void on_resolved(net::Resolution resolution);

  std::shared_ptr<Site> site_;
  std::function<void()> on_doubt_;
  Link link_;
  std::deque<Outcome> outcomes_;
  std::string lookup_error_ = "its name is not resolved yet";
  net::Micros next_lookup_ = 0;
  bool resolving_ = false;
  bool looked_up_ = false;
  bool started_ = false;
  net::Lifetime lifetime_;
};

}  // namespace ringmux::backend
