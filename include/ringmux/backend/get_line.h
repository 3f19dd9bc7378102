// The get line that a link is building. memcached makes one send per line, so adjacent gets from
// any clients share one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ringmux/backend/call.h"

namespace ringmux::backend {

class GetLine {
 public:
  [[nodiscard]] bool is_open() const { return size_ > 0; }

  // Adds the call's key, opening the line if need be. False if it must go on a new line.
  bool add(const Call& call);
  // Ends the line. The view lasts until the next add().
  std::string_view close();

 private:
  std::size_t size_ = 0;
  std::size_t command_size_ = 0;
  std::uint8_t number_ = 1;
  // By hash of client and key, the number of the last line that had them.
  std::array<std::uint8_t, 1024> seen_on_{};
  // memcached drops a connection when any line but a get's passes 2 KB, and gat is fused too.
  std::array<char, 2000> bytes_;
};

}  // namespace ringmux::backend
