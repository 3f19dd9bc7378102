// The memcached requests that the proxy answers itself, or asks of every server.
#include <fmt/core.h>

#include <algorithm>

#include "ringmux/client/memcache_client.h"
#include "ringmux/client/roster.h"
#include "ringmux/protocol/memcache/reply.h"

namespace ringmux::client {
namespace {

namespace memcache = protocol::memcache;

constexpr std::string_view kUsualVersion = "1.6.0";

// Calls `done` with each server's reply, or with an error line in its place.
void ask_every_server(Client& client, std::string_view line, protocol::Expect expect,
                      std::function<void(std::vector<std::string>&)> done) {
  struct Round {
    std::vector<std::string> replies;
    std::size_t unanswered;
    std::function<void(std::vector<std::string>&)> done;
  };
  routing::Pool& pool = client.pool();
  const std::vector<routing::Place> places = pool.everywhere();
  const auto round = std::make_shared<Round>(
      Round{std::vector<std::string>(places.size()), places.size(), std::move(done)});
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto note = [round, i](std::string_view reply, const backend::Failure* failure) {
      round->replies[i] =
          failure != nullptr ? fmt::format("SERVER_ERROR {}\r\n", failure->message()) : reply;
      if (--round->unanswered == 0) round->done(round->replies);
    };
    pool.primary(places[i])->send(
        pool.lane(protocol::Dialect::kText, 0, client.number),
        {.receiver = backend::once(note), .expect = expect, .head = line});
  }
}

// Clients choke on a version with a suffix.
std::string plain_version(const std::string& version) {
  const std::string numbers = version.substr(0, version.find_first_not_of("0123456789."));
  return std::ranges::count(numbers, '.') == 2 ? numbers : std::string(kUsualVersion);
}

std::string_view without_crlf(std::string_view line) { return line.substr(0, line.size() - 2); }

}  // namespace

void MemcacheClient::answer(const Request& request, std::string_view line, Status status,
                            std::string_view value) {
  if (is_binary()) {
    const bool hidden = request.quiet && status == Status::kSuccess;
    return reply(hidden ? ""
                        : memcache::binary_reply(request.opcode, request.opaque, status, value));
  }
  // noreply hides errors too, but the q flag does not.
  const bool meta = request.command != nullptr && request.command->name.size() == 2;
  reply(line.empty() || (request.quiet && !meta) ? "" : fmt::format("{}\r\n", line));
}

void MemcacheClient::refuse(const Request& request, metrics::Reason reason, Status status,
                            std::string_view why) {
  pool().counters().count(reason);
  answer(request, fmt::format("CLIENT_ERROR {}", why), status, why);
}

void MemcacheClient::turn_down(const Request& request) {
  pool().counters().count(request.fault == memcache::Fault::kUnknown
                              ? metrics::Reason::kUnknownCommand
                              : metrics::Reason::kProtocol);
  const std::string_view name = request.command != nullptr ? request.command->name : "";
  const bool replaces =
      request.fault == memcache::Fault::kTooLarge && (name == "set" || name == "ms");
  const std::string error = is_binary() ? memcache::binary_fault(request) : "";
  if (!replaces) return is_binary() ? reply(error) : answer(request, request.error, {});

  // As on the server, a set that is too large must not leave the old value to be read.
  const std::string_view key = request.keys[0];
  const auto [token, flag] = memcache::meta_key(key);
  const std::uint32_t slot = open_slot({.muted = request.quiet && name == "set" && !is_binary()});
  const auto done = [this, slot,
                     error = is_binary() ? error : fmt::format("{}\r\n", request.error)](
                        std::string_view, const backend::Failure*) { complete(slot, error); };
  if (token.empty()) return done({}, nullptr);
  const backend::Lane own = std::exchange(lane, pool().lane(protocol::Dialect::kText, 0, number));
  pool().note(key, true, 0);
  send(pool().locate(key),
       {backend::once(done),
        0,
        flag.empty() ? protocol::Expect::kDeleted : protocol::Expect::kMeta,
        0,
        flag.empty() ? fmt::format("delete {} 0\r\n", token) : fmt::format("md {} b\r\n", token),
        {},
        key},
       routing::Intent::kWrite);
  lane = own;
  hold();
}

void MemcacheClient::log_in_with(const Request& request) {
  const bool valid = request.command != nullptr && request.fault == memcache::Fault::kNone;
  const std::string_view name = valid ? request.command->name : "";
  if (!is_binary() && name == "set") {
    const std::size_t space = request.value.find(' ');
    if (space == std::string_view::npos)
      return reply("CLIENT_ERROR bad authentication token format\r\n");
    const bool known = log_in(request.value.substr(0, space), request.value.substr(space + 1));
    return reply(known ? "STORED\r\n" : "CLIENT_ERROR authentication failure\r\n");
  }
  if (is_binary() && name == "version") return answer(request, {}, Status::kSuccess, kUsualVersion);
  if (name.starts_with("sasl")) return answer_locally(request);
  pool().counters().count(metrics::Reason::kAuth);
  is_binary() ? answer(request, {}, Status::kAuthError, "Auth failure.")
              : reply("CLIENT_ERROR unauthenticated\r\n");
  if (is_binary() || request.discard > 0) finish();
}

