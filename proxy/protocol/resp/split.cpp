#include <absl/container/flat_hash_map.h>

#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/plan.h"

namespace ringmux::protocol::resp {
namespace {

// An argument with its length line and CRLF, which lie around it in a framed request.
std::string_view as_framed(std::string_view previous, std::string_view last) {
  const char* begin = previous.data() + previous.size() + 2;
  return {begin, static_cast<std::size_t>(last.data() + last.size() + 2 - begin)};
}

}  // namespace

Plan split(const Command& command, Args args, std::span<const std::uint32_t> places) {
  const std::size_t step = command.keys.step;
  const auto framed = [&](std::size_t key) {
    return as_framed(args[key * step], args[(key + 1) * step]);
  };
  Plan plan{&command};
  plan.piece_of_key.reserve(places.size());
  std::vector<std::size_t> sizes;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> piece_of_place(8);
  for (std::size_t key = 0; key < places.size(); ++key) {
    const auto [entry, added] = piece_of_place.try_emplace(places[key], plan.pieces.size());
    if (added) {
      plan.pieces.push_back({places[key]});
      sizes.push_back(32 + command.name.size());
    }
    ++plan.pieces[entry->second].keys;
    sizes[entry->second] += framed(key).size();
    plan.piece_of_key.push_back(entry->second);
  }
  for (std::size_t i = 0; i < plan.pieces.size(); ++i) {
    Piece& piece = plan.pieces[i];
    piece.request.reserve(sizes[i]);
    append_header(piece.request, '*', static_cast<std::int64_t>(1 + piece.keys * step));
    append_bulk(piece.request, args[0]);
  }
  for (std::size_t key = 0; key < places.size(); ++key) {
    plan.pieces[plan.piece_of_key[key]].request += framed(key);
  }
  return plan;
}

Plan plan_scan(const Command& command, Args args, std::span<const std::uint32_t> servers) {
  Plan plan{&command};
  const auto cursor = to_number<std::uint64_t>(args[1]);
  if (!cursor) return plan;
  plan.scan_servers = servers.size();
  plan.scan_server = *cursor % servers.size();
  const std::string own_cursor = std::to_string(*cursor / servers.size());
  std::vector<std::string_view> own(args.begin(), args.end());
  own[1] = own_cursor;
  plan.pieces.push_back({servers[plan.scan_server], encode(own)});
  return plan;
}

}  // namespace ringmux::protocol::resp
