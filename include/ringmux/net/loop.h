// One thread's event loop, and the timers and signals that run on it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "ringmux/net/pacer.h"

struct uv_async_s;
struct uv_loop_s;
struct uv_timer_s;
struct uv_signal_s;

namespace ringmux::net {

using Callback = std::function<void()>;
using Micros = std::uint64_t;

constexpr Micros micros(std::chrono::microseconds duration) { return duration.count(); }

class Loop;

// Work that runs once at the end of a turn, however often it was scheduled during it.
class Task {
 public:
  explicit Task(Loop& loop) : loop_(loop) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task();

  inline void schedule();
  [[nodiscard]] Loop& loop() const { return loop_; }

 private:
  friend class Loop;
  virtual void run() = 0;

  Loop& loop_;
  std::uint32_t position_ = 0;  // In the loop's list, from 1. 0 when not scheduled.
};

// Carries callbacks to a loop from any thread. It drops them once the loop is gone.
class Mailbox {
 public:
  void post(Callback callback);

 private:
  friend class Loop;
  std::vector<Callback> take(bool for_good);

  std::mutex mutex_;
  std::vector<Callback> posted_;
  uv_async_s* wake_ = nullptr;
};

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  void run();
  void stop();

  // Runs `callback` on the loop. This is the one method that other threads may call.
  void post(Callback callback) { mailbox_->post(std::move(callback)); }
  [[nodiscard]] std::shared_ptr<Mailbox> mailbox() const { return mailbox_; }
  // Runs `callback` at the end of this turn, when no other callback is on the stack.
  void defer(Callback callback) { deferred_.push_back(std::move(callback)); }
  template <typename T>
  void dispose(std::unique_ptr<T> object) {
    defer([doomed = std::shared_ptr<T>(std::move(object))] {});
  }

  // When the event now being handled began.
  [[nodiscard]] Micros now() const { return now_; }
  void update_time();

  // Runs the tasks early when there are many, while their bytes are still in the cache.
  void flush_if_many();

  Pacer& pacer() { return pacer_; }
  // Every stream reads into this, and copies out only what its handler leaves.
  std::span<char> read_buffer();
  uv_loop_s* handle();

 private:
  friend class Task;
  struct State;

  void run_tasks();
  void end_turn();
  void run_posted();

  std::unique_ptr<State> state_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::vector<Task*> tasks_;
  std::vector<Callback> deferred_;
  Micros now_ = 0;
  Pacer pacer_;
};

void Task::schedule() {
  if (position_ != 0) return;
  loop_.tasks_.push_back(this);
  position_ = loop_.tasks_.size();
}

// Fires once per start(). Its callback may destroy it.
class Timer {
 public:
  Timer(Loop& loop, Callback callback);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  void start(std::chrono::milliseconds delay);
  void start_unless_running(std::chrono::milliseconds delay);
  void stop();

 private:
  Loop& loop_;
  Callback callback_;
  uv_timer_s* handle_;
};

class Signal {
 public:
  Signal(Loop& loop, int number, Callback callback);
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;
  ~Signal();

 private:
  Callback callback_;
  uv_signal_s* handle_;
};

// Wraps callbacks so that they do nothing once their owner has gone, or has called cancel().
class Lifetime {
 public:
  template <typename F>
  auto guard(F callback) const {
    return [alive = std::weak_ptr(token_), callback = std::move(callback)](auto&&... args) {
      if (!alive.expired()) callback(std::forward<decltype(args)>(args)...);
    };
  }
  void cancel() { token_ = std::make_shared<char>(); }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace ringmux::net
