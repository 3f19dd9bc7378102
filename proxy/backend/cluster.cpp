// Follows a Redis Cluster by asking one of its nodes for CLUSTER NODES. Unlike CLUSTER SLOTS, that
// lists a new primary before it has a slot, which is when ASK first points to it.
#include <algorithm>
#include <map>

#include "ringmux/backend/contact.h"
#include "ringmux/backend/discovery.h"
#include "ringmux/log/log.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::backend {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSlots = 16384;
constexpr auto kPollEvery = 1000ms;
constexpr auto kRefreshAtMostEvery = 50ms;
constexpr auto kPollInDoubt = 100ms;

struct ClusterNode {
  config::Address address;
  std::vector<std::string_view> flags;
  std::string_view id;
  std::string_view primary_id;
  std::vector<std::string_view> slots;

  [[nodiscard]] bool is(std::string_view flag) const { return std::ranges::count(flags, flag) > 0; }
};

// By address, so that every proxy numbers the shards alike, which SCAN's cursors rely on.
std::map<std::string, ClusterNode> parse_nodes(std::string_view text,
                                               const config::Address& asked) {
  std::map<std::string, ClusterNode> nodes;
  for (const std::string_view line : protocol::split_at(text, '\n')) {
    const auto words = protocol::split_at(line, ' ');
    if (words.size() < 8) continue;
    const std::string_view address = words[1].substr(0, words[1].find('@'));
    const std::size_t colon = address.rfind(':');
    ClusterNode node{{std::string(address.substr(0, colon)),
                      protocol::to_number<std::uint16_t>(address.substr(colon + 1)).value_or(0)},
                     protocol::split_at(words[2], ','),
                     words[0],
                     words[3],
                     {words.begin() + 8, words.end()}};
    if (node.address.host.empty()) node.address.host = asked.host;
    const bool gone = (node.is("fail") && node.slots.empty()) || node.is("noaddr");
    if (!gone && !node.is("handshake")) nodes[node.address.text()] = node;
  }
  return nodes;
}

class ClusterWatch final : public Discovery {
 public:
  ClusterWatch(net::Loop& loop, const config::Pool& pool, Access access, const Layout& known,
               std::function<void()> on_change)
      : Discovery(known.shard_of_slot.empty()
                      ? Layout{{{"cluster"}}, std::vector<std::uint16_t>(kSlots)}
                      : known),
        loop_(loop),
        seeds_(pool.cluster),
        access_(std::move(access)),
        on_change_(std::move(on_change)),
        timer_(loop, [this] { poll(); }) {
    access_.timeout = 1s;
    poll_within(1ms);
  }

  void refresh() override { poll_within(kRefreshAtMostEvery); }
  void doubt(std::size_t) override { poll_within(kPollInDoubt); }

 private:
  void poll_within(std::chrono::milliseconds delay) {
    const net::Micros due = loop_.now() + net::micros(delay);
    if (due >= due_) return;
    due_ = due;
    timer_.start(delay);
  }

  void poll() {
    due_ = UINT64_MAX;
    if (!contact_) contact_next_node();
    if (asking_ || contact_->awaits_first_lookup()) return poll_within(10ms);
    asking_ = true;
    contact_->ask({"CLUSTER", "NODES"}, [this](std::string_view reply, const Failure* failure) {
      on_nodes(reply, failure);
    });
  }

  void contact_next_node() {
    std::vector<config::Address> candidates = seeds_;
    for (const Layout::Shard& shard : layout_.shards) {
      if (shard.primary) candidates.push_back(*shard.primary);
      candidates.insert(candidates.end(), shard.replicas.begin(), shard.replicas.end());
    }
    const config::Address& address = candidates[next_node_++ % candidates.size()];
    contact_ =
        std::make_unique<Contact>(loop_, Endpoint{address.text(), address, {}, access_}, [] {});
  }

  void on_nodes(std::string_view reply, const Failure* failure) {
    asking_ = false;
    const std::string_view text = protocol::resp::text(reply);
    const std::optional<Layout> found = parse_cluster_nodes(text, contact_->endpoint().address);
    if (!found && !layout_.shards[0].primary) {
      log::warning("no cluster at {}: {}", contact_->endpoint().label,
                   failure != nullptr ? failure->cause : text.substr(0, 100));
    }
    // A node that suspects others may be the one that is cut off.
    if (!found || text.find("fail?") != std::string_view::npos) loop_.dispose(std::move(contact_));
    poll_within(found ? kPollEvery : kPollInDoubt);
    if (found && std::exchange(layout_, *found) != *found) on_change_();
  }

  net::Loop& loop_;
  std::vector<config::Address> seeds_;
  Access access_;
  std::function<void()> on_change_;
  net::Timer timer_;
  net::Micros due_ = UINT64_MAX;
  std::unique_ptr<Contact> contact_;
  std::size_t next_node_ = 0;
  bool asking_ = false;
};

}  // namespace

std::optional<Layout> parse_cluster_nodes(std::string_view nodes, const config::Address& asked) {
  const auto parsed = parse_nodes(nodes, asked);
  // A slot that nobody serves goes to the first shard, which says so.
  Layout layout{{}, std::vector<std::uint16_t>(kSlots)};
  bool has_slots = false;
  for (const auto& [name, node] : parsed) {
    if (!node.is("master")) continue;
    for (const std::string_view range : node.slots) {
      const auto ends = protocol::split_at(range, '-');
      const auto first = protocol::to_number<std::uint16_t>(ends.front());
      const auto last = protocol::to_number<std::uint16_t>(ends.back());
      if (!first || !last || *first > *last || *last >= kSlots) continue;
      std::fill_n(&layout.shard_of_slot[*first], *last - *first + 1, layout.shards.size());
      has_slots = true;
    }
    Layout::Shard& shard = layout.shards.emplace_back(Layout::Shard{name, node.address});
    for (const auto& other : parsed) {
      if (other.second.primary_id == node.id) shard.replicas.push_back(other.second.address);
    }
  }
  return has_slots ? std::optional(layout) : std::nullopt;
}

std::unique_ptr<Discovery> watch_cluster(net::Loop& loop, const config::Pool& pool,
                                         const Access& access, const Layout& known,
                                         std::function<void()> on_change) {
  return std::make_unique<ClusterWatch>(loop, pool, access, known, std::move(on_change));
}

}  // namespace ringmux::backend
