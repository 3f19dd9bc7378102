#include "ringmux/net/buffer.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <new>
#include <utility>
#include <vector>

namespace ringmux::net {
namespace {

constexpr std::size_t kBorrowFrom = 1 << 20;
constexpr std::size_t kMuchMemory = 1 << 20;

thread_local const std::shared_ptr<Buffer>* on_loan = nullptr;
thread_local std::size_t freed_bytes = 0;

// Faulting in fresh pages costs more than the rest of a huge message's trip, so each thread keeps
// one huge block while such messages keep coming.
class HugeSpare {
 public:
  static constexpr std::size_t kFrom = 2 << 20;

  HugeSpare() = default;
  HugeSpare(const HugeSpare&) = delete;
  HugeSpare& operator=(const HugeSpare&) = delete;
  ~HugeSpare() { drop(); }

  // Empty unless it has room for `size`.
  std::span<char> lend(std::size_t size) {
    if (size < kFrom || size > block_.size()) return {};
    lent_ = true;
    return std::exchange(block_, {});
  }

  // No other is kept while one is out, or buffers could hold any amount more than they need.
  void take_back(std::span<char> block, bool was_lent) {
    lent_ = lent_ && !was_lent;
    if (!lent_ && block.size() > block_.size() && block.size() <= kUpTo) std::swap(block, block_);
    std::free(block.data());
  }

  void drop() { std::free(std::exchange(block_, {}).data()); }

 private:
  static constexpr std::size_t kUpTo = 128 << 20;
  std::span<char> block_;
  bool lent_ = false;
};

thread_local HugeSpare huge_spare;

// A message must be most of its buffer, or it would pin far more memory than it is charged for.
std::shared_ptr<Buffer> borrow(std::string_view bytes) {
  if (bytes.size() < kBorrowFrom || on_loan == nullptr || !*on_loan) return nullptr;
  const std::string_view all = (*on_loan)->view();
  const bool inside = std::less_equal<>()(all.begin(), bytes.begin()) &&
                      std::less_equal<>()(bytes.end(), all.end());
  return inside && bytes.size() > all.size() / 2 ? *on_loan : nullptr;
}

}  // namespace

bool take_freed_much() { return freed_bytes > kMuchMemory && std::exchange(freed_bytes, 0) > 0; }

Buffer::~Buffer() {
  if (capacity_ > 4096) freed_bytes += capacity_;
  capacity_ >= HugeSpare::kFrom ? huge_spare.take_back({data_, capacity_}, is_spare_)
                                : std::free(data_);
}

void return_freed_memory() {
  huge_spare.drop();
  malloc_trim(0);
}

char* Buffer::reserve(std::size_t size) {
  if (capacity_ - end_ >= size) return data_ + end_;
  if (begin_ > 0 && begin_ >= end_ / 2) {
    std::memmove(data_, data_ + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (capacity_ - end_ >= size) return data_ + end_;
  const std::size_t capacity = std::max(end_ + size, 2 * capacity_);
  if (const std::span<char> spare = huge_spare.lend(capacity); !spare.empty()) {
    std::copy_n(data_, end_, spare.data());
    std::free(std::exchange(data_, spare.data()));
    capacity_ = spare.size();
    is_spare_ = true;
  } else {
    // realloc, because it grows a large block by remapping it rather than by copying.
    void* grown = std::realloc(data_, capacity);
    if (grown == nullptr) throw std::bad_alloc();
    data_ = static_cast<char*>(grown);
    capacity_ = capacity;
  }
  return data_ + end_;
}

void Buffer::append(std::string_view bytes) {
  std::copy(bytes.begin(), bytes.end(), reserve(bytes.size()));
  commit(bytes.size());
}

Loan::Loan(const std::shared_ptr<Buffer>& buffer) : previous_(std::exchange(on_loan, &buffer)) {}

Loan::~Loan() { on_loan = previous_; }

void Held::assign(std::string_view first, std::string_view second) {
  if (first.size() >= kBorrowFrom && second.empty() && (owner_ = borrow(first))) {
    borrowed_ = first;
    return;
  }
  copy_.clear();
  if (first.size() + second.size() > copy_.capacity()) copy_.reserve(first.size() + second.size());
  copy_.append(first);
  if (!second.empty()) copy_.append(second);
}

void Held::release() {
  freed_bytes += copy_.capacity();
  std::string().swap(copy_);
  owner_.reset();
}

// Chunks kept for reuse, so that steady traffic allocates nothing.
class ByteQueue::Spares {
 public:
  Chunk* take() {
    if (chunks_.empty()) return new Chunk;
    Chunk* chunk = chunks_.back().release();
    chunks_.pop_back();
    return chunk;
  }

  void give(Chunk* chunk) {
    chunk->owner.reset();
    if (chunks_.size() < kMost) {
      chunks_.emplace_back(chunk);
    } else {
      freed_bytes += sizeof(Chunk);
      delete chunk;
    }
  }

 private:
  static constexpr std::size_t kMost = 192;
  std::vector<std::unique_ptr<Chunk>> chunks_;
};

ByteQueue::Spares& ByteQueue::spares() {
  thread_local Spares spares;
  return spares;
}

void ByteQueue::add_chunk() {
  Chunk* chunk = spares().take();
  chunk->next = nullptr;
  chunk->begin = chunk->end = chunk->storage.data();
  chunk->room = chunk->storage.size();
  (tail_ != nullptr ? tail_->next : head_) = chunk;
  tail_ = chunk;
}

void ByteQueue::append_chunks(std::string_view bytes) {
  if (auto owner = borrow(bytes)) {
    add_chunk();
    tail_->owner = std::move(owner);
    tail_->begin = const_cast<char*>(bytes.data());
    tail_->end = tail_->begin + bytes.size();
    tail_->room = 0;
    size_ += bytes.size();
    return;
  }
  while (!bytes.empty()) {
    if (tail_ == nullptr || tail_->room == 0) add_chunk();
    const std::string_view part = bytes.substr(0, tail_->room);
    fill_tail(part);
    bytes.remove_prefix(part.size());
  }
}

void ByteQueue::splice(ByteQueue& other) {
  if (other.head_ == nullptr) return;
  (tail_ != nullptr ? tail_->next : head_) = std::exchange(other.head_, nullptr);
  tail_ = std::exchange(other.tail_, nullptr);
  size_ += std::exchange(other.size_, 0);
}

std::size_t ByteQueue::gather(std::span<iovec> entries, std::size_t limit) const {
  std::size_t used = 0;
  for (const Chunk* chunk = head_; chunk != nullptr && used < entries.size() && limit > 0;
       chunk = chunk->next) {
    const std::size_t size = std::min<std::size_t>(limit, chunk->end - chunk->begin);
    entries[used++] = {chunk->begin, size};
    limit -= size;
  }
  return used;
}

void ByteQueue::consume(std::size_t size) {
  size_ -= size;
  while (size > 0) {
    const std::size_t part = std::min<std::size_t>(size, head_->end - head_->begin);
    head_->begin += part;
    size -= part;
    if (head_->begin == head_->end) spares().give(std::exchange(head_, head_->next));
  }
  if (head_ == nullptr) tail_ = nullptr;
}

}  // namespace ringmux::net
