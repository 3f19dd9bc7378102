#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <random>

#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/plan.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::protocol::resp {
namespace {

using Pieces = std::vector<Piece>;

std::string unexpected_reply() { return error("ERR a server's reply has an unexpected shape"); }

std::string array_of(const std::vector<std::string_view>& values) {
  std::string out = header('*', std::ssize(values));
  for (const std::string_view value : values) out += value;
  return out;
}

Merged merge_values(const Plan& plan, bool resp3) {
  std::vector<std::string_view> rest;
  rest.reserve(plan.pieces.size());
  std::size_t size = 32;
  for (const Piece& piece : plan.pieces) size += rest.emplace_back(body(piece.reply)).size();
  Merged merged;
  merged.reply.reserve(size);
  append_header(merged.reply, '*', std::ssize(plan.piece_of_key));
  for (const std::uint32_t piece : plan.piece_of_key) {
    const std::string_view value =
        plan.pieces[piece].failed ? null(resp3) : take_value(rest[piece]);
    if (value.empty()) return {unexpected_reply()};
    ++(is_null(value) ? merged.misses : merged.hits);
    merged.reply += value;
  }
  if (!std::ranges::all_of(rest, &std::string_view::empty)) return {unexpected_reply()};
  return merged;
}

std::string merge_lists(const Pieces& pieces, bool distinct) {
  std::vector<std::string_view> values;
  absl::flat_hash_set<std::string_view> seen;
  for (const Piece& piece : pieces) {
    for (const std::string_view value : elements(piece.reply)) {
      if (!distinct || seen.insert(value).second) values.push_back(value);
    }
  }
  return array_of(values);
}

// Takes each integer, or each integer of an array, from the server where it is largest or smallest.
std::string merge_extremes(const Pieces& pieces, bool largest) {
  const bool array = pieces[0].reply.starts_with('*');
  const auto values_of = [array](std::string_view reply) {
    return array ? elements(reply) : std::vector{reply};
  };
  std::vector<std::string_view> best = values_of(pieces[0].reply);
  for (const Piece& piece : pieces) {
    const auto values = values_of(piece.reply);
    if (values.size() != best.size()) return unexpected_reply();
    for (std::size_t i = 0; i < best.size(); ++i) {
      if ((number(values[i]) > number(best[i])) == largest) best[i] = values[i];
    }
  }
  return array ? array_of(best) : std::string(best[0]);
}

std::string pick_at_random(Pieces& pieces) {
  thread_local std::minstd_rand random(std::random_device{}());
  std::ranges::shuffle(pieces, random);
  const auto found = std::ranges::find_if_not(pieces, is_null, &Piece::reply);
  return (found == pieces.end() ? pieces[0] : *found).reply;
}

std::string without_secrets(std::string_view reply, const MergeOptions& options) {
  constexpr std::array kSecretWords{"pass", "auth", "secret", "token", "user", "tls-", "key-file"};
  std::string kept;
  std::int64_t pairs = 0;
  for (std::string_view rest = body(reply); !rest.empty();) {
    const std::string_view name = take_value(rest);
    const std::string_view value = take_value(rest);
    const std::string lower = absl::AsciiStrToLower(std::string(text(name)));
    const auto is_in_name = [&lower](const char* word) {
      return lower.find(word) != std::string::npos;
    };
    if (std::ranges::any_of(kSecretWords, is_in_name)) continue;
    kept += name;
    kept += options.one_database && lower == "databases" ? "$1\r\n1\r\n" : value;
    ++pairs;
  }
  return map_header(pairs, options.resp3) + kept;
}

std::string merge_scan(const Plan& plan) {
  std::string_view rest = body(plan.pieces[0].reply);
  const auto own = to_number<std::uint64_t>(text(take_value(rest)));
  if (!own || rest.empty() || *own >= UINT64_MAX / plan.scan_servers) return unexpected_reply();
  const std::uint64_t cursor = *own == 0 ? (plan.scan_server + 1) % plan.scan_servers
                                         : *own * plan.scan_servers + plan.scan_server;
  return ("*2\r\n" + bulk(std::to_string(cursor))).append(rest);
}

}  // namespace

Merged merge(Plan& plan, const MergeOptions& options) {
  const Command& command = *plan.command;
  Pieces& pieces = plan.pieces;
  if (pieces.empty()) return {error("ERR invalid cursor")};

  // Every subscriber is on every live server, and a server that lacks a script says NOSCRIPT.
  const bool live_suffice = command.merge == Merge::kAnySuccess || command.merge == Merge::kUnion ||
                            command.merge == Merge::kLargest || command.merge == Merge::kAllOnes;
  if (live_suffice && !std::ranges::all_of(pieces, &Piece::failed)) {
    std::erase_if(pieces, [](const Piece& piece) { return piece.failed; });
  }
  if (command.merge == Merge::kAnySuccess) {
    // A server that runs no script must not hide why another's could not be killed.
    const auto rank = [](const Piece& piece) {
      return std::pair(is_error(piece.reply), piece.reply.starts_with("-NOTBUSY"));
    };
    return {std::move(std::ranges::min_element(pieces, {}, rank)->reply)};
  }
  for (const Piece& piece : pieces) {
    const bool missed = piece.failed && options.miss_on_failure && command.merge == Merge::kValues;
    if (is_error(piece.reply) && !missed) return {piece.reply};
  }
  if (command.action == Action::kScan) return {merge_scan(plan)};

  switch (command.merge) {
    case Merge::kValues:
      return merge_values(plan, options.resp3);
    case Merge::kSum: {
      std::uint64_t sum = 0;
      for (const Piece& piece : pieces) {
        if (!piece.reply.starts_with(':')) return {unexpected_reply()};
        sum += number(piece.reply);
      }
      return {integer(static_cast<std::int64_t>(sum))};
    }
    case Merge::kConcatenate:
    case Merge::kUnion:
      return {merge_lists(pieces, command.merge == Merge::kUnion)};
    case Merge::kAllOnes:
    case Merge::kLargest:
      return {merge_extremes(pieces, command.merge == Merge::kLargest)};
    case Merge::kRandom:
      return {pick_at_random(pieces)};
    case Merge::kWithoutSecrets:
      return {without_secrets(pieces[0].reply, options)};
    default:
      return {std::move(pieces[0].reply)};
  }
}

}  // namespace ringmux::protocol::resp
