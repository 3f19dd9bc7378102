#include "ringmux/net/stream.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include <algorithm>
#include <system_error>

#include "ringmux/net/handle.h"

namespace ringmux::net {
namespace {

// From this size on, a partial message is read straight into its own buffer.
constexpr std::size_t kReadInPlaceFrom = 16 << 10;
constexpr std::size_t kLargestWrite = 1 << 20;
constexpr std::size_t kEntriesPerWrite = 32;

struct BlockedWrite {
  uv_write_t request;
  std::size_t size;
};

std::string describe(int uv_error) { return std::generic_category().message(-uv_error); }

// libuv documents that its buffer type is laid out as an iovec.
const uv_buf_t* as_buffers(const iovec* entries) {
  return reinterpret_cast<const uv_buf_t*>(entries);
}

std::size_t total_size(std::span<const iovec> entries) {
  std::size_t size = 0;
  for (const iovec& entry : entries) size += entry.iov_len;
  return size;
}

// As uv_try_write, whose write() takes a longer way through the kernel.
int send_now(int descriptor, std::span<iovec> entries) {
  const msghdr message{.msg_iov = entries.data(), .msg_iovlen = entries.size()};
  const ssize_t sent = entries.size() == 1
                           ? send(descriptor, entries[0].iov_base, entries[0].iov_len, 0)
                           : sendmsg(descriptor, &message, 0);
  return sent < 0 ? -errno : static_cast<int>(sent);
}

std::size_t ask_kernel(int descriptor, unsigned long request) {
  int size = 0;
  ioctl(descriptor, request, &size);
  return size;
}

}  // namespace

struct Stream::Handle {
  union {
    uv_stream_t stream;
    uv_tcp_t tcp;
    uv_pipe_t pipe;
  };
};

void Stream::open(Socket socket, bool tcp) {
  handle_ = new Handle;
  descriptor_ = socket.release();
  if (tcp) {
    uv_tcp_init(loop().handle(), &handle_->tcp);
    uv_tcp_open(&handle_->tcp, descriptor_);
  } else {
    uv_pipe_init(loop().handle(), &handle_->pipe, 0);
    uv_pipe_open(&handle_->pipe, descriptor_);
  }
  handle_->stream.data = this;
  last_active_ = loop().now();
}

void Stream::adopt(Socket socket, bool tcp) {
  open(std::move(socket), tcp);
  set_reading(true);
}

void Stream::connect(const SocketAddress& address) {
  const int family = address.storage.ss_family;
  Socket socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket.get() < 0) {
    error_ = -errno;
    return schedule();
  }
  if (family != AF_UNIX) socket.tune_tcp(true);
  open(std::move(socket), family != AF_UNIX);
  blocked_ = true;

  const auto connected = [](uv_connect_t* request, int status) {
    auto* self = static_cast<Stream*>(request->handle->data);
    delete request;
    if (self == nullptr) return;
    self->loop().update_time();
    self->blocked_ = false;
    if (status < 0) return self->fail(describe(status));
    self->set_reading(true);
    self->handler_->on_connected();
  };
  auto* request = new uv_connect_t;
  if (family == AF_UNIX) {
    uv_pipe_connect(request, &handle_->pipe,
                    reinterpret_cast<const sockaddr_un*>(address.get())->sun_path, connected);
  } else if ((error_ = uv_tcp_connect(request, &handle_->tcp, address.get(), connected)) != 0) {
    delete request;
    schedule();
  }
}

void Stream::start_tls(const TlsContext& context, const std::string& host) {
  tls_ = std::make_unique<Tls>(context, host);
  schedule();
  if (const auto sealed = std::exchange(input_, nullptr)) receive_sealed(sealed->view());
}

void Stream::set_reading(bool reading) {
  if (reading == reading_ || !is_open() || (reading && ended_)) return;
  reading_ = reading;
  if (!reading) {
    uv_read_stop(&handle_->stream);
    return;
  }
  last_active_ = loop().now();
  uv_read_start(
      &handle_->stream,
      [](uv_handle_t* handle, std::size_t, uv_buf_t* buffer) {
        const std::span<char> space = static_cast<Stream*>(handle->data)->read_space();
        *buffer = {space.data(), space.size()};
      },
      [](uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
        auto* self = static_cast<Stream*>(stream->data);
        self->on_read(size, buffer->base);
        self->loop().flush_if_many();
      });
}

std::span<char> Stream::read_space() {
  std::span<char> shared = loop().read_buffer();
  shared = shared.first(std::min(shared.size(), handler_->input_room()));
  if (tls_ || unused() < kReadInPlaceFrom) return shared;
  const std::size_t size = std::min(shared.size(), 4 * unused());
  return {input_->reserve(size), size};
}

void Stream::on_read(std::ptrdiff_t size, const char* data) {
  if (size == 0) return;
  if (size == UV_ENOBUFS) {
    set_reading(false);
    return schedule();
  }
  loop().update_time();
  if (size == UV_EOF) {
    reading_ = false;
    ended_ = true;
    return handler_->on_eof();
  }
  if (size < 0) return fail(describe(static_cast<int>(size)));

  last_active_ = loop().now();
  const std::string_view bytes(data, size);
  loop().pacer().note_read(last_active_);
  if (tls_) return receive_sealed(bytes);
  if (!input_) {
    const Handle* const handle = handle_;
    const std::size_t used = handler_->on_data(bytes);
    if (used < bytes.size() && handle_ == handle) {
      input_ = std::make_shared<Buffer>(bytes.substr(used));
    }
    return;
  }
  if (data == loop().read_buffer().data()) {
    input_->append(bytes);
  } else {
    input_->commit(size);
  }
  replay();
}

