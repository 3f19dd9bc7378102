#include "ringmux/backend/handshake.h"

#include <fmt/core.h>

#include "ringmux/protocol/memcache/reply.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::backend {

using protocol::Dialect;
using protocol::Framing;
namespace resp = protocol::resp;

Handshake::Handshake(const Endpoint& endpoint, const Lane& lane) : dialect(lane.dialect) {
  const auto add = [this](const std::string& command) {
    request += command;
    ++replies;
  };
  const auto& login = endpoint.access.login;
  if (dialect == Dialect::kText && login) {
    const std::string token = login->user + ' ' + login->password;
    add(fmt::format("set auth 0 0 {}\r\n{}\r\n", token.size(), token));
  }
  if (dialect == Dialect::kText || dialect == Dialect::kBinary) return;

  if (login) {
    add(login->user.empty() ? resp::encode({"AUTH", login->password})
                            : resp::encode({"AUTH", login->user, login->password}));
  }
  if (dialect == Dialect::kResp3) add(resp::encode({"HELLO", "3"}));
  if (lane.database != 0) add(resp::encode({"SELECT", std::to_string(lane.database)}));
  if (endpoint.cluster_replica) add(resp::encode({"READONLY"}));
}

Framing Handshake::judge(std::string_view data, std::string& refusal) const {
  constexpr std::size_t kLongestAnswer = 64 << 10;
  refusal = "Protocol error";
  if (data.size() > kLongestAnswer) return Framing::kInvalid;
  if (dialect == Dialect::kText) {
    const Framing framing = protocol::memcache::frame_block(data).framing;
    refusal = "login refused";
    return framing == Framing::kComplete && data != "STORED\r\n" ? Framing::kInvalid : framing;
  }
  std::size_t size = 0;
  const Framing framing = resp::ReplyFramer().frame(data, replies, size);
  if (framing != Framing::kComplete) return framing;
  if (size != data.size()) return Framing::kInvalid;
  while (!data.empty()) {
    const std::string_view reply = resp::take_value(data);
    if (!resp::is_error(reply)) continue;
    // A server that lacks a command repeats its arguments.
    refusal = resp::text(reply).substr(0, resp::text(reply).find(", with args"));
    return Framing::kInvalid;
  }
  return Framing::kComplete;
}

Call ping(Dialect dialect, Receiver* receiver) {
  static constexpr std::array<char, 24> kNoop{'\x80', '\x0a'};
  switch (dialect) {
    case Dialect::kText:
      return {.receiver = receiver, .expect = protocol::Expect::kStatus, .head = "version\r\n"};
    case Dialect::kBinary:
      return {.receiver = receiver,
              .expect = protocol::Expect::kPacket,
              .tag = 0,
              .head = {kNoop.data(), kNoop.size()}};
    default:
      return {.receiver = receiver, .head = "*1\r\n$4\r\nPING\r\n"};
  }
}

}  // namespace ringmux::backend
