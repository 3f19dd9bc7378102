// A connected socket. It reads in place, and writes once at the end of the loop's turn.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ringmux/net/address.h"
#include "ringmux/net/buffer.h"
#include "ringmux/net/loop.h"
#include "ringmux/net/socket.h"
#include "ringmux/net/tls.h"

namespace ringmux::net {

class Stream final : public Task {
 public:
  // A handler may close the stream from any of these, but must not destroy it.
  class Handler {
   public:
    virtual ~Handler() = default;
    // Returns how many bytes it used. The rest are offered again, with whatever follows.
    virtual std::size_t on_data(std::string_view data) = 0;
    // The peer has finished sending. Writing still works.
    virtual void on_eof() = 0;
    // The socket is gone. Input that was already read can still be replayed.
    virtual void on_error(const std::string& cause) = 0;
    virtual void on_connected() {}
    // The most that the next read may bring. 0 stops reading, and schedules a flush.
    virtual std::size_t input_room() { return SIZE_MAX; }
    // These surround each flush, which schedule() asks for even when there is nothing to write.
    virtual void before_flush() {}
    virtual void after_flush() {}
    // True skips a flush. The handler must then schedule another.
    virtual bool expects_more_output() { return false; }
  };

  Stream(Loop& loop, Handler& handler) : Task(loop), handler_(&handler) {}
  ~Stream() override { close(); }

  void adopt(Socket socket, bool tcp);
  void connect(const SocketAddress& address);
  // Input not yet used is taken to be the start of the handshake.
  void start_tls(const TlsContext& context, const std::string& host = {});
  void set_handler(Handler& handler) { handler_ = &handler; }

  // Writing to a closed stream does nothing.
  void write(std::string_view first, std::string_view second = {}) {
    if (first.size() + second.size() >= kWriteThroughFrom) {
      write_through(first, second);
    } else if (is_open()) {
      output_.append(first);
      output_.append(second);
    }
    schedule();
  }
  void write(const Held& held) {
    if (!held.owner()) return write(held.view());
    const Loan loan(held.owner());
    write(held.view());
  }
  void write(ByteQueue& bytes);

  // Offers the unused input again.
  void replay();
  void set_reading(bool reading);
  // Tells the peer that nothing follows. Call it when queued() is 0.
  void end_output();
  // Drops both queues. The stream can then connect again.
  void close();
  // Also drops what the kernel has yet to send, which could otherwise arrive minutes later.
  void reset();

  [[nodiscard]] bool is_open() const { return handle_ != nullptr; }
  [[nodiscard]] bool has_ended() const { return ended_; }
  [[nodiscard]] bool is_reading() const { return reading_; }
  [[nodiscard]] bool has_tls() const { return tls_ != nullptr; }
  [[nodiscard]] bool is_established() const { return !tls_ || tls_->established(); }
  [[nodiscard]] std::size_t unused() const { return input_ ? input_->size() : 0; }
  [[nodiscard]] std::size_t queued() const {
    return output_.size() + (tls_ ? tls_->sealed().size() : 0);
  }
  // When bytes last arrived, or output last moved.
  [[nodiscard]] Micros last_active() const { return last_active_; }
  // What the kernel holds: bytes that we have not read, and bytes that the peer has not taken.
  [[nodiscard]] std::size_t kernel_input() const;
  [[nodiscard]] std::size_t kernel_output() const;
  [[nodiscard]] std::string peer() const;
  [[nodiscard]] std::string local() const;

 private:
  struct Handle;
  // A message this large is written at once, while it is in the cache, rather than copied.
  static constexpr std::size_t kWriteThroughFrom = 32 << 10;

  void run() override;
  void open(Socket socket, bool tcp);
  std::span<char> read_space();
  void on_read(std::ptrdiff_t size, const char* data);
  void receive_sealed(std::string_view sealed);
  void write_through(std::string_view first, std::string_view second);
  void flush();
  void write_when_possible(std::span<iovec> entries);
  ByteQueue& wire() { return tls_ ? tls_->sealed() : output_; }
  void fail(const std::string& cause);
  void close_socket();

  Handler* handler_;
  Handle* handle_ = nullptr;
  std::shared_ptr<Buffer> input_;
  ByteQueue output_;
  std::unique_ptr<Tls> tls_;
  Micros last_active_ = 0;
  int descriptor_ = -1;
  int error_ = 0;  // Met where the handler could not be called. The next flush reports it.
  bool reading_ = false;
  bool ended_ = false;
  bool blocked_ = false;  // libuv holds a write or a connect, and will call back.
};

}  // namespace ringmux::net
