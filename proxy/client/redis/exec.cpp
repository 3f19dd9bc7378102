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

class Exec final : backend::Receiver {
 public:
  Exec(RedisClient& client, std::string commands, std::shared_ptr<backend::Lease> watching)
      : client_(client),
        commands_(std::move(commands)),
        watching_(std::move(watching)),
        announced_(client.pool().topology().announced) {}

  // Returns false if the keys have moved apart since they were queued.
  bool prepare(std::optional<routing::Place> watched) {
    bool refused = false;
    if (watched) block_at(*watched);
    for_each_request(commands_, [&](const resp::Request& request) {
      const resp::Command* command = client_.find_command(request.args);
      refused = refused || command == nullptr;
      Step& step = steps_.emplace_back(Step{{command}, request.bytes});
      if (command == nullptr || !is_for_servers(*command)) return;
      const Planner planner(client_, *command, request);
      refused = refused || !planner.refusal().empty();
      planner.commit();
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
        block.request += std::exchange(piece.request, {});
        ++block.commands;
      }
    }
    slot_ = client_.open_slot({}, commands_.size());
    unanswered_ = blocks_.size() + 1;
    for (std::uint32_t i = 0; i < blocks_.size(); ++i) {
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
    bool placeless = false;
  };

  struct Block {
    routing::Place place;
    std::string request = "*1\r\n$5\r\nMULTI\r\n";
    std::uint32_t commands = 0;
    std::string reply;  // To its EXEC.
    std::string_view unread;
    bool failed = false;

    [[nodiscard]] bool ran() const { return reply.starts_with('*') && !resp::is_null(reply); }
  };

  Block& block_at(routing::Place place) {
    const auto [entry, added] = block_of_place_.try_emplace(place, blocks_.size());
    if (added) blocks_.push_back({place});
    return blocks_[entry->second];
  }

  void on_reply(std::uint32_t index, std::string_view replies) override {
    Block& block = blocks_[index];
    if (watching_ && resp::find_redirect(replies, block.commands + 2)) {
      client_.pool().note_redirect();
      block.reply = resp::null_array(client_.resp3());
    } else {
      for (std::uint32_t i = 0; i <= block.commands; ++i) resp::take_value(replies);
      block.reply = replies;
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
        piece.reply = block.ran() ? resp::take_value(block.unread) : block.reply;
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
    link.send(
        {.receiver = backend::nobody(), .head = resp::encode({"SELECT", std::to_string(index)})});
  };
  const std::uint32_t own = link.lane().database;
  if (database != own) select(database);
  link.send(call);
  if (database != own) select(own);
}

}  // namespace ringmux::client
