#include "ringmux/client/multi_get.h"

#include <fmt/core.h>

#include "ringmux/client/roster.h"
#include "ringmux/protocol/memcache/reply.h"

namespace ringmux::client {
namespace {

class MultiGet final : backend::Receiver {
 public:
  MultiGet(Client& client, const protocol::memcache::Request& request)
      : client_(client),
        slot_(client.open_slot({}, request.size)),
        writes_(request.writes),
        hits_(request.keys.size()) {}

  void start(const protocol::memcache::Request& request) {
    constexpr std::size_t kUsualHit = 160;
    routing::Pool& pool = client_.pool();
    charge();
    if (!error_.empty()) return answered();
    unanswered_ += hits_.size();
    arrived_.reserve(std::min<std::size_t>(hits_.size() * kUsualHit, kUncharged));
    pool.counters().fragments.add(request.keys.size());
    backend::Call call{this, 0, protocol::Expect::kValue, client_.number, request.head};
    // All keys are located first, so that the ring's cache misses overlap.
    for (const routing::Place place : client_.roster().locate_all(request.keys)) {
      call.key = request.keys[call.token];
      pool.note(call.key, writes_, 0);
      client_.send(place, call, writes_ ? routing::Intent::kWrite : routing::Intent::kRead);
      ++call.token;
    }
    answered();
  }

 private:
  static constexpr std::size_t kUncharged = 128 << 10;
  static constexpr std::size_t kBytesPerKey = 64;  // Here, and in its link's queues.

  struct Hit {
    std::size_t at = 0;
    std::size_t size = 0;
  };

  void on_reply(std::uint32_t key, std::string_view reply) override {
    metrics::PoolCounters& counters = client_.pool().counters();
    if (reply.empty()) {
      counters.misses.add();
    } else if (reply[0] != 'V') {
      fail(reply);
    } else if (error_.empty()) {
      counters.hits.add();
      hits_[key] = {arrived_.size(), reply.size()};
      arrived_ += reply;
      charge();
    }
    answered();
  }

  // The hits are held until the last has come, and twice over while they are put in order.
  void charge() {
    const std::size_t bytes = kBytesPerKey * hits_.size() + 2 * arrived_.size();
    if (bytes < kUncharged) return;
    client_.roster().charge(charge_, bytes);
    if (bytes > 2 * Window::kBytes && client_.roster().budget().exceeded()) {
      fail("SERVER_ERROR out of memory writing get response\r\n");
    }
  }

  void drop_hits() {
    std::string().swap(arrived_);
    client_.roster().charge(charge_, 0);
  }

  void fail(std::string_view error) {
    error_ = error;
    drop_hits();
  }

  void on_failure(std::uint32_t, const backend::Failure& failure) override {
    if (!std::exchange(failed_, true)) client_.count(failure);
    if (writes_ || !client_.pool().config().miss_on_failure) {
      fail(fmt::format("SERVER_ERROR {}\r\n", failure.message()));
    }
    answered();
  }

  void answered() {
    if (--unanswered_ > 0) return;
    if (error_.empty()) {
      std::string reply;
      reply.reserve(arrived_.size());
      for (const Hit& hit : hits_) reply.append(arrived_.data() + hit.at, hit.size);
      drop_hits();
      client_.complete(slot_, reply, protocol::memcache::kEnd);
    } else {
      client_.complete(slot_, error_);
    }
    delete this;
  }

  Client& client_;
  std::uint32_t slot_;
  bool writes_;
  bool failed_ = false;
  std::size_t unanswered_ = 1;
  std::size_t charge_ = 0;
  std::vector<Hit> hits_;
  std::string arrived_;
  std::string error_;
};

}  // namespace

void start_multi_get(Client& client, const protocol::memcache::Request& request) {
  (new MultiGet(client, request))->start(request);
}

}  // namespace ringmux::client
