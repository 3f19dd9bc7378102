#include "ringmux/client/redis/exec.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ringmux/client/redis/planner.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/redirect.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::client {
namespace {

namespace resp = protocol::resp;

template <typename Visit>
void for_each_request(std::string_view requests, Visit visit) {
  resp::Request request;
  for (; !requests.empty(); requests.remove_prefix(request.size)) {
    resp::RequestFramer().frame(requests, {.longest_value = SIZE_MAX / 2}, request);
    visit(request);
  }
}

std::string select_request(std::uint32_t database) {
  return resp::encode({"SELECT", std::to_string(database)});
}

// Its client was told QUEUED for every command, so the server's objection must show at EXEC.
std::string exec_reply(std::string_view replies, std::uint32_t commands) {
  std::string_view objection;
  for (std::uint32_t i = 0; i <= commands; ++i) {
    const std::string_view reply = resp::take_value(replies);
    if (objection.empty() && resp::is_error(reply)) objection = resp::text(reply);
  }
  if (objection.empty() || !replies.starts_with("-EXECABORT")) return std::string(replies);
  return resp::error(std::string("EXECABORT Transaction discarded because of: ").append(objection));
}

class Exec final : backend::Receiver {
 public:
  Exec(RedisClient& client, std::string commands, std::shared_ptr<backend::Lease> watching)
      : client_(client),
        commands_(std::move(commands)),
        watching_(std::move(watching)),
        database_(client.lane.database),
        announced_(client.pool().topology().announced) {}

  // Returns false if the keys have moved apart since they were queued.
  bool prepare(std::optional<routing::Place> watched) {
    bool refused = false;
    std::uint32_t database = database_;
    if (watched) block_at(*watched);
    for_each_request(commands_, [&](const resp::Request& request) {
      const resp::Command* command = client_.find_command(request.args);
      refused = refused || command == nullptr;
      Step& step = steps_.emplace_back(Step{{command}, request.bytes, database});
      if (command == nullptr) return;
      if (command->action == resp::Action::kSelect && !client_.pool().config().redis_db) {
        database = client_.find_database(request.args[1]).value_or(database);
      }
      if (!is_for_servers(*command)) return;
      const Planner planner(client_, *command, request);
      refused = refused || !planner.refusal().empty();
      planner.commit(database);
      step.plan = planner.plan();
      step.placeless = planner.is_placeless();
      for (const resp::Piece& piece : step.plan.pieces) {
        if (!step.placeless) block_at(piece.place);
      }
    });
    const bool may_split = client_.pool().config().split_transactions && !watching_;
    return !refused && (blocks_.size() <= 1 || may_split);
  }

  void start() {
    bool has_own_steps = false;
    for (Step& step : steps_) {
      has_own_steps = has_own_steps || !is_for_servers(*step.plan.command);
      for (resp::Piece& piece : step.plan.pieces) {
        if (step.placeless && !blocks_.empty()) piece.place = blocks_[0].place;
        Block& block = block_at(piece.place);
        block.select(step.database);
        block.add(std::exchange(piece.request, {}));
      }
    }
    slot_ = client_.open_slot({}, commands_.size());
    unanswered_ = blocks_.size() + 1;
    for (std::uint32_t i = 0; i < blocks_.size(); ++i) {
      blocks_[i].select(database_);
      const backend::Call call{.receiver = this,
                               .token = i,
                               .tag = blocks_[i].commands + 2,
                               .head = blocks_[i].request += "*1\r\n$4\r\nEXEC\r\n"};
      watching_ ? call_in_database(watching_->link(), client_.lane.database, call)
                : client_.send(blocks_[i].place, call, routing::Intent::kPrimary);
    }
    if (watching_ || has_own_steps || client_.pool().is_cluster()) client_.hold();
    answered();
  }

 private:
  struct Step {
    resp::Plan plan;
    std::string_view request;
    std::uint32_t database;
    bool placeless = false;
  };

