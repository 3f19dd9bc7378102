// A Redis client, in RESP2 or RESP3.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ringmux/client/client.h"
#include "ringmux/protocol/resp/command.h"
#include "ringmux/protocol/resp/plan.h"

namespace ringmux::client {

class Blocking;
class Subscription;
class Transaction;

class RedisClient final : public Client {
 public:
  using Args = protocol::resp::Args;
  using Command = protocol::resp::Command;
  using Request = protocol::resp::Request;

  RedisClient(Roster& roster, Arrival arrival);
  ~RedisClient() override;

  using Client::is_read_only;
  [[nodiscard]] bool resp3() const { return lane.dialect == protocol::Dialect::kResp3; }
  [[nodiscard]] const Command* find_command(Args args) const;
  // The reply to a command that needs no server and may stand in a transaction.
  std::optional<std::string> answer(const Command& command, Args args);
  // The database that SELECT's argument names, if this pool has it.
  [[nodiscard]] std::optional<std::uint32_t> find_database(std::string_view index) const;
  // Replies with an error, which also spoils an open transaction.
  void reject(metrics::Reason reason, std::string_view message);
  // A line of CLIENT LIST.
  [[nodiscard]] std::string describe() const;

  // Each is called by the object that it ends.
  void end_blocking();
  void end_subscription();

 private:
  struct Names {
    std::string client;
    std::string library;
    std::string library_version;
  };
  enum class ReplyMode : std::uint8_t { kOn, kOff, kSkipNext };

  std::size_t dispatch(std::string_view data) override;
  void on_reply(std::uint32_t slot, std::string_view reply) override;
  void on_failure(std::uint32_t slot, const backend::Failure& failure) override;
  void on_servers_changed() override;
  void on_peer_left() override;
  void on_wind_down() override;
  [[nodiscard]] bool is_blocked() const override { return blocking_ != nullptr; }
  [[nodiscard]] std::size_t transaction_bytes() const override;

  // These return false if the request must wait for those before it.
  bool handle(const Command* command, const Request& request);
  bool forward(const Command& command, const Request& request);
  bool handle_session(const Command& command, const Request& request);
  bool hello(Args args);
  bool reset();

  std::string select(std::string_view index);
  bool admit(const Command* command, Args args);
  [[nodiscard]] std::string denial(const Command& command, Args args) const;
  bool authenticate(std::string_view name, std::string_view password);
  std::string set_name(std::string Names::*field, std::string_view what, std::string_view value);
  void set_reply_mode(std::string_view mode);
  void list_clients(Args args);
  Transaction& transaction();

  protocol::resp::RequestFramer framer_;
  std::uint64_t id_;
  net::Micros connected_at_;
  std::uint16_t last_row_;
  ReplyMode reply_mode_ = ReplyMode::kOn;
  std::unique_ptr<Names> names_;
  std::unique_ptr<Transaction> transaction_;
  std::unique_ptr<Blocking> blocking_;
  std::unique_ptr<Subscription> subscription_;
};

}  // namespace ringmux::client
