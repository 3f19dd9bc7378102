#include "ringmux/backend/call.h"

#include <fmt/core.h>

#include <memory>

#include "ringmux/protocol/text.h"

namespace ringmux::backend {
namespace {

class Once final : public Receiver {
 public:
  explicit Once(Outcome outcome) : outcome_(std::move(outcome)) {}
  void on_reply(std::uint32_t, std::string_view reply) override {
    std::unique_ptr<Once>(this)->outcome_(reply, nullptr);
  }
  void on_failure(std::uint32_t, const Failure& failure) override {
    std::unique_ptr<Once>(this)->outcome_({}, &failure);
  }

 private:
  Outcome outcome_;
};

class Nobody final : public Receiver {
  void on_reply(std::uint32_t, std::string_view) override {}
  void on_failure(std::uint32_t, const Failure&) override {}
};

}  // namespace

std::string Failure::message() const {
  return protocol::one_line(fmt::format("server {}: {}", server, cause));
}

SavedCall::SavedCall(const Call& call) : call_(call) {
  bytes_.reserve(call.head.size() + call.body.size() + call.key.size());
  const std::string_view all = bytes_.append(call.head).append(call.body).append(call.key);
  call_.head = all.substr(0, call.head.size());
  call_.body = all.substr(call.head.size(), call.body.size());
  call_.key = all.substr(all.size() - call.key.size());
}

Call SavedCall::to(Receiver* receiver) const {
  Call call = call_;
  call.receiver = receiver;
  return call;
}

Receiver* once(Outcome outcome) { return new Once(std::move(outcome)); }

Receiver* nobody() {
  static Nobody nobody;
  return &nobody;
}

}  // namespace ringmux::backend
