#include "ringmux/app/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "ringmux/app/descriptor.h"
#include "ringmux/log/log.h"

namespace ringmux::app {
namespace {

constexpr int kCannotExecute = 127;
constexpr std::chrono::milliseconds kFirstRestartDelay{50};
constexpr std::chrono::milliseconds kLastRestartDelay{5000};
constexpr std::chrono::seconds kHealthyRun{10};
// What a server prints this soon after its start is a banner, not news.
constexpr std::chrono::seconds kBannerTime{1};

// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become(char* const* argv, int input, int output, int stop_signal, pid_t parent) {
  // A group of its own keeps the terminal's Ctrl-C away, so that the proxy can drain first.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, stop_signal);
  if (getppid() != parent) _exit(EXIT_FAILURE);

  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);

  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);

  execvp(argv[0], argv);
  _exit(kCannotExecute);
}

pid_t spawn(Child::Command command, int output) {
  std::vector<char*> argv;
  argv.reserve(command.arguments.size() + 1);
  for (std::string& argument : command.arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const Descriptor null = Descriptor::open("/dev/null", O_RDONLY);
  const int input = command.input >= 0 ? command.input : null.get();

  const pid_t parent = getpid();
  const pid_t pid = or_throw(fork(), "cannot fork");
  if (pid == 0) become(argv.data(), input, output, command.stop_signal, parent);
  return pid;
}

std::string describe_exit(const Child::Command& command, int status, const std::string& output) {
  const std::string& program = command.arguments.front();
  if (WIFSIGNALED(status)) {
    return fmt::format("{} was ended by signal {}", program, WTERMSIG(status));
  }
  if (WEXITSTATUS(status) == kCannotExecute && output.empty()) {
    return fmt::format("cannot run {}: install the package '{}'", program, command.package);
  }
  return fmt::format("{} exited with status {}; its last output was \"{}\"", program,
                     WEXITSTATUS(status), output);
}

}  // namespace

Child::Child(Command command) : command_(std::move(command)), thread_([this] { supervise(); }) {}

Child::~Child() {
  stop();
  thread_.join();
}

void Child::stop() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  stop_requested_.notify_one();
  if (pid_ == 0) return;
  kill(pid_, command_.stop_signal);
  kill(pid_, SIGCONT);  // A frozen server could not act on the first signal.
}

void Child::set_arguments(std::vector<std::string> arguments) {
  const std::lock_guard lock(mutex_);
  command_.arguments = std::move(arguments);
}

std::optional<std::string> Child::last_exit() const {
  const std::lock_guard lock(mutex_);
  return last_exit_;
}

void Child::supervise() {
  // The proxy's handlers must run neither on this thread nor in a child that has not yet exec'd.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);

  for (auto delay = kFirstRestartDelay;; delay = std::min(2 * delay, kLastRestartDelay)) {
    const auto started = Clock::now();
    std::string reason;
    try {
      reason = run_once();
    } catch (const std::system_error& error) {
      reason = error.what();
    }
    if (Clock::now() - started > kHealthyRun) delay = kFirstRestartDelay;

    std::unique_lock lock(mutex_);
    last_exit_ = reason;
    if (stop_requested_.wait_for(lock, delay, [this] { return stopping_; })) return;
    log::warning("{}: restarting, because {}", command_.label, reason);
  }
}

// Returns why the program ended.
std::string Child::run_once() {
  Pipe output;
  std::unique_lock lock(mutex_);
  if (stopping_) return "stopped";
  pid_ = spawn(command_, output.writer.get());
  lock.unlock();

  // The pipe ends once the server and any copy of it that is writing a snapshot are gone.
  output.writer = Descriptor();
  const std::string last_line = relay_output(output.reader.get());

  lock.lock();
  const pid_t pid = std::exchange(pid_, 0);
  const Command command = command_;
  lock.unlock();
  int status = 0;
  waitpid(pid, &status, 0);
  return describe_exit(command, status, last_line);
}

// Returns the last line.
std::string Child::relay_output(int pipe) {
  const auto started = Clock::now();
  std::string pending;
  std::string line;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(pipe, chunk.data(), chunk.size())) > 0;) {
    pending.append(chunk.data(), size);
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos;) {
      line = pending.substr(0, end);
      pending.erase(0, end + 1);
      if (Clock::now() - started < kBannerTime) {
        log::debug("{} says: {}", command_.label, line);
      } else {
        log::info("{} says: {}", command_.label, line);
      }
    }
  }
  return line;
}

}  // namespace ringmux::app
