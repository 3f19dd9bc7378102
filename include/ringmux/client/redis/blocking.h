// A blocking command, on a leased link and outside the pool's timeout.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ringmux/client/redis/redis_client.h"

namespace ringmux::client {

class Blocking final : backend::Receiver {
 public:
  Blocking(RedisClient& client, std::string_view request, std::span<const std::string_view> keys);

  void start();
  // If its keys now live on another server, it goes on waiting there.
  void follow_key();
  // Makes the server answer as if the command's own timeout had passed.
  void time_out();
  // The client has stopped sending, which ends the wait as it would on the server.
  void abandon();

 private:
  enum Token : std::uint32_t { kClientId, kCommand };
  enum class Unblock : std::uint8_t { kNo, kToMove, kToStop };

  void on_reply(std::uint32_t token, std::string_view reply) override;
  void on_failure(std::uint32_t token, const backend::Failure& failure) override;
  [[nodiscard]] const std::shared_ptr<backend::Server>& server() const;
  void retry_elsewhere();
  void unblock();
  void release();
  void end(std::string_view reply);

  RedisClient& client_;
  std::uint32_t slot_;
  std::string request_;
  std::vector<std::string> keys_;
  std::unique_ptr<backend::Lease> lease_;
  std::string id_on_server_;
  Unblock unblock_ = Unblock::kNo;
  net::Micros sent_at_ = 0;
  net::Micros redirected_since_ = 0;
  net::Timer timer_;
  net::Lifetime lifetime_;
};

}  // namespace ringmux::client
