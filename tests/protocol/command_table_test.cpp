// docs/commands.md lists what the command tables say. Run with REWRITE_DOCS=1 to bring it up to
// date.
#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>

#include "ringmux/protocol/memcache/command.h"
#include "ringmux/protocol/resp/command.h"

namespace ringmux::protocol {
namespace {

// A rank, which orders the groups, and a label.
using Group = std::pair<int, std::string>;

Group group_of(const resp::Command& row) {
  using enum resp::Action;
  const bool one_key = row.keys.kind == resp::KeySpec::kRange && row.keys.first == row.keys.last;
  switch (row.action) {
    case kForward:
      if (row.keys.kind == resp::KeySpec::kNone) return {5, "Passed to any live server"};
      if (row.has(resp::kBlocking))
        return {2, "Passed through, on a leased connection if they block"};
      return one_key ? Group{0, "Passed through"}
                     : Group{1, "Passed through if their keys share a shard"};
    case kSplit:
      return {3, "Split by shard, and merged"};
    case kBroadcast:
    case kInfo:
    case kSubscribe:
    case kUnsubscribe:
      return {4, "Sent to every server, and merged"};
    case kScan:
      return {4, "Sent to one server after another"};
    case kPublish:
      return {5, "Passed to any live server"};
    case kMulti:
    case kExec:
    case kDiscard:
    case kWatch:
    case kUnwatch:
      return {6, "Run as [transactions](#transactions)"};
    case kRefuse:
      if (row.why.starts_with("ERR ")) return {9, fmt::format("Refused with `{}`", row.why)};
      return {8, fmt::format("Refused: {}", row.why)};
    default:
      return {7, "Answered by ringmux"};
  }
}

Group group_of(const memcache::Command& row) {
  using enum memcache::Action;
  if (row.action == kGet || row.action == kGetAndTouch) return {1, "Split by shard, and merged"};
  if (row.has_key()) return {0, "Passed through"};
  if (row.action == kFlush || row.action == kStats) return {2, "Sent to every server, and merged"};
  if (row.action == kRefuse) return {4, "Refused: it administers one server"};
  return {3, "Answered by ringmux"};
}

std::string table_of(const std::map<Group, std::set<std::string>>& groups) {
  std::string table = "| Handling | Commands |\n|---|---|\n";
  for (const auto& [group, names] : groups) {
    std::string list;
    for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
    table += fmt::format("| {} | {} |\n", group.second, list);
  }
  return table;
}

std::string redis_table() {
  std::map<Group, std::set<std::string>> groups;
  for (const resp::Command& row : resp::commands()) {
    if (row.action == resp::Action::kContainer && !row.accepts(1)) continue;
    std::string name = absl::AsciiStrToUpper(std::string(row.name));
    std::ranges::replace(name, '|', ' ');
    const resp::Command alone{row.name, row.arity, resp::Action::kForward};
    groups[group_of(row.action == resp::Action::kContainer ? alone : row)].insert(name);
  }
  return table_of(groups);
}

std::string memcached_table() {
  std::map<Group, std::set<std::string>> groups;
  for (const memcache::Command& row : memcache::commands()) groups[group_of(row)].emplace(row.name);
  return table_of(groups);
}

// Replaces the first table after `heading`.
void put_table(std::string& page, std::string_view heading, const std::string& table) {
  const std::size_t start = page.find("| Handling", page.find(heading));
  page.replace(start, page.find("\n\n", start) + 1 - start, table);
}

TEST(CommandTable, IsWhatTheDocsList) {
  const std::string path = SOURCE_DIR "/docs/commands.md";
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  std::string page = stored.str();
  put_table(page, "\n## Redis\n", redis_table());
  put_table(page, "\n## memcached\n", memcached_table());
  if (std::getenv("REWRITE_DOCS") != nullptr) std::ofstream(path) << page;  // NOLINT(*-mt-unsafe)
  EXPECT_TRUE(page == stored.str()) << path << " was stale; REWRITE_DOCS=1 rewrites it";
}

TEST(CommandTable, FindsEachRowByItsOwnName) {
  for (const resp::Command& row : resp::commands()) {
    const std::string name = absl::AsciiStrToUpper(std::string(row.name));
    EXPECT_EQ(resp::find_command(split_at(name, '|')), &row) << name;
  }
}

TEST(CommandTable, WordsAnUnknownCommandAsTheServersVersionDoes) {
  const std::vector<std::string_view> alone{"x"};
  const std::vector<std::string_view> with_argument{"x", "y"};
  EXPECT_EQ(resp::unknown_command_message(alone, "7.0.15"),
            "ERR unknown command 'x', with args beginning with: ");
  EXPECT_EQ(resp::unknown_command_message(alone, "8.10.0"), "ERR unknown command 'x'");
  EXPECT_EQ(resp::unknown_command_message(with_argument, "8.6.1"),
            "ERR unknown command 'x', with args beginning with: 'y' ");
}

TEST(CommandTable, OffersReplicasNoWrite) {
  for (const resp::Command& row : resp::commands()) {
    EXPECT_FALSE(row.has(resp::kWrite) && row.has(resp::kReplicaRead)) << row.name;
  }
}

}  // namespace
}  // namespace ringmux::protocol
