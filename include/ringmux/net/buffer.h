// Containers for bytes on their way between sockets.
#pragma once

#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ringmux::net {

// Contiguous bytes, added at the back and consumed from the front in amortised constant time.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::string_view bytes) { append(bytes); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  [[nodiscard]] std::string_view view() const { return {data_ + begin_, size()}; }
  [[nodiscard]] std::size_t size() const { return end_ - begin_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  // Returns room for `size` more bytes, which commit() makes part of the content.
  char* reserve(std::size_t size);
  void commit(std::size_t size) { end_ += size; }
  void append(std::string_view bytes);
  void consume(std::size_t size) { begin_ += size; }

 private:
  char* data_ = nullptr;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t capacity_ = 0;
  bool is_spare_ = false;
};

// While this lives, the containers below keep a large message that lies in `buffer` by reference.
// That lets every layer in between pass plain views.
class Loan {
 public:
  explicit Loan(const std::shared_ptr<Buffer>& buffer);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

 private:
  const std::shared_ptr<Buffer>* previous_;
};

// One message that must outlive the read that brought it. Reuse allocates nothing when it is small.
class Held {
 public:
  void assign(std::string_view first, std::string_view second);
  void clear() {
    if (owner_ || copy_.capacity() > kKeptCapacity) release();
  }
  [[nodiscard]] std::string_view view() const { return owner_ ? borrowed_ : copy_; }
  [[nodiscard]] const std::shared_ptr<Buffer>& owner() const { return owner_; }

 private:
  static constexpr std::size_t kKeptCapacity = 512;
  void release();

  std::string copy_;
  std::shared_ptr<Buffer> owner_;
  std::string_view borrowed_;
};

// Bytes that wait for a socket. They never move once queued, and an empty queue holds no memory.
class ByteQueue {
 public:
  ByteQueue() = default;
  ByteQueue(const ByteQueue&) = delete;
  ByteQueue& operator=(const ByteQueue&) = delete;
  ~ByteQueue() { consume(size_); }

  [[nodiscard]] std::size_t size() const { return size_; }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    if (tail_ == nullptr || bytes.size() > tail_->room) return append_chunks(bytes);
    fill_tail(bytes);
  }
  // Moves all of `other` to the back of this queue.
  void splice(ByteQueue& other);
  // Describes up to `limit` bytes at the front, and returns the entries used.
  std::size_t gather(std::span<iovec> entries, std::size_t limit) const;
  void consume(std::size_t size);

 private:
  struct Chunk {
    Chunk* next;
    char* begin;
    char* end;
    std::size_t room;
    std::shared_ptr<Buffer> owner;  // Set when the bytes are borrowed rather than in `storage`.
    std::array<char, 16384> storage;
  };
  class Spares;

  void fill_tail(std::string_view bytes) {
    std::memcpy(tail_->end, bytes.data(), bytes.size());
    tail_->end += bytes.size();
    tail_->room -= bytes.size();
    size_ += bytes.size();
  }
  void append_chunks(std::string_view bytes);
  void add_chunk();
  static Spares& spares();

  Chunk* head_ = nullptr;
  Chunk* tail_ = nullptr;
  std::size_t size_ = 0;
};

// Whether this thread has freed much memory since it last asked.
bool take_freed_much();
// Gives it back to the system.
void return_freed_memory();

}  // namespace ringmux::net
