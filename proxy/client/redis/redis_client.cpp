// The path of requests that servers answer. session.cpp has the rest.
#include "ringmux/client/redis/redis_client.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "ringmux/client/lobby.h"
#include "ringmux/client/redis/blocking.h"
#include "ringmux/client/redis/planner.h"
#include "ringmux/client/redis/subscription.h"
#include "ringmux/client/redis/transaction.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::client {
namespace {

namespace resp = protocol::resp;

// Announced and unknown commands share the row after the table's last.
std::size_t row_of(const resp::Command* command) {
  static const std::span<const resp::Command> rows = resp::commands();
  const bool listed =
      std::less_equal<>()(rows.data(), command) && std::less<>()(command, &rows.back() + 1);
  return listed ? command - rows.data() : rows.size();
}

bool works_while_subscribed(resp::Action action) {
  using enum resp::Action;
  return action == kSubscribe || action == kUnsubscribe || action == kPing || action == kQuit ||
         action == kReset;
}

}  // namespace

RedisClient::RedisClient(Roster& roster, Arrival arrival)
    : Client(roster, std::move(arrival), protocol::Dialect::kResp2),
      id_(roster.lobby().next_client_id()),
      connected_at_(pool().loop().now()),
      last_row_(row_of(nullptr)) {}

RedisClient::~RedisClient() = default;

const resp::Command* RedisClient::find_command(Args args) const {
  if (const Command* command = resp::find_command(args)) return command;
  const auto& announced = pool().topology().announced;
  return announced && is_logged_in() ? announced->find(args[0]) : nullptr;
}

std::size_t RedisClient::dispatch(std::string_view data) {
  const backend::ServerFacts& facts = pool().topology().facts;
  resp::Limits limits{.joins_quoted = facts.valkey_9};
  if (facts.longest_value != 0) limits.longest_value = facts.longest_value;
  Request& request = roster().scratch().resp;
  std::size_t used = 0;
  while (used < data.size() && is_ready()) {
    limits.logged_in = is_logged_in();
    const protocol::Framing framing =
        framer_.frame({data.data() + used, data.size() - used}, limits, request);
    if (framing == protocol::Framing::kIncomplete) break;
    if (framing == protocol::Framing::kInvalid) {
      reject(metrics::Reason::kProtocol, request.error);
      finish();
      break;
    }
    if (!request.args.empty()) {
      const Command* command = find_command(request.args);
      last_row_ = row_of(command);
      if (!handle(command, request)) break;
      pool().counters().requests[last_row_].add();
      muted_ = reply_mode_ != ReplyMode::kOn;
      if (reply_mode_ == ReplyMode::kSkipNext) reply_mode_ = ReplyMode::kOn;
    }
    used += request.size;
  }
  roster().release_scratch();
  return used;
}

bool RedisClient::handle(const Command* command, const Request& request) {
  if (!admit(command, request.args)) return true;
  if (transaction_ && transaction_->queues(*command)) {
    transaction_->queue(*command, request);
    return true;
  }
  return is_for_servers(*command) ? forward(*command, request) : handle_session(*command, request);
}

// The checks come in Redis's order, so that a request with two faults gets the same error.
bool RedisClient::admit(const Command* command, Args args) {
  using metrics::Reason;
  const auto turn_down = [this, command](Reason reason, const std::string& message) {
    if (command == nullptr || command->action != resp::Action::kExec) {
      reject(reason, message);
    } else {
      transaction().discard();
      reject(reason, "EXECABORT Transaction discarded because of: " +
                         message.substr(message.starts_with("ERR ") ? 4 : 0));
    }
    return false;
  };
  if (command == nullptr) {
    // A browser that was tricked into posting to this port.
    if (protocol::is_word(args[0], "post") || protocol::is_word(args[0], "host:")) {
      finish();
      return false;
    }
    // Before login, the wording must not tell the servers' version.
    const std::string_view version = is_logged_in() ? redis_version(pool()) : "";
    return turn_down(Reason::kUnknownCommand, resp::unknown_command_message(args, version));
  }
  if (command->action == resp::Action::kContainer && args.size() > 1) {
    return turn_down(Reason::kUnknownCommand, resp::unknown_subcommand_message(args));
  }
  if (!command->accepts(args.size())) {
    return turn_down(Reason::kProtocol, resp::arity_message(command->name));
  }
  if (!is_logged_in() && !command->has(resp::kBeforeLogin)) {
    return turn_down(Reason::kAuth, "NOAUTH Authentication required.");
  }
  if (is_read_only() && command->has(resp::kWrite)) {
    return turn_down(
        Reason::kAuth,
        fmt::format("NOPERM this user has no permissions to run the '{}' command", command->name));
  }
  if (roster().denies(last_row_) || command->action == resp::Action::kRefuse ||
      command->has(resp::kOtherDatabase) || last_row_ == row_of(nullptr)) {
    const std::string why = denial(*command, args);
    if (why.starts_with("ERR ")) return turn_down(Reason::kRefused, why);
    if (!why.empty()) {
      return turn_down(Reason::kRefused,
                       fmt::format("ERR '{}' is not available: {}", command->name, why));
    }
  }
  if (subscription_ && !resp3() && !works_while_subscribed(command->action)) {
    return turn_down(Reason::kRefused,
                     fmt::format("ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / "
                                 "PING / QUIT / RESET are allowed in this context",
                                 command->name));
  }
  return true;
}

