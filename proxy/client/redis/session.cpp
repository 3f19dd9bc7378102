// The Redis commands that concern the connection itself, which the proxy answers.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "ringmux/client/lobby.h"
#include "ringmux/client/redis/planner.h"
#include "ringmux/client/redis/redis_client.h"
#include "ringmux/client/redis/subscription.h"
#include "ringmux/client/redis/transaction.h"
#include "ringmux/protocol/resp/encode.h"

namespace ringmux::client {
namespace {

namespace resp = protocol::resp;
using protocol::is_word;

constexpr std::uint32_t kUsualDatabases = 16;
constexpr std::string_view kSyntaxError = "-ERR syntax error\r\n";

std::string time_reply() {
  const auto now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return resp::encode({std::to_string(now / 1'000'000), std::to_string(now % 1'000'000)});
}

}  // namespace

std::optional<std::string> RedisClient::answer(const Command& command, Args args) {
  using enum resp::Action;
  switch (command.action) {
    case kPing:
      if (args.size() > 2) return resp::error(resp::arity_message(command.name));
      if (subscription_ && !resp3()) return resp::encode({"pong", args.size() > 1 ? args[1] : ""});
      return args.size() > 1 ? resp::bulk(args[1]) : "+PONG\r\n";
    case kEcho:
      return resp::bulk(args[1]);
    case kSelect:
      return select(args[1]);
    case kTime:
      return time_reply();
    case kRole:
      return "*3\r\n$6\r\nmaster\r\n:0\r\n*0\r\n";
    case kAccept:
    case kUnwatch:
      return std::string(resp::kOk);
    case kWhoAmI:
      return resp::bulk(user() != nullptr ? user()->name : "default");
    case kClientId:
      return resp::integer(static_cast<std::int64_t>(id_));
    case kClientInfo:
      return resp::verbatim(describe(), resp3());
    case kClientGetName:
      return names_ && !names_->client.empty() ? resp::bulk(names_->client)
                                               : std::string(resp::null(resp3()));
    case kClientSetName:
      return set_name(&Names::client, "Client names", args[2]);
    case kClientSetInfo:
      if (is_word(args[2], "lib-name")) return set_name(&Names::library, args[2], args[3]);
      if (is_word(args[2], "lib-ver")) return set_name(&Names::library_version, args[2], args[3]);
      return resp::error(fmt::format("ERR Unrecognized option '{}'", args[2].substr(0, 128)));
    default:
      return std::nullopt;
  }
}

bool RedisClient::handle_session(const Command& command, const Request& request) {
  using enum resp::Action;
  const Args args = request.args;
  switch (command.action) {
    case kSelect:
      if (find_database(args[1]).value_or(database()) != database() && !is_alone()) return false;
      reply(select(args[1]));
      break;
    case kHello:
      return hello(args);
    case kReset:
      return reset();
    case kMulti:
    case kExec:
    case kDiscard:
    case kWatch:
    case kUnwatch:
      return transaction().handle(command, request);
    case kSubscribe:
    case kUnsubscribe:
      if (!is_alone()) return false;
      if (!subscription_) subscription_ = std::make_unique<Subscription>(*this);
      muted_ = false;  // Confirmations are pushes, which CLIENT REPLY does not silence.
      subscription_->change(command, args.subspan(1));
      hold();
      break;
    case kQuit:
      reply(resp::kOk);
      finish();
      break;
    case kAuth:
      if (args.size() > 3) {
        reply(kSyntaxError);
      } else if (args.size() == 2 && pool().config().users.empty()) {
        reply(
            resp::error("ERR AUTH <password> called without any password configured for the "
                        "default user. Are you sure your configuration is correct?"));
      } else if (authenticate(args.size() == 3 ? args[1] : "default", args.back())) {
        reply(resp::kOk);
      }
      break;
    case kClientReply:
      set_reply_mode(args[2]);
      break;
    case kClientList:
      list_clients(args.subspan(2));
      break;
    default:
      reply(answer(command, args).value_or(""));
  }
  return true;
}

bool RedisClient::authenticate(std::string_view name, std::string_view password) {
  if ((pool().config().users.empty() && name == "default") || log_in(name, password)) return true;
  reply("-WRONGPASS invalid username-password pair or user is disabled.\r\n");
  return false;
}

std::optional<std::uint32_t> RedisClient::find_database(std::string_view index) const {
  const std::uint32_t known = pool().topology().facts.databases;
  const bool only_one = pool().config().redis_db || pool().is_cluster();
  const std::int64_t number = resp::to_integer(index).value_or(-1);
  const std::uint32_t count = only_one ? 1 : known > 0 ? known : kUsualDatabases;
  return number >= 0 && number < count ? std::optional<std::uint32_t>(number) : std::nullopt;
}

std::string RedisClient::select(std::string_view index) {
  if (const auto found = find_database(index)) {
    switch_lane(lane.dialect, *found);
    return std::string(resp::kOk);
  }
  const auto number = resp::to_integer(index);
  if (!number) return "-ERR value is not an integer or out of range\r\n";
  if (std::in_range<std::int32_t>(*number)) return "-ERR DB index is out of range\r\n";
  return "-ERR value is out of range, value must between -2147483648 and 2147483647\r\n";
}

bool RedisClient::hello(Args args) {
  if (!is_alone()) return false;
  const auto fail = [this](std::string_view message) {
    reply(resp::error(message));
    return true;
  };
  const auto version = args.size() > 1 ? resp::to_integer(args[1]) : resp3() ? 3 : 2;
  if (!version) return fail("ERR Protocol version is not an integer or out of range");
  if (*version != 2 && *version != 3) return fail("NOPROTO unsupported protocol version");
  Args login;
  Args name;
  for (std::size_t at = 2; at < args.size(); ++at) {
    if (is_word(args[at], "auth") && at + 2 < args.size()) {
      login = args.subspan(at + 1, 2);
      at += 2;
    } else if (is_word(args[at], "setname") && at + 1 < args.size()) {
      name = args.subspan(++at, 1);
    } else {
      return fail(fmt::format("ERR Syntax error in HELLO option '{}'", args[at].substr(0, 128)));
    }
  }
  if (!login.empty() && !authenticate(login[0], login[1])) return true;
  if (!is_logged_in()) {
    return fail(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
        "HELLO AUTH <user> <pass> option can be used to authenticate the client and select "
        "the RESP protocol version at the same time");
  }
  const std::string named = name.empty() ? "" : set_name(&Names::client, "Client names", name[0]);
  if (named.starts_with('-')) {
    reply(named);
    return true;
  }
  switch_lane(*version == 3 ? protocol::Dialect::kResp3 : protocol::Dialect::kResp2, database());
  using resp::bulk;
  reply(resp::map_header(7, resp3()) + bulk("server") + bulk("redis") + bulk("version") +
        bulk(redis_version(pool())) + bulk("proto") + resp::integer(*version) + bulk("id") +
        resp::integer(static_cast<std::int64_t>(id_)) + bulk("mode") + bulk("standalone") +
        bulk("role") + bulk("master") + bulk("modules") + "*0\r\n");
  return true;
}

bool RedisClient::reset() {
  if (!is_alone()) return false;
  if (transaction_) transaction_->discard();
  subscription_.reset();
  if (names_) names_->client.clear();
  reply_mode_ = ReplyMode::kOn;
  muted_ = false;
  switch_lane(protocol::Dialect::kResp2, 0);
  log_out();
  reply("+RESET\r\n");
  return true;
}

std::string RedisClient::set_name(std::string Names::*field, std::string_view what,
                                  std::string_view value) {
  constexpr std::size_t kLongestName = 64 << 10;
  if (std::ranges::any_of(value, [](char c) { return c < '!' || c > '~'; })) {
    return resp::error(
        fmt::format("ERR {} cannot contain spaces, newlines or special characters.", what));
  }
  if (value.size() > kLongestName)
    return resp::error(fmt::format("ERR {} cannot pass 64 KB", what));
  if (!names_) names_ = std::make_unique<Names>();
  (*names_).*field = value;
  return std::string(resp::kOk);
}

void RedisClient::set_reply_mode(std::string_view mode) {
  if (is_word(mode, "on")) {
    reply_mode_ = ReplyMode::kOn;
    muted_ = false;
    reply(resp::kOk);
  } else if (is_word(mode, "off")) {
    reply_mode_ = ReplyMode::kOff;
  } else if (!is_word(mode, "skip")) {
    reply(kSyntaxError);
  } else if (reply_mode_ != ReplyMode::kOff) {
    reply_mode_ = ReplyMode::kSkipNext;
  }
}

std::string RedisClient::describe() const {
  const Names names = names_ ? *names_ : Names();
  const auto seconds_since = [this](net::Micros then) {
    return (pool().loop().now() - then) / 1'000'000;
  };
  const auto subscribed = [this](Subscription::Kind kind) {
    return subscription_ ? subscription_->count(kind) : 0;
  };
  const std::int64_t queued = transaction_ ? transaction_->queued() : -1;
  const char flag = subscription_ ? 'P' : blocking_ ? 'b' : queued >= 0 ? 'x' : 'N';
  return fmt::format(
      "id={} addr={} laddr={} fd=-1 name={} age={} idle={} flags={} db={} sub={} psub={} ssub={} "
      "multi={} qbuf={} qbuf-free=0 argv-mem=0 multi-mem={} obl=0 oll=0 omem={} tot-mem={} "
      "events=r cmd={} user={} redir=-1 resp={} lib-name={} lib-ver={}\n",
      id_, peer(), stream().local(), names.client, seconds_since(connected_at_),
      seconds_since(stream().last_active()), flag, database(), subscribed(Subscription::kChannel),
      subscribed(Subscription::kPattern), subscribed(Subscription::kShardChannel), queued,
      stream().unused(), transaction_bytes(), stream().queued(), charge(),
      last_row_ < resp::commands().size() ? resp::commands()[last_row_].name : "NULL",
      user() != nullptr ? protocol::one_line(user()->name) : "default", resp3() ? 3 : 2,
      names.library, names.library_version);
}

void RedisClient::list_clients(Args args) {
  std::function<bool(const RedisClient&)> wanted = [](const RedisClient&) { return true; };
  if (args.size() == 2 && is_word(args[0], "type")) {
    const bool normal = is_word(args[1], "normal");
    const bool pubsub = is_word(args[1], "pubsub");
    if (!normal && !pubsub && !is_word(args[1], "master") && !is_word(args[1], "replica") &&
        !is_word(args[1], "slave")) {
      return reply(
          resp::error(fmt::format("ERR Unknown client type '{}'", args[1].substr(0, 128))));
    }
    wanted = [=](const RedisClient& other) { return other.subscription_ ? pubsub : normal; };
  } else if (args.size() > 1 && is_word(args[0], "id")) {
    std::unordered_set<std::uint64_t> ids;
    for (const std::string_view arg : args.subspan(1)) {
      const auto id = resp::to_integer(arg);
      if (!id) {
        return reply(pool().topology().facts.valkey_9 ? kSyntaxError
                                                      : "-ERR Invalid client ID\r\n");
      }
      ids.insert(*id);
    }
    wanted = [ids](const RedisClient& other) { return ids.contains(other.id_); };
  } else if (!args.empty()) {
    return reply(kSyntaxError);
  }
  const auto describe_all = [wanted](const Roster& roster) {
    std::string lines;
    for (const auto& client : roster.clients()) {
      const auto& other = static_cast<const RedisClient&>(*client);
      if (other.stream().is_open() && wanted(other)) lines += other.describe();
    }
    return lines;
  };
  roster().lobby().survey(pool().topology().state.get(), describe_all,
                          [this, slot = open_slot()](const std::string& lines) {
                            complete(slot, resp::verbatim(lines, resp3()));
                          });
  hold();
}

}  // namespace ringmux::client
