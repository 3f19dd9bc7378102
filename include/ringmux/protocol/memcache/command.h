// What ringmux knows of each memcached command, in the text, meta and binary dialects.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ringmux::protocol::memcache {

enum class Action : std::uint8_t {
  // These go to the shard of their key.
  kGet,
  kGetAndTouch,
  kStore,
  kCas,
  kDelete,
  kArithmetic,
  kTouch,
  kMetaGet,
  kMetaSet,
  kMetaChange,
  kMetaDebug,
  // These go to every server.
  kFlush,
  kStats,
  // The proxy answers these.
  kNoop,
  kVersion,
  kVerbosity,
  kQuit,
  kSaslList,
  kSaslAuth,
  kRefuse,
};

struct Command {
  std::string_view name;
  Action action;
  // Words in a text request, with its name. Commands of the binary dialect alone take none.
  std::uint32_t fewest_words = 0;
  std::uint32_t most_words = 0;

  [[nodiscard]] bool has_key() const { return action <= Action::kMetaDebug; }
};

std::span<const Command> commands();
const Command* find_command(std::string_view name);

inline constexpr std::size_t kLongestKey = 250;

}  // namespace ringmux::protocol::memcache
