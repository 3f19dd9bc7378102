// The path of keyed requests. memcache_session.cpp has the rest.
#include "ringmux/client/memcache_client.h"

#include <fmt/core.h>

#include <algorithm>

#include "ringmux/client/multi_get.h"
#include "ringmux/client/roster.h"
#include "ringmux/protocol/memcache/reply.h"

namespace ringmux::client {

namespace memcache = protocol::memcache;
using protocol::Expect;

std::size_t MemcacheClient::dispatch(std::string_view data) {
  constexpr memcache::Limits kBeforeLogin{.longest_value = 1024, .longest_line = 2048};
  if (!std::exchange(started_, true) &&
      static_cast<std::uint8_t>(data[0]) == memcache::kRequestMagic) {
    switch_lane(protocol::Dialect::kBinary, 0);
  }
  memcache::Limits limits;
  if (const std::size_t known = pool().topology().facts.longest_value) limits.longest_value = known;
  Request& request = roster().scratch().memcache;
  std::size_t used = 0;
  while (used < data.size() && is_ready()) {
    const std::string_view rest(data.data() + used, data.size() - used);
    if (discard_ > 0) {
      const std::size_t skipped = std::min(discard_, rest.size());
      discard_ -= skipped;
      used += skipped;
      continue;
    }
    const memcache::Limits& now = is_logged_in() ? limits : kBeforeLogin;
    const protocol::Framing framing =
        is_binary() ? memcache::frame_binary(rest, now, roster().next_tag(), request)
                    : framer_.frame(rest, now, request);
    if (framing == protocol::Framing::kIncomplete) break;
    if (framing == protocol::Framing::kInvalid) {
      if (request.fault != memcache::Fault::kNone) turn_down(request);
      finish();
      break;
    }
    if (!handle(request)) break;
    const std::size_t row = request.command != nullptr
                                ? request.command - memcache::commands().data()
                                : memcache::commands().size();
    pool().counters().requests[row].add();
    used += request.size;
    discard_ = request.discard;
  }
  roster().release_scratch();
  return used;
}

bool MemcacheClient::handle(const Request& request) {
  const memcache::Command* command = request.command;
  if (!is_logged_in()) {
    log_in_with(request);
  } else if (command != nullptr && roster().denies(command - memcache::commands().data())) {
    refuse(request, metrics::Reason::kRefused, Status::kNotSupported,
           fmt::format("{} not allowed", command->name));
  } else if (request.writes && is_read_only()) {
    refuse(request, metrics::Reason::kAuth, Status::kAuthError, "this user is read-only");
  } else if (command == nullptr || request.fault != memcache::Fault::kNone) {
    if (request.fault == memcache::Fault::kTooLarge && !is_alone()) return false;
    turn_down(request);
  } else if (command->has_key()) {
    if (pool().config().copies > 1 && !is_clear_of_earlier(request)) return false;
    forward(request);
  } else if (command->action == memcache::Action::kFlush ||
             command->action == memcache::Action::kStats) {
    // They use the text links, whatever this client's other requests use.
    if (!is_alone()) return false;
    command->action == memcache::Action::kFlush ? flush_servers(request) : gather_stats(request);
    hold();
  } else {
    answer_locally(request);
  }
  return true;
}

// With copies, a request takes several round trips, and another on its key could overtake it.
bool MemcacheClient::is_clear_of_earlier(const Request& request) {
  if (!in_flight_) in_flight_ = std::make_unique<KeysInFlight>();
  if (!has_pending()) *in_flight_ = {};
  decltype(KeysInFlight::read) keys;
  for (const std::string_view key : request.keys) {
    keys.set(std::hash<std::string_view>()(key) % keys.size());
  }
  auto& [read, written] = *in_flight_;
  if ((keys & (request.writes ? read | written : written)).any()) return is_alone();
  (request.writes ? written : read) |= keys;
  return true;
}

void MemcacheClient::forward(const Request& request) {
  if (request.expect == Expect::kValue && request.keys.size() != 1) {
    return start_multi_get(*this, request);
  }
  const memcache::Action action = request.command->action;
  const bool lookup = action == memcache::Action::kGet ||
                      action == memcache::Action::kGetAndTouch ||
                      action == memcache::Action::kMetaGet;
  const bool noreply = request.quiet && request.expect != Expect::kMeta && !is_binary();
  const std::uint32_t slot = open_slot({request.expect, noreply, request.quiet, lookup,
                                        lookup && !request.writes, request.opcode, request.opaque},
                                       request.size);
  if (lookup && request.expect != Expect::kValue) note_miss_reply(request, slot);

  const std::string_view key = request.keys[0];
  const std::uint32_t tag = is_binary() ? memcache::Header::read(request.head).opaque : number;
  pool().note(key, request.writes, 0);
  Receiver* receiver = request.key_withheld ? adding_key(request, slot) : this;
  send(pool().locate(key), {receiver, slot, request.expect, tag, request.head, request.body, key},
       request.writes ? routing::Intent::kWrite : routing::Intent::kRead);
}

backend::Receiver* MemcacheClient::adding_key(const Request& request, std::uint32_t slot) {
  const std::string flag = fmt::format(" k{} b", request.words[1]);
  net::Held& note = slot_at(slot).reply;
  note.assign(std::string(note.view()), flag);
  return backend::once([this, slot, flag](std::string_view reply, const backend::Failure* failure) {
    if (failure != nullptr) return on_failure(slot, *failure);
    if (memcache::is_error(reply)) return on_reply(slot, reply);
    on_reply(slot, std::string(reply).insert(reply.find('\r'), flag));
  });
}

// A miss repeats parts of its request, which will be gone by the time that the server fails.
void MemcacheClient::note_miss_reply(const Request& request, std::uint32_t slot) {
  constexpr std::uint8_t kGetWithKey = 0x0c;
  net::Held& note = slot_at(slot).reply;
  if (is_binary())
    return note.assign(request.loud_opcode == kGetWithKey ? request.keys[0] : "", {});
  std::string flags;
  for (const std::string_view flag : std::span(request.words).subspan(2)) {
    if (flag[0] == 'O') flags.append(" ").append(flag);
    if (flag[0] != 'k') continue;
    flags.append(" k").append(request.words[1]);
    if (request.keys[0].data() != request.words[1].data()) flags += " b";
  }
  note.assign(flags, {});
}

void MemcacheClient::on_reply(std::uint32_t slot, std::string_view reply) {
  const Style style = slot_at(slot).style;
  if (style.expect == Expect::kPacket) return complete_packet(slot, reply);
  if (!style.lookup) return complete(slot, style.quiet && reply.starts_with("HD") ? "" : reply);

  const bool miss = memcache::is_miss(style.expect, reply);
  if (!miss && reply[0] != 'V' && memcache::is_error(reply)) return complete(slot, reply);
  (miss ? pool().counters().misses : pool().counters().hits).add();
  if (style.expect == Expect::kValue) return complete(slot, reply, memcache::kEnd);
  complete(slot, style.quiet && miss ? "" : reply);
}

void MemcacheClient::complete_packet(std::uint32_t slot, std::string_view reply) {
  const Style style = slot_at(slot).style;
  auto header = memcache::Header::read(reply);
  const bool usual = header.status() == (style.lookup ? Status::kNotFound : Status::kSuccess);
  if (style.lookup) (usual ? pool().counters().misses : pool().counters().hits).add();
  if (style.quiet && usual) return complete(slot, {});
  header.opcode = style.opcode;
  header.opaque = style.opaque;
  complete(slot, header.bytes(), reply.substr(sizeof(header)));
}

void MemcacheClient::on_failure(std::uint32_t slot, const backend::Failure& failure) {
  count(failure);
  const Style style = slot_at(slot).style;
  if (!style.plain_read || !pool().config().miss_on_failure) {
    return complete(slot, is_binary()
                              ? memcache::binary_reply(style.opcode, style.opaque,
                                                       Status::kTemporaryFailure, failure.message())
                              : fmt::format("SERVER_ERROR {}\r\n", failure.message()));
  }
  if (style.expect == Expect::kValue) return on_reply(slot, {});
  const std::string_view note = slot_at(slot).reply.view();
  on_reply(slot, is_binary() ? memcache::binary_reply(0, 0, Status::kNotFound,
                                                      note.empty() ? "Not found" : "", note)
                             : fmt::format("EN{}\r\n", note));
}

}  // namespace ringmux::client
