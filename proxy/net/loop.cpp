#include "ringmux/net/loop.h"

#include <array>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "ringmux/net/buffer.h"
#include "ringmux/net/handle.h"

namespace ringmux::net {

struct Loop::State {
  uv_loop_t loop;
  uv_prepare_t prepare;
  uv_async_t wake;
  std::optional<Timer> trim;
  std::array<char, 256 << 10> read_buffer;
};

Task::~Task() {
  if (position_ != 0) loop_.tasks_[position_ - 1] = nullptr;
}

Loop::Loop() : state_(new State) {
  if (const int error = uv_loop_init(handle())) {
    throw std::system_error(-error, std::generic_category(), "cannot start an event loop");
  }
  state_->prepare.data = state_->wake.data = this;
  uv_prepare_init(handle(), &state_->prepare);
  uv_prepare_start(&state_->prepare,
                   [](uv_prepare_t* hook) { static_cast<Loop*>(hook->data)->end_turn(); });
  uv_async_init(handle(), &state_->wake,
                [](uv_async_t* wake) { static_cast<Loop*>(wake->data)->run_posted(); });
  mailbox_->wake_ = &state_->wake;
  state_->trim.emplace(*this, return_freed_memory);
  update_time();
}

Loop::~Loop() {
  mailbox_->take(true);
  // Destroying a callback may defer another.
  while (!deferred_.empty()) std::exchange(deferred_, {}).clear();
  state_->trim.reset();
  uv_close(as_handle(&state_->prepare), nullptr);
  uv_close(as_handle(&state_->wake), nullptr);
  uv_run(handle(), UV_RUN_DEFAULT);
  uv_loop_close(handle());
}

void Loop::run() { uv_run(handle(), UV_RUN_DEFAULT); }

void Loop::stop() { uv_stop(handle()); }

void Mailbox::post(Callback callback) {
  const std::lock_guard lock(mutex_);
  if (wake_ == nullptr) return;
  posted_.push_back(std::move(callback));
  uv_async_send(wake_);
}

std::vector<Callback> Mailbox::take(bool for_good) {
  const std::lock_guard lock(mutex_);
  if (for_good) wake_ = nullptr;
  return std::exchange(posted_, {});
}

void Loop::run_posted() {
  update_time();
  for (const Callback& callback : mailbox_->take(false)) callback();
}

void Loop::update_time() { now_ = uv_hrtime() / 1000; }

std::span<char> Loop::read_buffer() { return state_->read_buffer; }

uv_loop_s* Loop::handle() { return &state_->loop; }

void Loop::run_tasks() {
  // By index, because a task may schedule others.
  for (std::size_t next = 0; next < tasks_.size();) {
    if (Task* task = tasks_[next++]) {
      task->position_ = 0;
      task->run();
    }
  }
  tasks_.clear();
}

void Loop::flush_if_many() {
  constexpr std::size_t kMany = 56;
  if (tasks_.size() >= kMany) run_tasks();
}

void Loop::end_turn() {
  while (!tasks_.empty() || !deferred_.empty()) {
    run_tasks();
    for (const Callback& callback : std::exchange(deferred_, {})) callback();
  }
  if (take_freed_much()) state_->trim->start_unless_running(std::chrono::seconds(1));
  update_time();
  std::this_thread::sleep_for(pacer_.end_turn(now_));
}

Timer::Timer(Loop& loop, Callback callback)
    : loop_(loop), callback_(std::move(callback)), handle_(new uv_timer_t) {
  uv_timer_init(loop.handle(), handle_);
  handle_->data = this;
}

Timer::~Timer() { close_and_delete(handle_); }

void Timer::start(std::chrono::milliseconds delay) {
  const auto fire = [](uv_timer_t* handle) {
    auto* timer = static_cast<Timer*>(handle->data);
    timer->loop_.update_time();
    const Callback callback = timer->callback_;
    callback();
  };
  uv_update_time(loop_.handle());
  uv_timer_start(handle_, fire, delay.count(), 0);
}

void Timer::start_unless_running(std::chrono::milliseconds delay) {
  if (uv_is_active(as_handle(handle_)) == 0) start(delay);
}

void Timer::stop() { uv_timer_stop(handle_); }

Signal::Signal(Loop& loop, int number, Callback callback)
    : callback_(std::move(callback)), handle_(new uv_signal_t) {
  uv_signal_init(loop.handle(), handle_);
  handle_->data = this;
  uv_signal_start(
      handle_, [](uv_signal_t* handle, int) { static_cast<Signal*>(handle->data)->callback_(); },
      number);
}

Signal::~Signal() { close_and_delete(handle_); }

}  // namespace ringmux::net
