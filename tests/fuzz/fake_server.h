// A server without state, which insists that all it gets is well formed. Its Redis replies have a
// shape that follows from the request's size, so that merging meets those it does not expect.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <list>

#include "../protocol/transcript.h"
#include "ringmux/net/socket.h"
#include "ringmux/protocol/resp/encode.h"

namespace ringmux::protocol {

inline void send_all(const net::Socket& socket, std::string_view data) {
  const ssize_t sent = send(socket.get(), data.data(), data.size(), 0);
  require(sent == std::ssize(data) || errno == EPIPE, "the socket has room");
}

// Returns false at the end of the stream.
inline bool receive(const net::Socket& socket, std::string& data) {
  static std::array<char, 1 << 16> buffer;
  ssize_t size = 0;
  while ((size = recv(socket.get(), buffer.data(), buffer.size(), 0)) > 0) {
    data.append(buffer.data(), size);
  }
  return size < 0 && errno == EAGAIN;
}

class FakeServer {
 public:
  FakeServer(std::string path, bool redis) : path_(std::move(path)), redis_(redis) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.copy(address.sun_path, sizeof(address.sun_path) - 1);
    require(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 &&
                listen(listener_.get(), SOMAXCONN) == 0,
            "the server listens");
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  void serve() {
    if (pollfd caller{listener_.get(), POLLIN}; poll(&caller, 1, 0) > 0) {
      peers_.push_back({net::Socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK))});
    }
    peers_.remove_if([this](Peer& peer) {
      const bool open = receive(peer.socket, peer.input);
      std::string output;
      while (!peer.input.empty()) {
        const std::size_t used = (redis_ ? answer_redis : answer_memcached)(peer.input, output);
        if (used == 0) break;
        peer.input.erase(0, used);
      }
      if (!output.empty()) send_all(peer.socket, output);
      return !open;
    });
  }

 private:
  struct Peer {
    net::Socket socket;
    std::string input;
  };

  static std::size_t answer_redis(std::string_view input, std::string& output) {
    constexpr auto kShapes = std::to_array<std::string_view>(
        {"+OK\r\n", ":1\r\n", "$1\r\nv\r\n", "$-1\r\n", "-ERR no\r\n", "*0\r\n", "*-1\r\n",
         "*1\r\n:1\r\n", "*2\r\n$1\r\n0\r\n*1\r\n$1\r\nk\r\n", "+QUEUED\r\n", "%1\r\n+a\r\n_\r\n"});
    resp::Request request;
    const Framing framing = resp::RequestFramer().frame(input, {}, request);
    if (framing == Framing::kIncomplete) return 0;
    require(
        framing == Framing::kComplete && input.starts_with(request.bytes) && !request.args.empty(),
        "a server gets only plain requests");
    const std::string_view name = request.args[0];
    const bool handshake = is_word(name, "hello") || is_word(name, "select");
    output += kShapes[handshake ? 0 : request.size % kShapes.size()];
    return request.size;
  }

  static std::size_t answer_memcached(std::string_view input, std::string& output) {
    const bool binary = static_cast<std::uint8_t>(input[0]) == memcache::kRequestMagic;
    memcache::Request request;
    const Framing framing = binary ? memcache::frame_binary(input, {}, 0, request)
                                   : memcache::TextFramer().frame(input, {}, request);
    if (framing == Framing::kIncomplete) return 0;
    require(
        framing == Framing::kComplete && request.fault == memcache::Fault::kNone && !request.quiet,
        "a server gets only valid requests that have a reply");
    const auto status = static_cast<memcache::Status>(request.size % 2);
    output += binary ? memcache::binary_reply(request.opcode, request.opaque, status)
                     : text_reply(request);
    return request.size;
  }

  static std::string text_reply(const memcache::Request& request) {
    using enum memcache::Action;
    switch (request.command->action) {
      case kGet:
      case kGetAndTouch: {
        std::string reply;
        for (const std::string_view key : request.keys) {
          if (key.size() % 2 == 1) reply += fmt::format("VALUE {} 0 1\r\nv\r\n", key);
        }
        return reply + "END\r\n";
      }
      case kMetaGet:
        return request.size % 2 == 1 ? "VA 1 c1 f0 t-1\r\nv\r\n" : "EN\r\n";
      case kMetaSet:
      case kMetaChange:
      case kMetaDebug:
        return "HD\r\n";
      case kNoop:
        return "MN\r\n";
      case kStats:
        return "STAT curr_items 1\r\nEND\r\n";
      case kFlush:
      case kVersion:
        return "OK\r\n";
      default:
        return "NOT_FOUND\r\n";
    }
  }

  std::string path_;
  bool redis_;
  net::Socket listener_{socket(AF_UNIX, SOCK_STREAM, 0)};
  std::list<Peer> peers_;
};

}  // namespace ringmux::protocol
