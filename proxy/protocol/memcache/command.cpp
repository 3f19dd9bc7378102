#include "ringmux/protocol/memcache/command.h"

#include <algorithm>
#include <array>

namespace ringmux::protocol::memcache {
namespace {

constexpr std::uint32_t kAny = UINT32_MAX;

// Searched in order, so the busiest come first.
constexpr auto kCommands = std::to_array<Command>({
    {"get", Action::kGet, 2, kAny},
    {"set", Action::kStore, 5, 6},
    {"mg", Action::kMetaGet, 2, kAny},
    {"ms", Action::kMetaSet, 2, kAny},
    {"gets", Action::kGet, 2, kAny},
    {"delete", Action::kDelete, 2, 4},
    {"add", Action::kStore, 5, 6},
    {"incr", Action::kArithmetic, 3, 4},
    {"decr", Action::kArithmetic, 3, 4},
    {"cas", Action::kCas, 6, 7},
    {"touch", Action::kTouch, 3, 4},
    {"gat", Action::kGetAndTouch, 2, kAny},
    {"gats", Action::kGetAndTouch, 2, kAny},
    {"replace", Action::kStore, 5, 6},
    {"append", Action::kStore, 5, 6},
    {"prepend", Action::kStore, 5, 6},
    {"md", Action::kMetaChange, 2, kAny},
    {"ma", Action::kMetaChange, 2, kAny},
    {"me", Action::kMetaDebug, 1, kAny},
    {"mn", Action::kNoop, 1, kAny},
    {"flush_all", Action::kFlush, 1, 3},
    {"stats", Action::kStats, 1, kAny},
    {"version", Action::kVersion, 1, kAny},
    {"verbosity", Action::kVerbosity, 2, 3},
    {"quit", Action::kQuit, 1, kAny},
    {"noop", Action::kNoop},
    {"sasl_list_mechs", Action::kSaslList},
    {"sasl_auth", Action::kSaslAuth},
    {"cache_memlimit", Action::kRefuse, 1, kAny},
    {"extstore", Action::kRefuse, 1, kAny},
    {"lru", Action::kRefuse, 1, kAny},
    {"lru_crawler", Action::kRefuse, 1, kAny},
    {"refresh_certs", Action::kRefuse, 1, kAny},
    {"shutdown", Action::kRefuse, 1, kAny},
    {"slabs", Action::kRefuse, 1, kAny},
    {"watch", Action::kRefuse, 1, kAny},
});

}  // namespace

std::span<const Command> commands() { return kCommands; }

const Command* find_command(std::string_view name) {
  const auto* found = std::ranges::find_if(kCommands, [name](const Command& row) {
    return std::ranges::equal(row.name, name, [](char a, char b) { return a == b; });
  });
  return found == kCommands.end() ? nullptr : found;
}

}  // namespace ringmux::protocol::memcache
