// One connection's requests in flight. Throws at the first byte of a reply that is not as expected.
#pragma once

#include <chrono>
#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "exchange.h"
#include "histogram.h"
#include "socket.h"

namespace ringmux::bench {

using Clock = std::chrono::steady_clock;

class Client {
 public:
  Client(const Options& options, const Greeting& greeting);

  [[nodiscard]] int fd() const { return socket_.fd(); }
  [[nodiscard]] bool idle() const { return pending_.empty(); }

  // `exchange` must outlive its reply. Its latency counts from `start`.
  void enqueue(const Exchange& exchange, Clock::time_point start);
  void flush();
  // Checks all that has arrived, and returns the number of replies that it completed.
  std::size_t receive(std::span<char> scratch, Histogram& latencies);

 private:
  struct Pending {
    const Exchange* exchange;
    Clock::time_point start;
  };

  void check(std::string_view bytes, Histogram& latencies);

  Socket socket_;
  std::string output_;
  std::size_t written_ = 0;
  std::deque<Pending> pending_;
  std::size_t matched_ = 0;  // Bytes of the oldest pending reply.
};

}  // namespace ringmux::bench