std::string RedisClient::denial(const Command& command, Args args) const {
  const config::Pool& config = pool().config();
  if (roster().denies(last_row_) || std::ranges::count(config.deny_commands, command.name) > 0) {
    return "this pool lists it in deny_commands";
  }
  // FLUSHALL is not refused, since the planner turns it into FLUSHDB.
  if (config.redis_db && command.has(resp::kOtherDatabase) && command.name != "flushall" &&
      resp::names_database(command, args)) {
    return "this pool's redis_db confines it to one database";
  }
  return std::string(command.why);
}

void RedisClient::reject(metrics::Reason reason, std::string_view message) {
  pool().counters().count(reason);
  if (transaction_) transaction_->spoil();
  reply(resp::error(message));
}

bool RedisClient::forward(const Command& command, const Request& request) {
  const bool from_replica =
      command.has(resp::kReplicaRead) && !(transaction_ && transaction_->is_watching());
  const routing::Intent intent = from_replica ? routing::Intent::kRead : routing::Intent::kPrimary;
  const Planner planner(*this, command, request);
  if (!planner.refusal().empty()) {
    reject(metrics::Reason::kCrossShard, planner.refusal());
    return true;
  }
  if (planner.blocks() && !is_alone()) return false;
  planner.commit(lane.database);

  if (planner.blocks()) {
    blocking_ = std::make_unique<Blocking>(*this, request.bytes, roster().scratch().keys.names);
    blocking_->start();
    hold();
  } else if (!planner.passes_through()) {
    run_plan(*this, planner.plan(), request.size, intent);
  } else {
    const std::uint32_t slot = open_slot(
        {.lookup = command.has(resp::kLookup), .plain_read = command.has(resp::kPlainRead)},
        request.size);
    send(planner.place(), {.receiver = this, .token = slot, .head = request.bytes}, intent);
    // A cluster may tell it to try again, and a later command on one of its keys must not pass it.
    if (pool().is_cluster() && roster().scratch().keys.names.size() > 1) hold();
  }
  return true;
}

void RedisClient::on_reply(std::uint32_t slot, std::string_view reply) {
  if (slot_at(slot).style.lookup && !resp::is_error(reply)) {
    (resp::is_null(reply) ? pool().counters().misses : pool().counters().hits).add();
  }
  complete(slot, reply);
}

void RedisClient::on_failure(std::uint32_t slot, const backend::Failure& failure) {
  count(failure);
  if (slot_at(slot).style.plain_read && pool().config().miss_on_failure) {
    return on_reply(slot, resp::null(resp3()));
  }
  complete(slot, failure_reply(failure));
}

Transaction& RedisClient::transaction() {
  if (!transaction_) transaction_ = std::make_unique<Transaction>(*this);
  return *transaction_;
}

std::size_t RedisClient::transaction_bytes() const {
  return transaction_ ? transaction_->bytes() : 0;
}

void RedisClient::end_blocking() { pool().loop().dispose(std::move(blocking_)); }

void RedisClient::end_subscription() { pool().loop().dispose(std::move(subscription_)); }

void RedisClient::on_servers_changed() {
  if (blocking_) blocking_->follow_key();
  if (subscription_) subscription_->follow_servers();
}

void RedisClient::on_peer_left() {
  if (blocking_) blocking_->abandon();
}

void RedisClient::on_wind_down() {
  if (blocking_) blocking_->time_out();
}

}  // namespace ringmux::client
