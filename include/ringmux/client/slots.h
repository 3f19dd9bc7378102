// Reply slots: one per request in flight, chained in the order that its client must see.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ringmux/net/buffer.h"
#include "ringmux/net/loop.h"
#include "ringmux/protocol/expect.h"

namespace ringmux::client {

inline constexpr std::uint32_t kNoSlot = UINT32_MAX;

// What a protocol must remember of a request, to present its reply.
struct Style {
  protocol::Expect expect = protocol::Expect::kResp;
  bool muted : 1 = false;       // No reply at all.
  bool quiet : 1 = false;       // No reply for the usual outcome.
  bool lookup : 1 = false;      // It counts as a hit or a miss.
  bool plain_read : 1 = false;  // `on_failure` applies.
  std::uint8_t opcode = 0;
  std::uint32_t opaque = 0;
};

struct Slot {
  std::uint32_t next = kNoSlot;
  std::uint32_t request_bytes = 0;
  net::Micros started = 0;
  Style style;
  bool done = false;
  net::Held reply;  // A reply that came before its turn. Until then, the protocol may keep a note.
};

// Shared by a worker's clients, so that an idle client holds none. take() may move them all.
class Slots {
 public:
  Slot& operator[](std::uint32_t index) { return slots_[index]; }

  std::uint32_t take() {
    ++used_;
    if (free_ != kNoSlot) return std::exchange(free_, slots_[free_].next);
    slots_.emplace_back();
    return slots_.size() - 1;
  }

  void give(std::uint32_t index) {
    slots_[index].reply.clear();
    slots_[index].next = std::exchange(free_, index);
    if (--used_ == 0 && slots_.size() > kKept) *this = {};
  }

 private:
  static constexpr std::size_t kKept = 16384;
  std::vector<Slot> slots_;
  std::uint32_t free_ = kNoSlot;
  std::uint32_t used_ = 0;
};

}  // namespace ringmux::client
