#include "ringmux/protocol/matcher.h"

#include <utility>

#include "ringmux/protocol/memcache/binary.h"
#include "ringmux/protocol/memcache/reply.h"

namespace ringmux::protocol {
namespace {

constexpr std::size_t kLargestStats = 16 << 20;

Framing match_packet(std::string_view data, std::uint32_t opaque, std::size_t& size) {
  if (static_cast<std::uint8_t>(data[0]) != memcache::kReplyMagic) return Framing::kInvalid;
  if (data.size() < sizeof(memcache::Header)) return Framing::kIncomplete;
  const auto header = memcache::Header::read(data);
  if (header.opaque != opaque || header.key_size() + header.extras_size > header.body_size()) {
    return Framing::kInvalid;
  }
  size = sizeof(header) + header.body_size();
  return data.size() < size ? Framing::kIncomplete : Framing::kComplete;
}

}  // namespace

bool Matcher::match(std::string_view data, std::size_t sent, std::vector<std::string_view>& replies,
                    std::size_t& used) {
  for (used = 0; used < data.size();) {
    const std::string_view rest(data.data() + used, data.size() - used);
    std::size_t size = 0;
    Framing framing = Framing::kInvalid;
    if (end_is_due_) {
      size = memcache::kEnd.size();
      if (rest.size() < size) return memcache::kEnd.starts_with(rest);
      if (rest.starts_with(memcache::kEnd)) framing = Framing::kComplete;
      end_is_due_ = false;
    } else if (replies.size() >= sent) {
      return false;
    } else if (waiting_[0].kind == Expect::kValue) {
      framing = match_get(rest, replies, size);
    } else if ((framing = match_one(rest, size)) == Framing::kComplete) {
      const std::size_t fence = waiting_[0].kind == Expect::kFenced ? 4 : 0;
      replies.emplace_back(rest.data(), size - fence);
      waiting_.pop();
    }
    if (framing != Framing::kComplete) return framing == Framing::kIncomplete;
    used += size;
  }
  return true;
}

Framing Matcher::match_one(std::string_view data, std::size_t& size) {
  const Waiting& request = waiting_[0];
  switch (request.kind) {
    case Expect::kResp:
      return data[0] == '>' ? Framing::kInvalid : resp_.frame(data, request.tag, size);
    case Expect::kPacket:
      return match_packet(data, request.tag, size);
    case Expect::kFenced:
    case Expect::kStats:
      return match_blocks(data, size);
    default: {
      const memcache::Block block = memcache::frame_block(data);
      if (block.framing != Framing::kComplete) return block.framing;
      size = block.bytes.size();
      return memcache::answers(request.kind, block.bytes) ? Framing::kComplete : Framing::kInvalid;
    }
  }
}

Framing Matcher::match_blocks(std::string_view data, std::size_t& size) {
  const bool fenced = waiting_[0].kind == Expect::kFenced;
  for (size = std::exchange(scanned_, 0); size < kLargestStats;) {
    const memcache::Block block = memcache::frame_block(data.substr(size));
    if (block.framing != Framing::kComplete) {
      scanned_ = size;
      return block.framing;
    }
    const bool first = size == 0;
    size += block.bytes.size();
    if (fenced) {
      if (block.bytes == "MN\r\n") return Framing::kComplete;
      if (!first || !memcache::answers(Expect::kMeta, block.bytes)) break;
    } else if (!block.bytes.starts_with("STAT ")) {
      const bool ends = block.bytes == memcache::kEnd || block.bytes == "RESET\r\n" ||
                        memcache::is_error(block.bytes);
      return ends ? Framing::kComplete : Framing::kInvalid;
    }
  }
  return Framing::kInvalid;
}

// The server gives a line's hits in the order of its keys, so every key before a hit was a miss.
Framing Matcher::match_get(std::string_view data, std::vector<std::string_view>& replies,
                           std::size_t& size) {
  const memcache::Block block = memcache::frame_block(data);
  if (block.framing != Framing::kComplete) return block.framing;
  size = block.bytes.size();
  const bool value = !block.key.empty();
  const bool error = !value && block.bytes != memcache::kEnd;
  if (error && !memcache::is_error(block.bytes)) return Framing::kInvalid;
  while (true) {
    const Waiting request = waiting_[0];
    const bool hit = value && block.key == std::string_view(&keys_[0], request.tag);
    replies.push_back(hit || error ? block.bytes : std::string_view());
    keys_.pop(request.tag);
    waiting_.pop();
    if (hit) {
      end_is_due_ = request.ends_line;
      return Framing::kComplete;
    }
    if (request.ends_line) return value ? Framing::kInvalid : Framing::kComplete;
  }
}

}  // namespace ringmux::protocol
