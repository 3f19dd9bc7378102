// Pairs the bytes that a server sends with the requests that wait for them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ringmux/protocol/expect.h"
#include "ringmux/protocol/fifo.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::protocol {

class Matcher {
 public:
  // `tag` is the number of replies for kResp, and the opaque value for kPacket.
  void expect(Expect kind, std::uint32_t tag) { waiting_.push({kind, false, tag}); }
  // Expects one key of a get line. Call end_line() after the line's last key.
  void expect_key(std::string_view key) {
    waiting_.push({Expect::kValue, false, static_cast<std::uint32_t>(key.size())});
    keys_.push(key);
  }
  void end_line() { waiting_.back().ends_line = true; }

  // Adds to `replies` one view per request that `data` answers, and sets `used` to the bytes that
  // they took. Only the first `sent` requests can have been answered. Returns false if the bytes
  // are not those replies: nothing that they hold can then be trusted.
  bool match(std::string_view data, std::size_t sent, std::vector<std::string_view>& replies,
             std::size_t& used);

 private:
  struct Waiting {
    Expect kind;
    bool ends_line;
    std::uint32_t tag;
  };

  Framing match_one(std::string_view data, std::size_t& size);
  Framing match_blocks(std::string_view data, std::size_t& size);
  Framing match_get(std::string_view data, std::vector<std::string_view>& replies,
                    std::size_t& size);

  Fifo<Waiting> waiting_;
  Fifo<char> keys_;
  resp::ReplyFramer resp_;
  std::size_t scanned_ = 0;
  bool end_is_due_ = false;  // Every key of a get line is answered, but END has not come.
};

}  // namespace ringmux::protocol
