// Runs a queued transaction: one MULTI..EXEC block per shard, and one reply in the commands' order.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ringmux/client/redis/redis_client.h"

namespace ringmux::client {

inline constexpr std::string_view kCrossShardTransaction =
    "CROSSSLOT Keys in this transaction don't hash to the same slot; give them one hash tag, as in "
    "{user1}:name and {user1}:mail, or set cross_shard_transactions: split";
inline constexpr std::string_view kCrossShardWatch =
    "CROSSSLOT Keys in this transaction and its WATCH don't hash to the same slot; give them one "
    "hash tag, since cross_shard_transactions cannot split a watched transaction";

// `commands` are framed requests, end to end. With `watching`, the one block goes over that link,
// whose keys are at `place`. Returns false if it replied with an error and sent nothing.
bool start_exec(RedisClient& client, std::string commands, std::shared_ptr<backend::Lease> watching,
                std::optional<routing::Place> place);

// Sends `call` on a leased link that may have been opened for another database.
void call_in_database(backend::Link& link, std::uint32_t database, const backend::Call& call);

}  // namespace ringmux::client