void MemcacheClient::answer_locally(const Request& request) {
  const memcache::Action action = request.command->action;
  const bool sasl = action == memcache::Action::kSaslList || action == memcache::Action::kSaslAuth;
  if (sasl && pool().config().users.empty()) {
    return answer(request, {}, Status::kUnknownCommand, "Unknown command");
  }
  switch (action) {
    case memcache::Action::kNoop:
      return answer(request, "MN", Status::kSuccess);
    case memcache::Action::kVerbosity:
      return answer(request, "OK", Status::kSuccess);
    case memcache::Action::kVersion: {
      const std::string version = plain_version(pool().topology().facts.version);
      return answer(request, "VERSION " + version, Status::kSuccess, version);
    }
    case memcache::Action::kQuit:
      answer(request, {}, Status::kSuccess);
      return finish();
    case memcache::Action::kSaslList:
      return answer(request, {}, Status::kSuccess, "PLAIN");
    case memcache::Action::kSaslAuth: {
      const auto parts = protocol::split_at(request.value, '\0');
      const bool known =
          request.keys[0] == "PLAIN" && parts.size() == 3 && log_in(parts[1], parts[2]);
      return known ? answer(request, {}, Status::kSuccess, "Authenticated")
                   : answer(request, {}, Status::kAuthError, "Auth failure.");
    }
    default:
      return refuse(request, metrics::Reason::kRefused, Status::kNotSupported,
                    fmt::format("{} administers one server, so send it to that server",
                                request.command->name));
  }
}

void MemcacheClient::flush_servers(const Request& request) {
  const Style style{.muted = request.quiet && !is_binary(),
                    .quiet = request.quiet,
                    .opcode = request.opcode,
                    .opaque = request.opaque};
  const std::uint32_t slot = open_slot(style);
  pool().note_flush();
  const std::string line =
      request.keys.empty() ? "flush_all\r\n" : fmt::format("flush_all {}\r\n", request.keys[0]);
  ask_every_server(*this, line, protocol::Expect::kStatus, [this, slot, style](auto& replies) {
    const auto error = std::ranges::find_if(replies, memcache::is_error);
    if (!is_binary()) return complete(slot, error == replies.end() ? replies[0] : *error);
    if (error != replies.end()) {
      return complete(slot,
                      memcache::binary_reply(style.opcode, style.opaque, Status::kTemporaryFailure,
                                             without_crlf(*error)));
    }
    complete(slot, style.quiet
                       ? ""
                       : memcache::binary_reply(style.opcode, style.opaque, Status::kSuccess));
  });
}

void MemcacheClient::gather_stats(const Request& request) {
  const std::string_view group = request.keys.empty() ? "" : request.keys[0];
  if (group == "reset" && is_read_only()) {
    return refuse(request, metrics::Reason::kAuth, Status::kAuthError, "this user is read-only");
  }
  if (group == "conns" || group == "cachedump" || group == "detail") {
    return refuse(request, metrics::Reason::kRefused, Status::kNotSupported,
                  "these stats describe one server, so ask that server");
  }
  constexpr auto kGroups = std::to_array<std::string_view>(
      {"", "items", "slabs", "sizes", "settings", "extstore", "reset"});
  if (std::ranges::count(kGroups, group) == 0) {
    return answer(request, "ERROR", Status::kNotFound, "Not found");
  }
  const auto present = [this, slot = open_slot(), add = group != "settings",
                        opcode = request.opcode,
                        opaque = request.opaque](std::vector<std::string>& replies) {
    const auto packet = [=](Status status, std::string_view value, std::string_view key) {
      return memcache::binary_reply(opcode, opaque, status, value, key);
    };
    const auto good = std::ranges::find_if_not(replies, memcache::is_error);
    if (good == replies.end()) {
      return complete(slot, is_binary()
                                ? packet(Status::kTemporaryFailure, without_crlf(replies[0]), {})
                                : replies[0]);
    }
    std::string out;
    for (const auto& [name, value] : memcache::sum_stats(replies, add)) {
      out += is_binary() ? packet(Status::kSuccess, value, name)
                         : fmt::format("STAT {} {}\r\n", name, value);
    }
    const std::string_view last_line = good->ends_with(memcache::kEnd) ? memcache::kEnd : *good;
    complete(slot, out, is_binary() ? packet(Status::kSuccess, {}, {}) : last_line);
  };
  ask_every_server(*this, fmt::format("stats {}\r\n", group), protocol::Expect::kStats, present);
}

}  // namespace ringmux::client
