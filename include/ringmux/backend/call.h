// One request to one server, and whoever waits for its outcome.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "ringmux/protocol/expect.h"

namespace ringmux::backend {

struct Failure {
  enum Kind : std::uint8_t { kUnreachable, kTimeout, kLost };
  Kind kind = kLost;
  std::string server;
  std::string cause;

  // One line.
  [[nodiscard]] std::string message() const;
  bool operator==(const Failure&) const = default;
};

// Gets exactly one of these per call, perhaps before the call's send returns.
class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void on_reply(std::uint32_t token, std::string_view reply) = 0;
  virtual void on_failure(std::uint32_t token, const Failure& failure) = 0;
};

// Its views need to last only until it is sent.
struct Call {
  Receiver* receiver = nullptr;
  std::uint32_t token = 0;
  protocol::Expect expect = protocol::Expect::kResp;
  // RESP: the number of replies, which arrive as one view. Binary: the opaque value.
  // A get: a number for its client, so that a key is not fused with that client's repeat of it.
  std::uint32_t tag = 1;
  std::string_view head;  // For a get, the words before the key.
  std::string_view body;
  std::string_view key;  // memcached only.

  [[nodiscard]] std::size_t size() const { return head.size() + body.size(); }
};

// A call with its own copy of the bytes, so that it can be sent later.
class SavedCall {
 public:
  explicit SavedCall(const Call& call);
  SavedCall(const SavedCall&) = delete;
  SavedCall& operator=(const SavedCall&) = delete;

  [[nodiscard]] const Call& original() const { return call_; }
  [[nodiscard]] Call to(Receiver* receiver) const;
  void answer(std::string_view reply) const { call_.receiver->on_reply(call_.token, reply); }
  void fail(const Failure& failure) const { call_.receiver->on_failure(call_.token, failure); }

 private:
  std::string bytes_;
  Call call_;
};

// `failure` is null when there is a reply.
using Outcome = std::function<void(std::string_view reply, const Failure* failure)>;

// A receiver for one call, away from the fast path. It deletes itself after calling `outcome`.
Receiver* once(Outcome outcome);
// A receiver for calls whose outcome does not matter.
Receiver* nobody();

}  // namespace ringmux::backend
