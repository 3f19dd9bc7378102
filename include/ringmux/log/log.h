// The process's log. Writing never blocks the caller, and no message can span lines.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace ringmux::log {

enum class Level { kError, kWarning, kInfo, kDebug };

// Errors always show, warnings from verbosity 4, information from 5 and debugging from 6.
inline constexpr int kDefaultVerbosity = 5;

// Starts logging to `file`, or to standard error if it is empty. `verbosity` is twemproxy's 0 to
// 11. Throws if the file cannot be opened. Call it after any fork. Until then, and after close(),
// messages go straight to standard error.
void open(const std::string& file, int verbosity);
void reopen();
void change_verbosity(int step);
// Writes out what is queued.
void close();

// Escapes control bytes, and drops messages that repeat one `format` too often.
void write(Level level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void error(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::kError, format, fmt::make_format_args(args...));
}
template <typename... Args>
void warning(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::kWarning, format, fmt::make_format_args(args...));
}
template <typename... Args>
void info(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::kInfo, format, fmt::make_format_args(args...));
}
template <typename... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::kDebug, format, fmt::make_format_args(args...));
}

}  // namespace ringmux::log
