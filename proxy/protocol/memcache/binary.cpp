#include "ringmux/protocol/memcache/binary.h"

#include <array>

namespace ringmux::protocol::memcache {
namespace {

enum class Presence : std::uint8_t { kNever, kOptional, kAlways };

struct Opcode {
  const Command* command = nullptr;
  std::uint8_t loud = 0;
  std::uint8_t extras = 0;
  Presence key = Presence::kNever;
  bool value = false;
};

std::array<Opcode, 256> make_opcodes() {
  constexpr int kNoQuietForm = -1;
  std::array<Opcode, 256> opcodes;
  const auto add = [&opcodes](std::string_view name, std::uint8_t loud, int quiet,
                              std::uint8_t extras, Presence key, bool value = false) {
    opcodes[loud] = {find_command(name), loud, extras, key, value};
    if (quiet != kNoQuietForm) opcodes[quiet] = opcodes[loud];
  };
  add("get", 0x00, 0x09, 0, Presence::kAlways);
  add("set", 0x01, 0x11, 8, Presence::kAlways, true);
  add("add", 0x02, 0x12, 8, Presence::kAlways, true);
  add("replace", 0x03, 0x13, 8, Presence::kAlways, true);
  add("delete", 0x04, 0x14, 0, Presence::kAlways);
  add("incr", 0x05, 0x15, 20, Presence::kAlways);
  add("decr", 0x06, 0x16, 20, Presence::kAlways);
  add("quit", 0x07, 0x17, 0, Presence::kNever);
  add("flush_all", 0x08, 0x18, 4, Presence::kNever);
  add("noop", 0x0a, kNoQuietForm, 0, Presence::kNever);
  add("version", 0x0b, kNoQuietForm, 0, Presence::kNever);
  add("get", 0x0c, 0x0d, 0, Presence::kAlways);
  add("append", 0x0e, 0x19, 0, Presence::kAlways, true);
  add("prepend", 0x0f, 0x1a, 0, Presence::kAlways, true);
  add("stats", 0x10, kNoQuietForm, 0, Presence::kOptional);
  add("touch", 0x1c, kNoQuietForm, 4, Presence::kAlways);
  add("gat", 0x1d, 0x1e, 4, Presence::kAlways);
  add("sasl_list_mechs", 0x20, kNoQuietForm, 0, Presence::kNever);
  add("sasl_auth", 0x21, kNoQuietForm, 0, Presence::kAlways, true);
  add("sasl_auth", 0x22, kNoQuietForm, 0, Presence::kAlways, true);
  add("gat", 0x23, 0x24, 4, Presence::kAlways);
  return opcodes;
}

bool fits(const Opcode& opcode, const Header& header, std::size_t value_size) {
  const bool extras = header.extras_size == opcode.extras ||
                      (opcode.command->action == Action::kFlush && header.extras_size == 0);
  const Presence wrong_key = header.key_size() > 0 ? Presence::kNever : Presence::kAlways;
  return extras && opcode.key != wrong_key && (opcode.value || value_size == 0);
}

}  // namespace

Framing frame_binary(std::string_view data, const Limits& limits, std::uint32_t tag,
                     Request& request) {
  static const std::array<Opcode, 256> opcodes = make_opcodes();
  if (data.size() < sizeof(Header)) return Framing::kIncomplete;
  Header header = Header::read(data);
  request.reset();
  if (header.magic != kRequestMagic) return Framing::kInvalid;
  const Opcode& opcode = opcodes[header.opcode];
  request.opcode = header.opcode;
  request.loud_opcode = opcode.loud;
  request.opaque = header.opaque;
  const auto turn_down = [&request](Fault fault, Framing framing) {
    request.fault = fault;
    return framing;
  };

  const std::size_t before_value = header.extras_size + header.key_size();
  if (before_value > header.body_size()) return turn_down(Fault::kUnknown, Framing::kInvalid);
  const std::size_t value_size = header.body_size() - before_value;
  if (header.key_size() > kLongestKey ||
      (opcode.command != nullptr && !fits(opcode, header, value_size))) {
    return turn_down(Fault::kMalformed, Framing::kInvalid);
  }
  request.size = sizeof(Header) + before_value;
  if (data.size() < request.size) return Framing::kIncomplete;
  request.command = opcode.command;
  if (header.key_size() > 0) {
    request.keys.push_back(data.substr(sizeof(Header) + header.extras_size, header.key_size()));
  }
  if (opcode.command == nullptr || value_size > limits.longest_value) {
    request.discard = value_size;
    request.writes = opcode.command != nullptr;
    return turn_down(request.writes ? Fault::kTooLarge : Fault::kUnknown, Framing::kComplete);
  }
  request.size += value_size;
  if (data.size() < request.size) return Framing::kIncomplete;

  const Action action = opcode.command->action;
  request.quiet = header.opcode != opcode.loud;
  request.writes =
      (opcode.command->has_key() && action != Action::kGet) || action == Action::kFlush;
  request.expect = Expect::kPacket;
  request.body = data.substr(sizeof(Header), header.body_size());
  request.value = request.body.substr(before_value);
  if (action == Action::kFlush && header.extras_size > 0) {
    std::uint32_t delay = 0;
    std::memcpy(&delay, request.body.data(), sizeof(delay));
    request.key_storage = std::to_string(static_cast<std::int32_t>(be32toh(delay)));
    request.keys.push_back(request.key_storage);
  }
  header.opcode = opcode.loud;
  header.opaque = tag;
  request.head = request.head_storage = header.bytes();
  return Framing::kComplete;
}

std::string binary_reply(std::uint8_t opcode, std::uint32_t opaque, Status status,
                         std::string_view value, std::string_view key) {
  const Header header{.magic = kReplyMagic,
                      .opcode = opcode,
                      .raw_key_size = htobe16(key.size()),
                      .raw_status = htobe16(static_cast<std::uint16_t>(status)),
                      .raw_body_size = htobe32(key.size() + value.size()),
                      .opaque = opaque};
  return std::string(header.bytes()).append(key).append(value);
}

std::string binary_fault(const Request& request) {
  const auto reply = [&request](Status status, std::string_view message) {
    return binary_reply(request.opcode, request.opaque, status, message);
  };
  if (request.fault == Fault::kUnknown) return reply(Status::kUnknownCommand, "Unknown command");
  if (request.fault == Fault::kTooLarge) return reply(Status::kTooLarge, "Too large.");
  return reply(Status::kInvalidArguments, "Invalid arguments");
}

}  // namespace ringmux::protocol::memcache
