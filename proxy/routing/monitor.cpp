#include "ringmux/routing/monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "ringmux/protocol/resp/reply.h"

namespace ringmux::routing {
namespace {

constexpr std::chrono::milliseconds kSettleTime(1000);

std::string random_run_id() {
  std::random_device random;
  std::string id;
  while (id.size() < 40) id += fmt::format("{:08x}", random());
  return id;
}

std::vector<std::uint32_t> distinct_shards(const Topology& topology) {
  std::vector<std::uint32_t> shards(topology.shards.size());
  std::iota(shards.begin(), shards.end(), 0);
  std::ranges::sort(shards, {},
                    [&](auto shard) -> const std::string& { return topology.primary(shard).name; });
  std::set<std::string> addresses;
  std::erase_if(shards, [&](std::uint32_t shard) {
    const config::Address& address = topology.primary(shard).endpoint.address;
    return address != config::Address() && !addresses.insert(address.text()).second;
  });
  return shards;
}

}  // namespace

Monitor::Monitor(net::Loop& loop, Audience& audience, unsigned workers)
    : loop_(loop),
      audience_(audience),
      state_(std::make_shared<PoolState>(workers)),
      rebuild_(loop, [this] { rebuild(); }),
      settle_(loop, [this] { changed(); }) {
  state_->run_id = random_run_id();
  state_->started_at = loop.now();
  const auto suspect = lifetime_.guard([this](const std::string& name, const auto& failure) {
    if (backend::Probe* suspected = probe(name)) suspected->suspect(failure);
    changed();
  });
  state_->report_failure = [&loop, suspect](const std::string& name, const auto& failure) {
    loop.post([suspect, name, failure] { suspect(name, failure); });
  };
  state_->report_redirect = [&loop, refresh = lifetime_.guard([this] { discovery_->refresh(); })] {
    loop.post(refresh);
  };
}

void Monitor::configure(std::shared_ptr<const Settings> settings, net::Callback on_published) {
  const config::Pool& pool = settings->config;
  const auto on_change = [this] { changed(); };
  const auto same_masters = [](const config::Server& a, const config::Server& b) {
    return a.name != b.name || a.sentinel_master == b.sentinel_master;
  };
  // What was discovered stays good while its source does, even if that is down just now.
  backend::Layout known;
  if (settings_ && settings_->config.cluster == pool.cluster &&
      std::ranges::all_of(pool.servers, [&](const config::Server& now) {
        return std::ranges::all_of(settings_->config.servers,
                                   [&](const auto& before) { return same_masters(now, before); });
      })) {
    known = discovery_->layout();
  }
  if (!pool.cluster.empty()) {
    discovery_ = backend::watch_cluster(loop_, pool, settings->access, known, on_change);
  } else if (!pool.sentinels.empty()) {
    discovery_ = backend::watch_sentinels(loop_, pool, settings->access, known, on_change);
  } else {
    discovery_ = std::make_unique<backend::Discovery>(backend::configured_layout(pool));
  }
  state_->budget->limit = static_cast<std::int64_t>(pool.buffer_memory);
  state_->connections.set_limit(pool.client_connections > 0 ? pool.client_connections : INT64_MAX);
  settings_ = std::move(settings);
  for (auto& [name, server] : servers_) server.configured = false;
  commands_learned_at_ = 0;
  on_published_ = std::move(on_published);
  loop_.update_time();
  settle_by_ = loop_.now() + net::micros(kSettleTime);
  settle_.start(kSettleTime + std::chrono::milliseconds(5));
  changed();
}

backend::Probe* Monitor::probe(const std::string& name) {
  const auto found = servers_.find(name);
  return found == servers_.end() ? nullptr : found->second.probe.get();
}

Membership* Monitor::membership(const std::string& shard) {
  const auto found = members_.find(shard);
  return found == members_.end() ? nullptr : &found->second;
}

// Rebuilding may destroy the caller, so it waits for the timer.
void Monitor::changed() { rebuild_.start_unless_running(std::chrono::milliseconds(1)); }

void Monitor::fence(net::Callback done) {
  loop_.defer(lifetime_.guard([this, done = std::move(done)] {
    settle_by_ = 0;
    rebuild();
    audience_.fence(state_, done);
  }));
}

void Monitor::rebuild() {
  auto topology = std::make_shared<Topology>(Topology{state_, settings_, state_->version});
  for (auto& [name, server] : servers_) server.wanted = false;
  for (std::size_t i = 0; i < discovery_->layout().shards.size(); ++i) add_shard(*topology, i);
  std::erase_if(servers_, [](const auto& server) { return !server.second.wanted; });
  std::erase_if(members_, [this](const auto& member) { return !servers_.contains(member.first); });
  topology->shard_of_slot = discovery_->layout().shard_of_slot;
  topology->distinct = distinct_shards(*topology);
  gather_facts(*topology);

  if (on_published_ && !is_settled() && loop_.now() < settle_by_) return;
  if (!published_ || *published_ != *topology) {
    topology->version = ++state_->version;
    audience_.publish(published_ = std::move(topology));
  }
  if (on_published_) loop_.defer(std::exchange(on_published_, nullptr));
}

void Monitor::add_shard(Topology& topology, std::size_t index) {
  const backend::Layout::Shard& layout = discovery_->layout().shards[index];
  const bool read_replicas = settings_->config.read_from_replicas;
  Shard shard{add_node(topology, layout.name, layout.primary, layout.elected || read_replicas)};
  const backend::Probe* primary = probe(layout.name);
  Node& node = topology.nodes.back();
  node.elected = layout.elected;
  if (layout.elected && !node.down && !primary->replication().primary) {
    node.down = {backend::Failure::kUnreachable, node.endpoint.label, "it is not a primary"};
  }
  if (node.down) discovery_->doubt(index);

  Membership& member =
      members_.try_emplace(layout.name, loop_, static_cast<Host&>(*this), layout.name)
          .first->second;
  member.update();
  shard.standing = member.standing();
  shard.journal = member.journal();
  topology.paused = topology.paused || member.pauses_pool();
  if (shard.standing.out && !node.down) {
    node.down = {backend::Failure::kUnreachable, node.endpoint.label, "it is ejected"};
  }

  for (const config::Address& address : layout.replicas) {
    if (!read_replicas) break;
    const std::string name = fmt::format("{}/{}", layout.name, address.text());
    const std::uint32_t added = add_node(topology, name, address, true);
    topology.nodes[added].replica = true;
    topology.nodes[added].endpoint.cluster_replica = !settings_->config.cluster.empty();
    const backend::Replication& replica = probe(name)->replication();
    if (probe(name)->is_up() && replica.in_sync && replica.id == primary->replication().id) {
      shard.replicas.push_back(added);
    }
  }
  topology.shards.push_back(std::move(shard));
}

std::uint32_t Monitor::add_node(Topology& topology, const std::string& name,
                                const std::optional<config::Address>& address, bool replicated) {
  Watched& server = servers_[name];
  server.wanted = true;
  if (!server.counters) {
    server.counters =
        std::make_shared<std::vector<metrics::ServerCounters>>(state_->counters.size());
  }
  Node& node = topology.nodes.emplace_back(Node{.name = name, .counters = server.counters});
  if (!address) {
    server.probe.reset();
    node.endpoint.label = name;
    node.down = {backend::Failure::kUnreachable, name, "it has not been discovered yet"};
    return topology.nodes.size() - 1;
  }
  if (!server.probe || server.probe->contact().endpoint().address != *address) {
    const std::string text = address->text();
    const std::string label = name.ends_with(text) ? name : fmt::format("{} ({})", name, text);
    server.probe = std::make_unique<backend::Probe>(
        loop_, backend::Endpoint{label, *address, {}, settings_->access}, [this] { changed(); });
    server.configured = false;
  }
  if (!std::exchange(server.configured, true))
    server.probe->configure(settings_->access, replicated);
  node.endpoint = server.probe->contact().endpoint();
  node.endpoint.access = settings_->access;
  node.down = server.probe->down();
  node.up_since = server.probe->up_since();
  if (!node.down && node.endpoint.resolved.empty()) {
    node.down = {backend::Failure::kUnreachable, node.endpoint.label,
                 "its name is not resolved yet"};
  }
  return topology.nodes.size() - 1;
}

void Monitor::gather_facts(Topology& topology) {
  const bool redis = settings_->config.protocol == config::Protocol::kRedis;
  backend::ServerFacts& all = topology.facts;
  const auto lower = [](auto& least, auto value) {
    if (least == 0 || (value != 0 && value < least)) least = value;
  };
  backend::Probe* newest = nullptr;
  for (const auto& [name, server] : servers_) {
    if (!server.probe) continue;
    const backend::ServerFacts& one = server.probe->facts();
    if (!one.version.empty()) {
      const bool first = all.version.empty();
      if (first || protocol::is_older(one.version, all.version)) all.version = one.version;
      all.valkey_9 = one.valkey_9 && (first || all.valkey_9);
    }
    lower(all.databases, one.databases);
    // Redis closes the link for a value that is too long, but memcached only refuses it.
    if (redis) lower(all.longest_value, one.longest_value);
    if (!redis) all.longest_value = std::max(all.longest_value, one.longest_value);
    if (server.probe->is_up() &&
        (newest == nullptr || server.probe->up_since() > newest->up_since())) {
      newest = server.probe.get();
    }
  }
  if (redis && newest != nullptr && newest->up_since() > commands_learned_at_)
    learn_commands(*newest);
  topology.announced = announced_;
}

// A server that has just come up may have come with new modules.
void Monitor::learn_commands(backend::Probe& probe) {
  if (loop_.now() < learning_until_) return;
  learning_until_ = loop_.now() + net::micros(kSettleTime);
  commands_learned_at_ = loop_.now();
  probe.contact().ask({"COMMAND"}, [this](std::string_view reply, const backend::Failure*) {
    learning_until_ = 0;
    if (reply.starts_with('*')) {
      announced_ = std::make_shared<protocol::resp::AnnouncedCommands>(reply);
    }
    changed();
  });
}

bool Monitor::is_settled() const {
  return learning_until_ == 0 && std::ranges::all_of(servers_, [](const auto& server) {
           return server.second.probe && server.second.probe->has_verdict();
         });
}

}  // namespace ringmux::routing
