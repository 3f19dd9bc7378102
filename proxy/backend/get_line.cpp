#include "ringmux/backend/get_line.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <cstring>

namespace ringmux::backend {

bool GetLine::add(const Call& call) {
  const bool fits = size_ + call.key.size() + 3 <= bytes_.size();
  const std::string_view command(bytes_.data(), command_size_);
  if (is_open() && (!fits || !std::ranges::equal(command, call.head, std::equal_to())))
    return false;
  // If a repeated key missed and then hit, its one VALUE would be taken for the first's reply, and
  // that client would see the key vanish.
  std::uint8_t& seen = seen_on_[(absl::HashOf(call.key) + call.tag) % seen_on_.size()];
  if (seen == number_ &&
      memmem(bytes_.data(), size_, call.key.data(), call.key.size()) != nullptr) {
    return false;
  }
  seen = number_;
  if (!is_open()) size_ = command_size_ = call.head.copy(bytes_.data(), call.head.size());
  bytes_[size_++] = ' ';
  size_ += call.key.copy(&bytes_[size_], call.key.size());
  return true;
}

std::string_view GetLine::close() {
  bytes_[size_++] = '\r';
  bytes_[size_++] = '\n';
  ++number_;
  return {bytes_.data(), std::exchange(size_, 0)};
}

}  // namespace ringmux::backend
