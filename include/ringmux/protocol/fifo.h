// A contiguous queue that allocates nothing once it has reached its working size.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ringmux::protocol {

template <typename T>
class Fifo {
 public:
  [[nodiscard]] std::size_t size() const { return items_.size() - head_; }
  [[nodiscard]] bool empty() const { return items_.size() == head_; }
  const T& operator[](std::size_t index) const { return items_[head_ + index]; }
  T& back() { return items_.back(); }

  void push(const T& item) { items_.push_back(item); }
  void push(std::span<const T> items) { items_.insert(items_.end(), items.begin(), items.end()); }

  void pop(std::size_t count = 1) {
    head_ += count;
    if (2 * head_ < items_.size() || (!empty() && head_ < kKept / 4)) return;
    items_.erase(items_.begin(), items_.begin() + head_);
    head_ = 0;
    if (items_.empty() && items_.capacity() > kKept) items_ = std::vector<T>();
  }

 private:
  static constexpr std::size_t kKept = (64 << 10) / sizeof(T);
  std::vector<T> items_;
  std::size_t head_ = 0;
};

}  // namespace ringmux::protocol
