// What ringmux knows of each Redis command. Routing, checks, metrics and docs all read one row.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/protocol/resp/request.h"

namespace ringmux::protocol::resp {

enum class Action : std::uint8_t {
  // Servers answer these.
  kForward,    // To the shard of its keys, or to any shard if it has none.
  kSplit,      // Each shard gets its own keys.
  kBroadcast,  // To every server.
  kScan,
  kPublish,
  kInfo,
  // The proxy answers these.
  kRefuse,
  kContainer,  // Its subcommands have rows named "container|subcommand".
  kPing,
  kEcho,
  kTime,
  kRole,
  kAccept,  // Replies OK and does nothing.
  kAuth,
  kHello,
  kSelect,
  kReset,
  kQuit,
  kClientId,
  kClientGetName,
  kClientSetName,
  kClientSetInfo,
  kClientInfo,
  kClientList,
  kClientReply,
  kWhoAmI,
  kMulti,
  kExec,
  kDiscard,
  kWatch,
  kUnwatch,
  kSubscribe,
  kUnsubscribe,
};

// How the replies of several servers become one.
enum class Merge : std::uint8_t {
  kFirst,       // All must succeed.
  kAnySuccess,  // One that succeeds is enough.
  kSum,
  kValues,  // One value per key, in the keys' order.
  kConcatenate,
  kUnion,
  kRandom,
  kAllOnes,  // Arrays of 0 and 1.
  kLargest,  // Numbers that every server counts alike.
  kWithoutSecrets,
};

enum Flag : std::uint8_t {
  kWrite = 1,
  kReplicaRead = 2,     // Replicas may answer it.
  kLookup = 4,          // A null reply is a miss.
  kPlainRead = 8,       // `on_failure` applies.
  kBlocking = 16,       // For stream reads, only with BLOCK.
  kOtherDatabase = 32,  // It may name or touch another database.
  kLoadsScript = 64,
  kBeforeLogin = 128,
};

struct KeySpec {
  enum Kind : std::uint8_t { kNone, kRange, kCounted, kStoreAndCounted, kStreams, kSort, kGeo };
  Kind kind = kNone;
  std::int16_t first = 0;  // For counted keys, where the count is. For kGeo, the first option.
  std::int16_t last = 0;   // From the end when negative.
  std::int16_t step = 1;
};

struct Command {
  std::string_view name;
  std::int16_t arity;  // With the name. Negative means at least that many.
  Action action;
  std::uint8_t flags = 0;
  KeySpec keys = {};
  Merge merge = Merge::kFirst;
  std::string_view why = {};  // Of a refusal.

  [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
  [[nodiscard]] bool accepts(std::size_t args) const {
    return arity >= 0 ? args == std::size_t(arity) : args >= std::size_t(-arity);
  }
};

std::span<const Command> commands();

// Finds a row by its name, in any case.
class CommandIndex {
 public:
  explicit CommandIndex(std::span<const Command> rows);
  [[nodiscard]] const Command* find(std::string_view name) const;

 private:
  std::vector<const Command*> buckets_;
};

// The table's row for a request: its subcommand's if that has one. Null if it is unknown.
const Command* find_command(Args args);

// The keyed commands that a server announces and the table lacks, such as those of modules.
class AnnouncedCommands {
 public:
  explicit AnnouncedCommands(std::string_view command_reply);
  AnnouncedCommands(const AnnouncedCommands&) = delete;
  AnnouncedCommands& operator=(const AnnouncedCommands&) = delete;

  [[nodiscard]] const Command* find(std::string_view name) const { return index_.find(name); }

 private:
  std::deque<std::string> names_;
  std::vector<Command> rows_;
  CommandIndex index_;
};

// Redis's wording for requests that name no command, or have the wrong number of arguments.
std::string unknown_command_message(Args args, std::string_view version);
std::string unknown_subcommand_message(Args args);
std::string arity_message(std::string_view name);

}  // namespace ringmux::protocol::resp