void Stream::receive_sealed(std::string_view sealed) {
  if (!input_) input_ = std::make_shared<Buffer>();
  const Tls::State state = tls_->decrypt(sealed, *input_);
  schedule();
  if (state == Tls::State::kFailed) return flush();  // Sends the alert, and reports the failure.
  const Handle* const handle = handle_;
  replay();
  if (state == Tls::State::kEnded && handle_ == handle) {
    set_reading(false);
    ended_ = true;
    handler_->on_eof();
  }
}

void Stream::replay() {
  if (unused() == 0) return input_.reset();
  const std::shared_ptr<Buffer> input = input_;
  const Loan loan(input);
  const std::size_t used = handler_->on_data(input->view());
  if (input_ != input || used == 0) return;
  const std::string_view rest = input->view().substr(used);
  const bool borrowed = input.use_count() > 2;
  if (rest.empty()) {
    input_.reset();
  } else if (borrowed || rest.size() < input->capacity() / 16) {
    input_ = std::make_shared<Buffer>(rest);
  } else {
    input->consume(used);
  }
}

void Stream::write(ByteQueue& bytes) {
  output_.splice(bytes);
  schedule();
}

void Stream::write_through(std::string_view first, std::string_view second) {
  if (!is_open()) return;
  if (!blocked_ && !tls_ && error_ == 0 && output_.size() < kWriteThroughFrom) {
    std::array<iovec, kEntriesPerWrite> entries;
    std::size_t count = output_.gather(std::span(entries).first(entries.size() - 2), SIZE_MAX);
    for (const std::string_view part : {first, second}) {
      entries[count++] = {const_cast<char*>(part.data()), part.size()};
    }
    const int result = send_now(descriptor_, std::span(entries).first(count));
    if (result < 0 && result != UV_EAGAIN) error_ = result;
    std::size_t written = std::max(result, 0);
    const auto take = [&written](std::size_t size) {
      const std::size_t taken = std::min(size, written);
      written -= taken;
      return taken;
    };
    output_.consume(take(output_.size()));
    first.remove_prefix(take(first.size()));
    second.remove_prefix(take(second.size()));
  }
  output_.append(first);
  output_.append(second);
}

void Stream::run() {
  handler_->before_flush();
  if (!handler_->expects_more_output()) flush();
  handler_->after_flush();
}

void Stream::flush() {
  while (error_ == 0 && is_open() && !blocked_) {
    if (tls_ && tls_->error().empty()) tls_->encrypt(output_);
    std::array<iovec, kEntriesPerWrite> storage;
    const std::span entries(storage.data(), wire().gather(storage, kLargestWrite));
    if (entries.empty()) break;
    last_active_ = loop().now();
    const int result = send_now(descriptor_, entries);
    if (result >= 0) {
      wire().consume(result);
    } else if (result == UV_EAGAIN) {
      write_when_possible(entries);
    } else {
      error_ = result;
    }
  }
  if (tls_ && !tls_->error().empty()) return fail(std::string(tls_->error()));
  if (error_ != 0) fail(describe(error_));
}

void Stream::write_when_possible(std::span<iovec> entries) {
  // Few entries, so that even a slow reader is soon seen to make progress.
  entries = entries.first(std::min<std::size_t>(entries.size(), 4));
  auto* write = new BlockedWrite{.size = total_size(entries)};
  const auto written = [](uv_write_t* request, int status) {
    const std::unique_ptr<BlockedWrite> done(reinterpret_cast<BlockedWrite*>(request));
    auto* self = static_cast<Stream*>(request->handle->data);
    if (self == nullptr) return;
    self->loop().update_time();
    self->last_active_ = self->loop().now();
    self->blocked_ = false;
    self->error_ = status;
    self->wire().consume(done->size);
    self->schedule();
  };
  error_ = uv_write(&write->request, &handle_->stream, as_buffers(entries.data()), entries.size(),
                    written);
  blocked_ = error_ == 0;
  if (!blocked_) delete write;
}

void Stream::end_output() {
  if (tls_) {
    tls_->say_goodbye();
    flush();
  }
  if (is_open()) shutdown(descriptor_, SHUT_WR);
}

void Stream::fail(const std::string& cause) {
  close_socket();
  handler_->on_error(cause);
}

void Stream::close() {
  close_socket();
  input_.reset();
}

void Stream::reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  if (is_open()) setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  close();
}

void Stream::close_socket() {
  if (is_open()) close_and_delete(std::exchange(handle_, nullptr));
  output_.consume(output_.size());
  tls_.reset();
  descriptor_ = -1;
  error_ = 0;
  reading_ = ended_ = blocked_ = false;
}

std::size_t Stream::kernel_input() const { return ask_kernel(descriptor_, SIOCINQ); }

std::size_t Stream::kernel_output() const { return ask_kernel(descriptor_, SIOCOUTQ); }

std::string Stream::peer() const {
  SocketAddress address;
  getpeername(descriptor_, address.get(), &address.size);
  return address.storage.ss_family == AF_UNIX ? local() : address.text();
}

std::string Stream::local() const {
  SocketAddress address;
  getsockname(descriptor_, address.get(), &address.size);
  return address.text();
}

}  // namespace ringmux::net
