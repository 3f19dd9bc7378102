// MULTI, EXEC and WATCH. Commands wait here until EXEC, which sends them to a server as one block.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "ringmux/client/redis/redis_client.h"

namespace ringmux::client {

class Transaction {
 public:
  explicit Transaction(RedisClient& client) : client_(client) {}

  // Returns false if the request must wait for those before it.
  bool handle(const protocol::resp::Command& command, const protocol::resp::Request& request);
  [[nodiscard]] bool queues(const protocol::resp::Command& command) const;
  void queue(const protocol::resp::Command& command, const protocol::resp::Request& request);
  void spoil() { spoiled_ = open_; }
  // Also ends the watch.
  void discard();

  [[nodiscard]] bool is_watching() const { return watch_ != nullptr; }
  [[nodiscard]] std::int64_t queued() const { return open_ ? count_ : -1; }
  [[nodiscard]] std::size_t bytes() const { return open_ ? commands_.size() + 1 : 0; }

 private:
  struct Watch {
    // A link that may still watch keys must not go to another client.
    ~Watch() {
      if (lease) lease->link().close();
    }

    std::shared_ptr<backend::Lease> lease;
    std::set<std::string> keys;
    std::uint32_t generation = 0;
    bool broken = false;  // The server may have stopped watching, so EXEC must fail.
  };

  bool watch(const protocol::resp::Command& command, const protocol::resp::Request& request);
  void unwatch();
  [[nodiscard]] bool watch_holds() const;
  bool exec();
  [[nodiscard]] std::string_view objection(const protocol::resp::Command& command,
                                           const protocol::resp::Request& request);

  RedisClient& client_;
  bool open_ = false;
  bool spoiled_ = false;
  bool writes_ = false;
  std::int64_t count_ = 0;
  std::string commands_;
  std::optional<routing::Place> place_;
  std::uint64_t placed_in_version_ = 0;
  std::unique_ptr<Watch> watch_;
};

}  // namespace ringmux::client