  struct Block {
    routing::Place place;
    std::uint32_t database;  // A block ends in the one it began in, since clients share its link.
    std::string request = "*1\r\n$5\r\nMULTI\r\n";
    std::uint32_t commands = 0;
    std::string reply;  // To its EXEC.
    std::string_view unread;
    bool failed = false;

    [[nodiscard]] bool ran() const { return reply.starts_with('*') && !resp::is_null(reply); }
    void add(std::string_view command) {
      request += command;
      ++commands;
    }
    void select(std::uint32_t next) {
      if (std::exchange(database, next) != next) add(select_request(next));
    }
    std::string_view take_reply(std::uint32_t from) {
      if (std::exchange(database, from) != from) resp::take_value(unread);
      return resp::take_value(unread);
    }
  };

  Block& block_at(routing::Place place) {
    const auto [entry, added] = block_of_place_.try_emplace(place, blocks_.size());
    if (added) blocks_.push_back({place, database_});
    return blocks_[entry->second];
  }

  void on_reply(std::uint32_t index, std::string_view replies) override {
    Block& block = blocks_[index];
    if (watching_ && resp::find_redirect(replies, block.commands + 2)) {
      client_.pool().note_redirect();
      block.reply = resp::null_array(client_.resp3());
    } else {
      block.reply = exec_reply(replies, block.commands);
    }
    answered();
  }

  void on_failure(std::uint32_t index, const backend::Failure& failure) override {
    client_.count(failure);
    blocks_[index].reply = failure_reply(failure);
    blocks_[index].failed = true;
    answered();
  }

  void answered() {
    if (--unanswered_ > 0) return;
    const bool none_ran = !blocks_.empty() && std::ranges::none_of(blocks_, &Block::ran);
    client_.complete(slot_, none_ran ? blocks_[0].reply : merged());
    delete this;
  }

  // A command whose shard did not run its block gets that shard's error.
  std::string merged() {
    for (Block& block : blocks_) block.unread = resp::body(block.reply);
    std::string out = resp::header('*', std::ssize(steps_));
    for (Step& step : steps_) {
      if (!is_for_servers(*step.plan.command)) {
        for_each_request(step.request, [&](const resp::Request& request) {
          out += client_.answer(*step.plan.command, request.args).value_or("");
        });
        continue;
      }
      for (resp::Piece& piece : step.plan.pieces) {
        Block& block = block_at(piece.place);
        piece.reply = block.ran() ? block.take_reply(step.database) : block.reply;
        piece.failed = block.failed;
        if (piece.reply.empty()) piece.reply = resp::error("ERR the server's reply is too short");
      }
      out += conclude(client_, step.plan, false);
    }
    return out;
  }

  RedisClient& client_;
  std::string commands_;
  std::shared_ptr<backend::Lease> watching_;
  std::uint32_t database_;
  std::shared_ptr<const resp::AnnouncedCommands> announced_;  // Steps may point into it.
  std::vector<Step> steps_;
  std::vector<Block> blocks_;
  absl::flat_hash_map<routing::Place, std::size_t> block_of_place_;
  std::uint32_t slot_ = 0;
  std::size_t unanswered_ = 0;
};

}  // namespace

bool start_exec(RedisClient& client, std::string commands, std::shared_ptr<backend::Lease> watching,
                std::optional<routing::Place> place) {
  auto exec = std::make_unique<Exec>(client, std::move(commands), std::move(watching));
  if (!exec->prepare(place)) {
    client.reject(
        metrics::Reason::kCrossShard,
        "EXECABORT Transaction discarded because its keys have moved to different shards");
    return false;
  }
  exec.release()->start();
  return true;
}

void call_in_database(backend::Link& link, std::uint32_t database, const backend::Call& call) {
  const auto select = [&link](std::uint32_t index) {
    link.send({.receiver = backend::nobody(), .head = select_request(index)});
  };
  const std::uint32_t own = link.lane().database;
  if (database != own) select(database);
  link.send(call);
  if (database != own) select(own);
}

}  // namespace ringmux::client
