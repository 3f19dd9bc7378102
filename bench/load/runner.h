// The event loop that drives a workload through many clients.
#pragma once

#include <memory>
#include <vector>

#include "client.h"
#include "histogram.h"
#include "options.h"
#include "workload.h"

namespace ringmux::bench {

class Runner {
 public:
  // Stores the workload's data, and connects every client.
  explicit Runner(const Options& options);

  // Sends for `seconds`, then waits for the last reply. So nothing is in flight before or after,
  // and the CPU time of the call belongs to exactly the requests that it returns.
  Histogram run(double seconds);

 private:
  void connect(std::size_t index, const Greeting& greeting);
  void fill();
  void send(std::size_t index, std::size_t count, Clock::time_point start);
  void run_closed_loop(Clock::time_point end);
  void run_open_loop(Clock::time_point end);
  void drain();
  // Handles one round of events, waiting for them until `deadline` at most.
  void poll(Clock::time_point deadline);

  Options options_;
  Greeting greeting_;
  Workload workload_;
  Descriptor epoll_;
  // The clients that send, and after them the subscribers.
  std::vector<std::unique_ptr<Client>> clients_;
  std::vector<std::size_t> answered_;  // Senders that the last poll left with nothing in flight.
  std::vector<char> scratch_ = std::vector<char>(256 << 10);
  std::size_t next_exchange_ = 0;
  std::size_t in_flight_ = 0;
  Histogram latencies_;
  Histogram deliveries_;  // Messages to subscribers are checked, but are not requests.
};

}  // namespace ringmux::bench
