#include "ringmux/client/redis/planner.h"

#include "ringmux/client/roster.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/info.h"

namespace ringmux::client {
namespace {

namespace resp = protocol::resp;

class Gather final : backend::Receiver {
 public:
  Gather(RedisClient& client, resp::Plan plan, std::size_t request_bytes)
      : client_(client),
        plan_(std::move(plan)),
        slot_(client.open_slot({}, request_bytes)),
        unanswered_(plan_.pieces.size() + 1) {}

  void start(routing::Intent intent) {
    if (plan_.pieces.size() > 1) client_.pool().counters().fragments.add(plan_.pieces.size());
    for (std::uint32_t i = 0; i < plan_.pieces.size(); ++i) {
      const resp::Piece& piece = plan_.pieces[i];
      client_.send(piece.place, {.receiver = this, .token = i, .head = piece.request}, intent);
      if (piece.keys > 1 && client_.pool().is_cluster()) client_.hold();
    }
    answered();
  }

 private:
  void on_reply(std::uint32_t piece, std::string_view reply) override {
    plan_.pieces[piece].reply = reply;
    answered();
  }

  void on_failure(std::uint32_t piece, const backend::Failure& failure) override {
    if (!std::exchange(failed_, true) && plan_.command->action != resp::Action::kInfo) {
      client_.count(failure);
    }
    plan_.pieces[piece].failed = true;
    on_reply(piece, failure_reply(failure));
  }

  void answered() {
    if (--unanswered_ > 0) return;
    client_.complete(slot_, conclude(client_, plan_, client_.pool().config().miss_on_failure));
    delete this;
  }

  RedisClient& client_;
  resp::Plan plan_;
  std::uint32_t slot_;
  std::size_t unanswered_;
  bool failed_ = false;
};

}  // namespace

Planner::Planner(RedisClient& client, const resp::Command& command, const resp::Request& request)
    : client_(client),
      pool_(client.pool()),
      command_(command),
      request_(request),
      keys_(client.roster().scratch().keys) {
  resp::find_keys(command, request.args, keys_);
  if (command.action == resp::Action::kSplit) return;
  if (!keys_.names.empty()) {
    place_ = pool_.locate(keys_.names[0]);
    if (keys_.names.size() > 1 || !keys_.patterns.empty()) place_keys();
  } else if (command.action != resp::Action::kPublish) {
    place_ = pool_.anywhere();
  } else {
    place_ = is_placeless() ? pool_.for_channel(request.args[1]) : pool_.locate(request.args[1]);
  }
}

void Planner::place_keys() {
  // With random distribution, any server is as right as any other.
  if (pool_.config().distribution == config::Distribution::kRandom) return;
  for (const std::string_view key : std::span(keys_.names).subspan(1)) {
    if (pool_.locate(key) != place_) refusal_ = kCrossShard;
  }
  for (const std::string_view pattern : keys_.patterns) {
    if (stays_in_place(pattern)) continue;
    refusal_ =
        "CROSSSLOT A BY or GET pattern of SORT could name keys on other shards; put the sorted "
        "key's hash tag before its *";
  }
}

// Redis puts a value for the first '*', so only a hash tag that ends before it is certain.
bool Planner::stays_in_place(std::string_view pattern) const {
  if (!pool_.is_cluster() && pool_.topology().distinct.size() == 1) return true;
  const std::string_view fixed = pattern.substr(0, pattern.find('*'));
  return ring::hashed_part(fixed, pool_.config().hash_tag).size() < fixed.size() &&
         pool_.locate(fixed) == place_;
}

bool Planner::is_placeless() const {
  if (command_.action == resp::Action::kPublish) {
    return !pool_.is_cluster() || command_.name != "spublish";
  }
  return keys_.names.empty() &&
         (command_.action == resp::Action::kForward || command_.action == resp::Action::kContainer);
}

resp::Plan Planner::broadcast(std::string_view request, bool with_ejected) const {
  resp::Plan plan{&command_};
  for (const routing::Place place : pool_.everywhere(with_ejected)) {
    plan.pieces.push_back({place, std::string(request)});
  }
  return plan;
}

resp::Plan Planner::plan() const {
  const resp::Args args = request_.args;
  switch (command_.action) {
    case resp::Action::kSplit: {
      const auto places = client_.roster().locate_all(keys_.names);
      if ((args.size() - 1) % command_.keys.step == 0) return resp::split(command_, args, places);
      // MSET with a value missing. The server has the words for that.
      return {&command_, {{places[0], std::string(request_.bytes)}}};
    }
    case resp::Action::kScan:
      return resp::plan_scan(command_, args, pool_.everywhere(true));
    case resp::Action::kInfo: {
      resp::Plan plan = resp::info_needs_servers(args) ? broadcast(resp::encode({"INFO"}), false)
                                                       : resp::Plan{&command_};
      plan.args.assign(args.begin(), args.end());
      return plan;
    }
    case resp::Action::kBroadcast: {
      // A change that an ejected server would miss must fail, or its old data would come back.
      const bool write = command_.has(resp::kWrite);
      if (!pool_.config().redis_db || command_.name != "flushall")
        return broadcast(request_.bytes, write);
      std::vector<std::string_view> confined(args.begin(), args.end());
      confined[0] = "FLUSHDB";
      return broadcast(resp::encode(confined), write);
    }
    default:
      return {&command_, {{place_, std::string(request_.bytes)}}};
  }
}

// On one server, EVALSHA works after EVAL whatever the keys. So every shard gets the script.
void Planner::track_scripts() const {
  if (command_.name == "script|flush") ++pool_.topology().state->script_flushes;
  if (!command_.has(resp::kLoadsScript) || !client_.roster().is_new_script(request_.args[1]))
    return;
  const std::string load = resp::encode({"SCRIPT", "LOAD", request_.args[1]});
  for (const routing::Place place : pool_.everywhere()) {
    client_.send(place, {.receiver = backend::nobody(), .head = load}, routing::Intent::kPrimary);
  }
}

void run_plan(RedisClient& client, resp::Plan plan, std::size_t request_bytes,
              routing::Intent intent) {
  (new Gather(client, std::move(plan), request_bytes))->start(intent);
}

std::string conclude(RedisClient& client, resp::Plan& plan, bool miss_on_failure) {
  const routing::Pool& pool = client.pool();
  const config::Pool& config = pool.config();
  if (plan.command->action == resp::Action::kInfo) {
    const routing::PoolState& state = *pool.topology().state;
    const resp::ProxyFacts facts{redis_version(pool),
                                 state.run_id,
                                 config.listen.port,
                                 (pool.loop().now() - state.started_at) / 1'000'000,
                                 static_cast<std::uint64_t>(state.connections.used()),
                                 config.redis_db};
    const std::vector<std::string_view> args(plan.args.begin(), plan.args.end());
    return resp::verbatim(resp::info_text(args, facts, plan.pieces), client.resp3());
  }
  resp::Merged merged =
      resp::merge(plan, {client.resp3(), miss_on_failure, config.redis_db.has_value()});
  pool.counters().hits.add(merged.hits);
  pool.counters().misses.add(merged.misses);
  return std::move(merged.reply);
}

std::string failure_reply(const backend::Failure& failure) {
  return resp::error("ERR " + failure.message());
}

std::string_view redis_version(const routing::Pool& pool) {
  const std::string_view known = pool.topology().facts.version;
  return known.empty() ? "7.0.0" : known;
}

}  // namespace ringmux::client
