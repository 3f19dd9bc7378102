#include "ringmux/protocol/resp/command.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ringmux/protocol/resp/reply.h"

namespace ringmux::protocol::resp {
namespace {

constexpr std::size_t kLongestName = 128;

std::size_t hash_name(std::string_view name) {
  std::uint32_t hash = 0;
  for (const char c : name) hash = (hash + (c | 0x20)) * 0x9e3779b1;
  return hash >> 16;
}

// As Redis prints an argument in an error: cut at a length, and at a NUL.
std::string_view clipped(std::string_view arg, std::size_t size = kLongestName) {
  arg = arg.substr(0, size);
  return arg.substr(0, arg.find('\0'));
}

std::vector<Command> parse_announced(std::string_view reply, std::deque<std::string>& names) {
  std::vector<Command> rows;
  for (const std::string_view entry : elements(reply)) {
    const auto parts = elements(entry);
    if (parts.size() < 6) continue;
    const std::string_view name = text(parts[0]);
    const auto flags = elements(parts[2]);
    const auto flagged = [&flags](std::string_view flag) {
      return std::ranges::find(flags, flag, text) != flags.end();
    };
    const auto position = [&parts](int at) { return static_cast<std::int16_t>(number(parts[at])); };
    if (find_command({&name, 1}) != nullptr) continue;

    Command row{names.emplace_back(absl::AsciiStrToLower(std::string(name))), position(1),
                Action::kRefuse};
    if (flagged("admin")) {
      row.why = "it administers one server";
    } else if (flagged("movablekeys") || position(3) < 1 || position(5) < 1) {
      row.why = "the servers announce no fixed key positions for it";
    } else {
      row.action = Action::kForward;
      row.flags = (flagged("readonly") ? 0 : kWrite) | (flagged("blocking") ? kBlocking : 0);
      row.keys = {KeySpec::kRange, position(3), position(4), position(5)};
    }
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

CommandIndex::CommandIndex(std::span<const Command> rows)
    : buckets_(std::bit_ceil(4 * rows.size() + 1)) {
  for (const Command& row : rows) {
    std::size_t at = hash_name(row.name);
    while (buckets_[at & (buckets_.size() - 1)] != nullptr) ++at;
    buckets_[at & (buckets_.size() - 1)] = &row;
  }
}

const Command* CommandIndex::find(std::string_view name) const {
  if (name.size() > kLongestName) return nullptr;
  for (std::size_t at = hash_name(name);; ++at) {
    const Command* row = buckets_[at & (buckets_.size() - 1)];
    if (row == nullptr || is_word(name, row->name)) return row;
  }
}

const Command* find_command(Args args) {
  static const CommandIndex index(commands());
  const Command* row = index.find(args[0]);
  if (row == nullptr) return nullptr;
  if (row->action != Action::kContainer) {
    return std::ranges::count(row->name, '|') == 0 ? row : nullptr;
  }
  if (args.size() < 2) return row;
  const Command* sub = index.find(fmt::format("{}|{}", row->name, args[1].substr(0, kLongestName)));
  return sub != nullptr ? sub : row;
}

AnnouncedCommands::AnnouncedCommands(std::string_view command_reply)
    : rows_(parse_announced(command_reply, names_)), index_(rows_) {}

std::string unknown_command_message(Args args, std::string_view version) {
  if (args.size() == 1 && !is_older(version, "8.6")) {
    return fmt::format("ERR unknown command '{}'", clipped(args[0]));
  }
  std::string shown;
  for (const std::string_view arg : args.subspan(1)) {
    if (shown.size() >= kLongestName) break;
    shown += fmt::format("'{}' ", clipped(arg, kLongestName - shown.size()));
  }
  return fmt::format("ERR unknown command '{}', with args beginning with: {}", clipped(args[0]),
                     shown);
}

std::string unknown_subcommand_message(Args args) {
  return fmt::format("ERR unknown subcommand '{}'. Try {} HELP.", clipped(args[1]),
                     absl::AsciiStrToUpper(std::string(args[0])));
}

std::string arity_message(std::string_view name) {
  return fmt::format("ERR wrong number of arguments for '{}' command", name);
}

}  // namespace ringmux::protocol::resp
