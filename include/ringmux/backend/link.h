// One pipelined connection to a server. It connects when it is first used, and again after a
// failure. Whenever its place in the replies is in doubt, it closes and fails all that waits.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "ringmux/backend/call.h"
#include "ringmux/backend/get_line.h"
#include "ringmux/backend/site.h"
#include "ringmux/net/stream.h"
#include "ringmux/protocol/fifo.h"
#include "ringmux/protocol/matcher.h"

namespace ringmux::backend {

class Link final : net::Stream::Handler {
 public:
  // Sees frames before they are taken for replies, on a link whose server sends a stream of them.
  class Tap {
   public:
    virtual ~Tap() = default;
    // Returns whether it took the frame.
    virtual bool on_frame(Link& link, std::string_view frame) = 0;
    virtual void on_lost(Link& link) = 0;
  };

  static constexpr std::size_t kLargeRequest = 16 << 10;

  Link(std::shared_ptr<Site> site, const Lane& lane);
  ~Link() override { close(); }

  void send(const Call& call);
  void set_tap(Tap* tap) { tap_ = tap; }
  // A patient link waits for ever for a reply, as a blocking command needs.
  void set_patient(bool patient);
  // Tells the server, once all is sent, that nothing follows. It answers what it can, and closes.
  void end_requests();

  void abort(const Failure& failure);
  // Closes without telling those who wait.
  void close();
  // Updates the gauges and the pool's budget, which otherwise waits for the end of the turn.
  void report_queue();

  [[nodiscard]] const Lane& lane() const { return lane_; }
  [[nodiscard]] bool is_idle() const { return waiters_.empty(); }
  [[nodiscard]] bool is_reusable() const {
    return state_ == State::kReady && is_idle() && tap_ == nullptr && !ending_;
  }
  [[nodiscard]] std::size_t unsent_bytes() const { return held_back_.size() + stream_.queued(); }
  // How long no byte has moved in either direction.
  [[nodiscard]] net::Micros standstill() const { return site_->loop.now() - stream_.last_active(); }
  [[nodiscard]] net::Micros silence() const { return site_->loop.now() - progress_at_; }
  // Changes whenever the connection, and so all state on the server, is lost.
  [[nodiscard]] std::uint32_t generation() const { return generation_; }

 private:
  enum class State : std::uint8_t { kClosed, kConnecting, kGreeting, kReady };

  struct Waiter {
    Receiver* receiver;
    std::uint32_t token;
    std::uint32_t bytes;
  };

  std::size_t on_data(std::string_view data) override;
  void on_eof() override;
  void on_error(const std::string& cause) override;
  void on_connected() override;
  void before_flush() override;
  void after_flush() override;

  void connect();
  bool try_next_address();
  void become_ready();
  std::size_t read_handshake(std::string_view data);
  std::size_t read_tapped(std::string_view data);
  protocol::Framing frame_tapped(std::string_view data, std::size_t& size);
  void deliver(std::string_view reply);
  void put(std::string_view head, std::string_view body = {});
  void end_get_line();
  void start_waiting();
  void on_timer();
  bool large_request_advanced();
  void fail(Failure::Kind kind, std::string cause, metrics::Counter& counter);

  std::shared_ptr<Site> site_;
  Lane lane_;
  State state_ = State::kClosed;
  bool watching_ = false;  // The timer is set for a timeout, rather than for an idle check.
  bool patient_ = false;
  bool ending_ = false;
  std::uint32_t generation_ = 0;
  std::uint32_t next_address_ = 0;
  net::Stream stream_;
  net::ByteQueue held_back_;  // Until the handshake has succeeded.
  protocol::Fifo<Waiter> waiters_;
  protocol::Matcher matcher_;
  std::unique_ptr<GetLine> get_line_;
  Tap* tap_ = nullptr;
  protocol::resp::ReplyFramer tap_framer_;

  std::size_t sent_ = 0;  // Waiters whose request the server may have seen.
  std::size_t waiting_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t delivered_bytes_ = 0;
  net::Micros progress_at_ = 0;
  net::Timer timer_;
  std::size_t charge_ = 0;
  struct {
    std::size_t depth, bytes, unsent_depth, unsent_bytes;
  } reported_{};
};

}  // namespace ringmux::backend
