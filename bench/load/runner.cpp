#include "runner.h"

#include <fmt/core.h>
#include <sys/epoll.h>

#include <array>
#include <stdexcept>

#include "dialect.h"

namespace ringmux::bench {
namespace {

Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

Runner::Runner(const Options& options)
    : options_(options),
      greeting_(dialects().at(options.dialect).greeting),
      workload_(shapes().at(options.shape)(options)),
      epoll_(checked(epoll_create1(0), "epoll_create1")),
      clients_(options.connections + workload_.subscribers) {
  for (std::size_t index = 0; index < clients_.size(); ++index) {
    connect(index, index < options.connections ? greeting_ : workload_.subscription);
  }
  fill();
  if (workload_.learn != nullptr) workload_.cycle = workload_.learn(options);
}

Histogram Runner::run(double seconds) {
  latencies_ = {};
  const Clock::time_point end = Clock::now() + duration_of(seconds);
  if (options_.rate > 0) {
    run_open_loop(end);
  } else {
    run_closed_loop(end);
  }
  drain();
  return latencies_;
}

void Runner::connect(std::size_t index, const Greeting& greeting) {
  clients_[index].reset();
  clients_[index] = std::make_unique<Client>(options_, greeting);
  // Edge-triggered, so that watching for room to write needs no further epoll_ctl.
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.u64 = index}};
  checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, clients_[index]->fd(), &event), "epoll_ctl");
}

void Runner::fill() {
  constexpr std::size_t kBatch = 500;
  for (const Exchange& exchange : workload_.fill) {
    clients_[0]->enqueue(exchange, Clock::now());
    if (++in_flight_ < kBatch && &exchange != &workload_.fill.back()) continue;
    clients_[0]->flush();
    drain();
  }
}

void Runner::send(std::size_t index, std::size_t count, Clock::time_point start) {
  for (std::size_t i = 0; i < count; ++i) {
    clients_[index]->enqueue(workload_.cycle[next_exchange_], start);
    if (++next_exchange_ == workload_.cycle.size()) next_exchange_ = 0;
    for (const auto& subscriber : std::span(clients_).last(workload_.subscribers)) {
      subscriber->enqueue(workload_.message, start);
    }
  }
  in_flight_ += count * (1 + workload_.subscribers);
  clients_[index]->flush();
}

// As real pipelining clients do, each sends its next batch when the whole of the last is answered.
void Runner::run_closed_loop(Clock::time_point end) {
  for (std::size_t index = 0; index < options_.connections; ++index) {
    send(index, options_.depth, Clock::now());
  }
  while (Clock::now() < end) {
    poll(end);
    for (const std::size_t index : answered_) {
      const Clock::time_point start = Clock::now();
      if (options_.reconnect) connect(index, greeting_);
      send(index, options_.depth, start);
    }
  }
}

// Latency counts from when a request was due, so that a stall shows in all the requests it delays.
void Runner::run_open_loop(Clock::time_point end) {
  const Clock::duration gap = duration_of(1 / options_.rate);
  std::size_t turn = 0;
  for (Clock::time_point due = Clock::now(); due < end && Clock::now() < end + kPatience;) {
    poll(due);
    for (const Clock::time_point now = std::min(Clock::now(), end); due <= now; due += gap) {
      send(turn++ % options_.connections, 1, due);
    }
  }
}

void Runner::drain() {
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (in_flight_ > 0 && Clock::now() < deadline) poll(deadline);
  if (in_flight_ > 0) throw std::runtime_error(fmt::format("{} replies never came", in_flight_));
}

void Runner::poll(Clock::time_point deadline) {
  const std::chrono::nanoseconds wait = std::max(deadline - Clock::now(), Clock::duration{});
  const timespec timeout{wait.count() / std::nano::den, wait.count() % std::nano::den};
  std::array<epoll_event, 256> events;
  const int count = checked(
      epoll_pwait2(epoll_.get(), events.data(), events.size(), &timeout, nullptr), "epoll_pwait2");
  answered_.clear();
  for (const epoll_event& event : std::span(events).first(count)) {
    const std::size_t index = event.data.u64;
    const bool sender = index < options_.connections;
    Client& client = *clients_[index];
    client.flush();
    if ((event.events & EPOLLIN) == 0) continue;
    const std::size_t replies = client.receive(scratch_, sender ? latencies_ : deliveries_);
    in_flight_ -= replies;
    if (sender && replies > 0 && client.idle()) answered_.push_back(index);
  }
}

}  // namespace ringmux::bench
