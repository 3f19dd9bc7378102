// Keeps one program running, and makes sure that it does not outlive this process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace ringmux::app {

// The kernel signals a child when the *thread* that forked it ends, so each Child has a thread of
// its own. That thread sleeps on the program's output, and copies it to the log.
class Child {
 public:
  struct Command {
    std::string label;  // Names it in the log.
    std::vector<std::string> arguments;
    std::string package;  // What to install if the program is missing.
    int stop_signal = SIGKILL;
    int input = -1;  // Its standard input, and the only descriptor it inherits. -1 is /dev/null.
  };

  explicit Child(Command command);
  // Stops the program and waits for it.
  ~Child();

  // Sends the stop signal without waiting, so that many children can stop at once.
  void stop();
  // Replaces the arguments for later restarts.
  void set_arguments(std::vector<std::string> arguments);
  // Why the program last ended, if it ever has.
  [[nodiscard]] std::optional<std::string> last_exit() const;

 private:
  using Clock = std::chrono::steady_clock;

  void supervise();
  std::string run_once();
  std::string relay_output(int pipe);

  mutable std::mutex mutex_;
  std::condition_variable stop_requested_;
  Command command_;
  bool stopping_ = false;
  pid_t pid_ = 0;  // Cleared before the process is reaped, so it never names a stranger.
  std::optional<std::string> last_exit_;
  std::thread thread_;
};

}  // namespace ringmux::app
