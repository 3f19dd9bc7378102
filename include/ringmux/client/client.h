// One client connection, in any protocol: the order of its replies, its back-pressure and its end.
//
// It outlives its socket until every request has had its outcome, so whoever holds one of its slots
// may hold a plain reference to it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/client/slots.h"
#include "ringmux/client/window.h"
#include "ringmux/net/stream.h"
#include "ringmux/routing/pool.h"

namespace ringmux::client {

class Roster;

struct Arrival {
  std::unique_ptr<net::Stream> stream;
  std::string peer;  // From a PROXY header, if there was one.
  net::Quota::Permit descriptor;
  net::Quota::Permit worker;
  net::Quota::Permit pool;
};

class Client : public routing::Sender, public backend::Receiver, net::Stream::Handler {
 public:
  Client(Roster& roster, Arrival arrival, protocol::Dialect dialect);
  ~Client() override;

  // Reserves the next place in the order of replies. It must be completed exactly once.
  std::uint32_t open_slot(Style style = {}, std::size_t request_bytes = 0);
  void complete(std::uint32_t slot, std::string_view first, std::string_view second = {});
  // A reply that the proxy makes itself.
  void reply(std::string_view bytes) { complete(open_slot(), bytes); }
  // Bytes that answer no request.
  void push(std::string_view first, std::string_view second = {});
  void send(routing::Place place, const backend::Call& call, routing::Intent intent) {
    if (!pool_.send(place, call, *this, intent)) hold();
  }
  // Takes no more requests until those in flight are answered.
  void hold() {
    holding_ = pending_ > 0;
    limit_ = 0;
  }
  // Holds, and returns false, if any request is in flight.
  bool is_alone();
  // Answers what is in flight, ignores the rest, and closes.
  void finish();
  void drop(std::string_view why);
  void count(const backend::Failure& failure);

  [[nodiscard]] routing::Pool& pool() const { return pool_; }
  [[nodiscard]] Roster& roster() const { return roster_; }
  [[nodiscard]] std::string peer() const;
  [[nodiscard]] bool has_left() const { return input_ended_; }

  // The roster calls these.
  void on_topology();
  void wind_down(bool hurry);
  void wake() { stream().schedule(); }
  [[nodiscard]] std::size_t charge() const { return charge_; }
  // Holds more unread replies than its window explains.
  [[nodiscard]] bool is_hoarding() const;
  // Holds memory, and for `patience` has done nothing that would free it.
  [[nodiscard]] bool is_stuck(net::Micros patience) const;
  [[nodiscard]] std::size_t unread_bytes() const { return stream().queued(); }
  std::uint32_t roster_index = 0;
  bool in_upload_line = false;
  bool wakes_soon = false;

 protected:
  // Takes whole requests while is_ready(), and returns the bytes that it used.
  virtual std::size_t dispatch(std::string_view data) = 0;
  virtual void on_servers_changed() {}
  virtual void on_peer_left() {}
  virtual void on_wind_down() {}
  [[nodiscard]] virtual bool is_blocked() const { return false; }
  [[nodiscard]] virtual std::size_t transaction_bytes() const { return 0; }

  [[nodiscard]] bool is_ready() const {
    return pending_ < limit_ && pending_bytes_ < Window::kBytes;
  }
  [[nodiscard]] bool has_pending() const { return pending_ > 0; }
  Slot& slot_at(std::uint32_t index) { return slots_[index]; }
  [[nodiscard]] net::Stream& stream() const { return *arrival_.stream; }
  // The client must be alone, or its requests could change order.
  void switch_lane(protocol::Dialect dialect, std::uint32_t database);
  [[nodiscard]] std::uint32_t database() const { return database_; }

  bool log_in(std::string_view name, std::string_view password);
  void log_out() { user_ = nullptr; }
  [[nodiscard]] const config::User* user() const { return user_; }
  [[nodiscard]] bool is_logged_in() const { return user_ != nullptr || !needs_login_; }
  [[nodiscard]] bool is_read_only() const { return user_ != nullptr && user_->read_only; }

  bool muted_ = false;  // Slots opened now give no reply.

 private:
  // What few clients need.
  struct Rare {
    std::vector<std::pair<std::uint32_t, net::Callback>> retries;
    std::unique_ptr<net::Timer> linger;
    bool cut_short = false;  // It was still sending when it was told to finish.
  };

  std::size_t on_data(std::string_view data) override;
  void on_eof() override;
  void on_error(const std::string& cause) override;
  std::size_t input_room() override;
  void before_flush() override;
  void after_flush() override;
  bool expects_more_output() override;
  void when_first(std::uint32_t slot, net::Callback retry) override;

  void release_first();
  [[nodiscard]] bool is_output_bound() const;
  [[nodiscard]] std::uint32_t allowance() const;
  [[nodiscard]] bool can_proceed() const;
  void recharge(std::size_t input);
  void end_input();
  void close_when_done();
  Rare& rare();

  Roster& roster_;
  routing::Pool& pool_;
  Slots& slots_;
  Arrival arrival_;
  std::uint32_t first_ = kNoSlot;
  std::uint32_t pending_ = 0;
  std::uint32_t limit_ = 0;  // On `pending_`, while dispatching.
  std::uint32_t database_ = 0;
  std::size_t pending_bytes_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t charge_ = 0;
  net::Micros last_answered_ = 0;  // When the request that was last answered arrived.
  Window window_;
  const config::User* user_ = nullptr;
  std::unique_ptr<Rare> rare_;
  bool needs_login_ = false;
  bool holding_ = false;
  bool stalled_ = false;  // Input waits because the client was not ready.
  bool spoke_ = false;
  bool last_requests_ = false;
  bool input_ended_ = false;
  bool closing_ = false;
  bool removed_ = false;
};

}  // namespace ringmux::client
