#include "ringmux/log/log.h"

#include <absl/strings/ascii.h>
#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <utility>

#include "ringmux/log/rate_limit.h"

namespace ringmux::log {
namespace {

constexpr const char* kPattern = "[%Y-%m-%d %H:%M:%S.%e] %l: %v";
constexpr int kMaxVerbosity = 11;
constexpr std::size_t kQueuedLines = 1024;
constexpr std::size_t kMaxMessageBytes = 2000;

struct LevelRow {
  int least_verbosity;
  spdlog::level::level_enum label;
};
// In the order of Level.
constexpr std::array<LevelRow, 4> kLevels{{{0, spdlog::level::err},
                                           {4, spdlog::level::warn},
                                           {5, spdlog::level::info},
                                           {6, spdlog::level::debug}}};

std::atomic<int> current_verbosity = kDefaultVerbosity;
std::atomic<bool> reopen_wanted = false;

// A file that the writer thread opens anew on request. If it cannot, the old one stays in use.
class ReopenableFile : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit ReopenableFile(const std::string& path) : file_(open_file(path)) {}

 private:
  using File = spdlog::sinks::basic_file_sink_st;

  static std::unique_ptr<File> open_file(const std::string& path) {
    auto file = std::make_unique<File>(path);
    file->set_pattern(kPattern);
    return file;
  }

  void sink_it_(const spdlog::details::log_msg& message) override { file_->log(message); }
  void flush_() override {
    file_->flush();
    if (reopen_wanted.exchange(false)) file_ = open_file(file_->filename());
  }

  std::unique_ptr<File> file_;
};

std::shared_ptr<spdlog::logger> styled(std::shared_ptr<spdlog::logger> logger) {
  logger->set_pattern(kPattern);
  logger->set_level(spdlog::level::trace);
  logger->flush_on(spdlog::level::trace);
  return logger;
}

spdlog::sink_ptr standard_error() { return std::make_shared<spdlog::sinks::stderr_sink_mt>(); }

// Has no thread, so the process may still fork.
std::shared_ptr<spdlog::logger> direct_logger() {
  return styled(std::make_shared<spdlog::logger>("", standard_error()));
}

struct Log {
  std::mutex mutex;  // Never held during the writer's I/O.
  std::shared_ptr<spdlog::details::thread_pool> writer;
  std::shared_ptr<spdlog::logger> logger = direct_logger();
  std::size_t overruns_reported = 0;
  std::map<std::string, RateLimit, std::less<>> limits;  // By format.
};

Log& the_log() {
  static Log log;
  return log;
}

std::string one_line(std::string_view message) {
  std::string line;
  for (const char byte : message.substr(0, kMaxMessageBytes)) {
    if (absl::ascii_iscntrl(byte)) {
      line += fmt::format("\\x{:02x}", static_cast<int>(byte));
    } else {
      line += byte;
    }
  }
  return message.size() > kMaxMessageBytes ? line + "..." : line;
}

void report_drops(Log& log, std::string_view format, RateLimit& limit) {
  if (const auto dropped = limit.take_refused(); dropped > 0) {
    log.logger->warn("dropped {} messages like \"{}\"", dropped, one_line(format));
  }
}

// Waits for room in the queue, or the report would itself push a line out.
void report_overruns(Log& log) {
  if (!log.writer || log.writer->queue_size() > kQueuedLines / 2) return;
  const std::size_t total = log.writer->overrun_counter();
  if (const auto lost = total - std::exchange(log.overruns_reported, total); lost > 0) {
    log.logger->warn("dropped {} messages because the log's output was too slow", lost);
  }
}

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
}

}  // namespace

void open(const std::string& file, int verbosity) {
  auto sink = file.empty() ? standard_error() : std::make_shared<ReopenableFile>(file);
  close();
  current_verbosity = std::clamp(verbosity, 0, kMaxVerbosity);
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.writer = std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1, block_all_signals);
  log.logger = styled(std::make_shared<spdlog::async_logger>(
      "", std::move(sink), log.writer, spdlog::async_overflow_policy::overrun_oldest));
}

void reopen() {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  reopen_wanted = true;
  log.logger->flush();
}

void change_verbosity(int step) {
  current_verbosity = std::clamp(current_verbosity + step, 0, kMaxVerbosity);
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.logger->info("log verbosity is now {}", current_verbosity.load());
}

void close() {
  Log& log = the_log();
  // Declared before the lock, so that its thread is joined after the lock is released.
  std::shared_ptr<spdlog::details::thread_pool> writer;
  const std::lock_guard lock(log.mutex);
  for (auto& [format, limit] : log.limits) report_drops(log, format, limit);
  report_overruns(log);
  log.limits.clear();
  log.overruns_reported = 0;
  log.logger = direct_logger();
  writer.swap(log.writer);
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  const LevelRow& row = kLevels.at(static_cast<std::size_t>(level));
  if (current_verbosity.load(std::memory_order_relaxed) < row.least_verbosity) return;

  Log& log = the_log();
  const std::string_view key(format.data(), format.size());
  const std::lock_guard lock(log.mutex);
  auto entry = log.limits.find(key);
  if (entry == log.limits.end()) entry = log.limits.emplace(key, RateLimit()).first;
  if (!entry->second.allow(RateLimit::Clock::now())) return;

  report_drops(log, key, entry->second);
  report_overruns(log);
  log.logger->log(row.label, one_line(fmt::vformat(format, args)));
}

}  // namespace ringmux::log
