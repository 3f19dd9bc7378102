// A client's subscriptions. It subscribes on every server, because a script, a transaction or a
// keyspace event can publish on any. That also makes each server's PUBLISH count the whole count.
#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ringmux/client/redis/redis_client.h"

namespace ringmux::client {

class Subscription final : backend::Link::Tap, backend::Receiver {
 public:
  enum Kind : std::uint8_t { kChannel, kPattern, kShardChannel };

  explicit Subscription(RedisClient& client);

  // One at a time: the client holds until the change is confirmed.
  void change(const protocol::resp::Command& command, protocol::resp::Args names);
  // Joins the servers that have come up or been added, and leaves those that were removed.
  void follow_servers();
  [[nodiscard]] std::size_t count(Kind kind) const { return names_[kind].size(); }

 private:
  struct Feed {
    std::unique_ptr<backend::Lease> lease;
    std::uint32_t number = 0;
    bool confirmed = false;
    bool lost = false;
    net::Micros removed_at = 0;  // It stays for a moment, for messages still on their way.
  };

  // The change that awaits the servers.
  struct Change {
    std::uint32_t slot = kNoSlot;
    Kind kind = kChannel;
    std::size_t unanswered = 1;
    std::vector<std::string> added;
    std::string confirmations;
    std::string early_messages;  // They must follow the confirmations.
    std::string error;
  };

  bool on_frame(backend::Link& link, std::string_view frame) override;
  void on_lost(backend::Link& link) override;
  void on_reply(std::uint32_t token, std::string_view) override;
  void on_failure(std::uint32_t token, const backend::Failure& failure) override;

  void confirm(std::string_view command, std::optional<std::string_view> name);
  std::optional<backend::Failure> join_missing();
  void tell(Feed& feed, Kind kind, bool subscribe, protocol::resp::Args names);
  void answered();
  void deliver(std::string_view frame);
  void cut_off();

  RedisClient& client_;
  std::array<std::set<std::string, std::less<>>, 3> names_;
  std::vector<Feed> feeds_;
  std::uint32_t feeds_opened_ = 0;
  Change change_;
  std::string last_failure_;
  net::Timer review_;
};

}  // namespace ringmux::client
