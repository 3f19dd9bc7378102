#include "ringmux/protocol/memcache/reply.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ringmux/protocol/memcache/binary.h"

namespace ringmux::protocol::memcache {
namespace {

constexpr std::size_t kLongestServerLine = 8192;

// Reads the digits at `at`, and moves past them and the byte that ends them.
std::optional<std::uint32_t> take_digits(std::string_view line, std::size_t& at) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(line.data() + at, line.data() + line.size(), value);
  if (error != std::errc() || (*end != ' ' && *end != '\r')) return std::nullopt;
  at = end + 1 - line.data();
  return value;
}

bool is_additive(std::string_view name) {
  constexpr auto kPerServer = std::to_array<std::string_view>(
      {"pid", "uptime", "time", "version", "libevent", "pointer_size", "hash_power_level",
       "accepting_conns", "chunk_size", "chunks_per_page", "age", "age_hot", "age_warm",
       "evicted_time"});
  return std::ranges::count(kPerServer, name.substr(name.rfind(':') + 1)) == 0;
}

void add_stat(std::string& total, std::string_view value) {
  if (const auto a = to_number<std::uint64_t>(total), b = to_number<std::uint64_t>(value); a && b) {
    total = std::to_string(*a + *b);
  } else if (const auto x = to_number<double>(total), y = to_number<double>(value); x && y) {
    total = fmt::format("{:.6f}", *x + *y);
  }
}

}  // namespace

bool is_miss(Expect expect, std::string_view reply) {
  if (expect == Expect::kPacket) return Header::read(reply).status() == Status::kNotFound;
  return reply.empty() || reply.starts_with("EN");
}

Block frame_block(std::string_view data) {
  const std::size_t end = data.substr(0, kLongestServerLine).find('\n');
  if (end == std::string_view::npos) {
    return {data.size() < kLongestServerLine ? Framing::kIncomplete : Framing::kInvalid};
  }
  Block block{Framing::kComplete, data.substr(0, end + 1)};
  const std::string_view line = block.bytes;
  if (!line.ends_with(kCrlf)) return {Framing::kInvalid};

  std::size_t at = 3;
  if (line.starts_with("VALUE ")) {
    at = line.find(' ', 6) + 1;
    block.key = line.substr(6, at - 7);
    if (at <= 7 || !take_digits(line, at)) return {Framing::kInvalid};
  } else if (!line.starts_with("VA ")) {
    return block;
  }
  const auto size = take_digits(line, at);
  if (!size) return {Framing::kInvalid};
  if (data.size() < line.size() + *size + 2) return {};
  block.bytes = data.substr(0, line.size() + *size + 2);
  return block.bytes.ends_with(kCrlf) ? block : Block{Framing::kInvalid};
}

bool answers(Expect expect, std::string_view block) {
  // A server that says ERROR to a request with data is about to run the data as a command.
  if (is_error(block)) {
    return !block.starts_with("ERROR") || (expect != Expect::kStored && expect != Expect::kMeta);
  }
  const std::string_view line = block.substr(0, block.size() - 2);
  switch (expect) {
    case Expect::kStored:
      return line == "STORED" || line == "NOT_STORED" || line == "EXISTS" || line == "NOT_FOUND";
    case Expect::kDeleted:
      return line == "DELETED" || line == "NOT_FOUND";
    case Expect::kTouched:
      return line == "TOUCHED" || line == "NOT_FOUND";
    case Expect::kNumber:
      return line == "NOT_FOUND" || to_number<std::uint64_t>(line.substr(0, line.find(' ')));
    case Expect::kStatus:
      return line == "OK" || line.starts_with("VERSION ");
    default: {
      const std::string_view code = line.substr(0, line.substr(0, 3).find(' '));
      return code == "VA" || code == "HD" || code == "EN" || code == "NS" || code == "EX" ||
             code == "NF" || code == "ME" || code == "OK";
    }
  }
}

Stats sum_stats(std::span<const std::string> replies, bool add_numbers) {
  Stats stats;
  absl::flat_hash_map<std::string_view, std::size_t> position;
  for (const std::string& reply : replies) {
    for (std::string_view line : split_at(reply, '\n')) {
      if (!line.starts_with("STAT ")) continue;
      line = line.substr(5, line.size() - 6);
      const std::string_view name = line.substr(0, line.find(' '));
      const std::string_view value = line.substr(std::min(name.size() + 1, line.size()));
      const auto [entry, added] = position.try_emplace(name, stats.size());
      if (added) {
        stats.emplace_back(name, value);
      } else if (add_numbers && is_additive(name)) {
        add_stat(stats[entry->second].second, value);
      }
    }
  }
  return stats;
}

}  // namespace ringmux::protocol::memcache
