#include "ringmux/routing/fallback.h"

#include <optional>

#include "ringmux/protocol/memcache/reply.h"

namespace ringmux::routing {
namespace {

class FallbackRead final : backend::Receiver {
 public:
  FallbackRead(Servers servers, const backend::Lane& lane, const backend::Call& call)
      : servers_(std::move(servers)), lane_(lane), call_(call) {}

  bool try_next() {
    const std::shared_ptr<backend::Server> server = servers_[next_++];
    return server->send(backend::Lane(lane_), call_.to(this));
  }

 private:
  [[nodiscard]] bool is_unhelpful(std::string_view reply) const {
    const protocol::Expect expect = call_.original().expect;
    if (expect != protocol::Expect::kResp) return protocol::memcache::is_miss(expect, reply);
    return reply.starts_with("-LOADING") || reply.starts_with("-MASTERDOWN");
  }

  void on_reply(std::uint32_t, std::string_view reply) override {
    if (next_ < servers_.size() && is_unhelpful(reply)) {
      earlier_reply_ = reply;
      try_next();
      return;
    }
    call_.answer(reply);
    delete this;
  }

  void on_failure(std::uint32_t, const backend::Failure& failure) override {
    if (next_ < servers_.size()) {
      try_next();
      return;
    }
    earlier_reply_ ? call_.answer(*earlier_reply_) : call_.fail(failure);
    delete this;
  }

  Servers servers_;
  std::size_t next_ = 0;
  backend::Lane lane_;
  backend::SavedCall call_;
  std::optional<std::string> earlier_reply_;
};

}  // namespace

bool read_with_fallback(Servers servers, const backend::Lane& lane, const backend::Call& call) {
  return (new FallbackRead(std::move(servers), lane, call))->try_next();
}

}  // namespace ringmux::routing
