#include "ringmux/app/locate.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace ringmux::app {
namespace {

// twemproxy's ketama is commonly a fifth off, which is not worth a warning.
constexpr double kTolerableOverload = 1.3;

const config::Pool& pool_named(const config::Config& config, std::string_view name) {
  std::vector<std::string_view> names;
  for (const config::Pool& pool : config.pools) {
    if (pool.name == name) return pool;
    names.push_back(pool.name);
  }
  throw std::runtime_error(
      fmt::format("there is no pool '{}'; the file has {}", name, fmt::join(names, ", ")));
}

}  // namespace

Locator::Locator(const config::Config& config, std::string_view pool_name)
    : pool_(pool_named(config, pool_name)) {
  if (pool_.distribution == config::Distribution::kRandom) {
    throw std::runtime_error(fmt::format(
        "pool '{}' has 'distribution: random', so a key may be on any server", pool_name));
  }
  if (pool_.cluster.empty()) ring_.emplace(pool_);
}

std::string Locator::describe(std::string_view key) const {
  if (!ring_) return fmt::format("{}\tslot {}\tcluster", key, ring::cluster_slot(key));
  const config::Server& server = pool_.servers[ring_->locate(key)];
  std::string address = pool_.bundled ? "bundled" : server.sentinel_master;
  if (address.empty()) address = server.address.text();
  return fmt::format("{}\t{}\t{}", key, server.name, address);
}

std::optional<std::string> describe_imbalance(const config::Pool& pool) {
  if (pool.servers.empty() || pool.distribution == config::Distribution::kRandom) return {};
  const std::vector<double> shares = ring::Ring(pool).shares();
  double total_weight = 0;
  for (const config::Server& server : pool.servers) total_weight += server.weight;

  std::vector<double> overloads(shares.size());
  for (std::size_t shard = 0; shard < shares.size(); ++shard) {
    overloads[shard] = shares[shard] * total_weight / pool.servers[shard].weight;
  }
  const auto worst = std::max_element(overloads.begin(), overloads.end()) - overloads.begin();
  if (overloads[worst] <= kTolerableOverload) return {};
  return fmt::format(
      "pool '{}' is uneven: server '{}' gets {:.1f}% of the keys, {:.2f} times its fair share",
      pool.name, pool.servers[worst].name, 100 * shares[worst], overloads[worst]);
}

}  // namespace ringmux::app
