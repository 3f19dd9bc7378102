// How many requests one client may have in flight.
//
// A reply's size is unknown until it comes, and a link is never stalled. So the window starts
// small, opens while the client keeps it full, and narrows when replies are large.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace ringmux::client {

class Window {
 public:
  static constexpr std::size_t kBytes = 1 << 20;

  [[nodiscard]] std::uint32_t size() const {
    if (large_reply_ * size_ <= kBytes) return size_;
    return std::max<std::uint32_t>(2, kBytes / large_reply_);
  }
  void widen() { size_ = std::min(size_ + 3, kWidest); }

  void note_requests(std::size_t bytes) {
    requests_ += bytes;
    if (requests_ + replies_ > 4 * kBytes) {
      requests_ /= 2;
      replies_ /= 2;
    }
  }
  void note_reply(std::size_t bytes) {
    replies_ += bytes;
    large_reply_ = std::max(bytes, large_reply_ - large_reply_ / 16);
  }

  // Whether this client's requests take less memory than their replies would.
  [[nodiscard]] bool replies_outweigh_requests() const { return replies_ > requests_; }
  // The most unread replies that the window itself can lead to.
  [[nodiscard]] std::size_t fair_backlog() const { return 2 * kBytes + kFirst * large_reply_; }

 private:
  static constexpr std::uint32_t kFirst = 4;
  static constexpr std::uint32_t kWidest = 256;

  std::uint32_t size_ = kFirst;
  std::size_t large_reply_ = 0;  // The largest of recent ones.
  std::size_t requests_ = 0;
  std::size_t replies_ = 0;
};

}  // namespace ringmux::client
