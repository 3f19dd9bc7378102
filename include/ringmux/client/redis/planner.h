// Works out which servers a Redis request needs, and runs those that need more than passing on.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ringmux/client/redis/redis_client.h"
#include "ringmux/protocol/resp/keys.h"

namespace ringmux::client {

inline bool is_for_servers(const protocol::resp::Command& command) {
  // COMMAND is the one container that means something alone.
  return command.action <= protocol::resp::Action::kInfo ||
         command.action == protocol::resp::Action::kContainer;
}

// It leaves the request's keys in the roster's scratch, so only one may be in use at a time.
class Planner {
 public:
  Planner(RedisClient& client, const protocol::resp::Command& command,
          const protocol::resp::Request& request);

  // Empty unless its keys cannot be served together.
  [[nodiscard]] std::string_view refusal() const { return refusal_; }
  [[nodiscard]] bool blocks() const { return keys_.blocks; }
  // One server gets the request's bytes, and the client gets the reply's.
  [[nodiscard]] bool passes_through() const {
    return command_.merge == protocol::resp::Merge::kFirst &&
           (command_.action == protocol::resp::Action::kForward ||
            command_.action == protocol::resp::Action::kPublish ||
            command_.action == protocol::resp::Action::kWatch ||
            command_.action == protocol::resp::Action::kContainer);
  }
  // Any server would do.
  [[nodiscard]] bool is_placeless() const;
  [[nodiscard]] routing::Place place() const { return place_; }
  [[nodiscard]] protocol::resp::Plan plan() const;

  // Tells the pool of the keys and scripts. Call it once, when the request is about to be sent.
  void commit(std::uint32_t database) const {
    for (const std::string_view key : keys_.names) {
      pool_.note(key, command_.has(protocol::resp::kWrite), database);
    }
    if (command_.has(protocol::resp::kLoadsScript) ||
        command_.action == protocol::resp::Action::kBroadcast) {
      track_scripts();
    }
  }

 private:
  void place_keys();
  [[nodiscard]] bool stays_in_place(std::string_view pattern) const;
  [[nodiscard]] protocol::resp::Plan broadcast(std::string_view request, bool with_ejected) const;
  void track_scripts() const;

  RedisClient& client_;
  routing::Pool& pool_;
  const protocol::resp::Command& command_;
  const protocol::resp::Request& request_;
  protocol::resp::Keys& keys_;
  routing::Place place_ = 0;
  std::string_view refusal_;
};

// Sends the pieces, and gives the client their merged reply.
void run_plan(RedisClient& client, protocol::resp::Plan plan, std::size_t request_bytes,
              routing::Intent intent);
// The one reply that the pieces' replies come to.
std::string conclude(RedisClient& client, protocol::resp::Plan& plan, bool miss_on_failure);

std::string failure_reply(const backend::Failure& failure);
// The lowest of the servers' versions.
std::string_view redis_version(const routing::Pool& pool);

inline constexpr std::string_view kCrossShard =
    "CROSSSLOT Keys in request don't hash to the same slot; give them one hash tag, as in "
    "{user1}:name and {user1}:mail";

}  // namespace ringmux::client
