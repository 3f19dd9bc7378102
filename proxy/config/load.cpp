#include "ringmux/config/load.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>

#include "ringmux/config/limits.h"
#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

constexpr std::uint16_t kDefaultAdminPort = 9180;
constexpr std::uint32_t kMaxWorkers = 256;

void read_admin(const Field& field, Config& config) {
  if (field.as_boolean() == false) {
    config.admin.reset();
  } else {
    config.admin = read_address(field, field.text());
  }
}

void read_workers(const Field& field, Config& config) {
  const auto count = parse_decimal(field.text()).value_or(0);
  if (!absl::EqualsIgnoreCase(field.text(), "auto") && (count < 1 || count > kMaxWorkers)) {
    field.fail(fmt::format("expected `auto` or a whole number from 1 to {}", kMaxWorkers));
  }
  config.workers = static_cast<unsigned>(count);
}

void read_pools(const Field& field, Config& config) {
  const std::size_t count = field.entries().size();
  if (count == 0 || count > kMaxPools) {
    field.fail(fmt::format("expected from 1 to {} pools", kMaxPools));
  }
  // Errors start at the pool's name, since a twemproxy file has no `pools` key.
  for (const Field& pool : field.unnamed().entries()) {
    if (!is_label(pool.node().key)) pool.fail("a pool's name must be printable and not empty");
    config.pools.push_back(read_pool(pool));
  }
}

constexpr Key<Config> kTopKeys[] = {
    {"admin", read_admin},
    {"workers", read_workers},
    {"shutdown_delay", [](const Field& f, Config& c) { c.shutdown_delay = f.duration(); }},
    {"shutdown_timeout", [](const Field& f, Config& c) { c.shutdown_timeout = f.duration(); }},
    {"pools", read_pools},
};

void drop_templates(Node& root) {
  std::erase_if(root.children, [](const Node& entry) {
    return is_template(entry) &&
           std::ranges::none_of(kTopKeys, [&](const auto& key) { return key.name == entry.key; });
  });
  if (Node* pools = root.find("pools")) std::erase_if(pools->children, is_template);
}

}  // namespace

Config read_config(Node& root, const std::string& path) {
  Config config{.twemproxy_shape = has_twemproxy_shape(root),
                .admin = Address{.host = "127.0.0.1", .port = kDefaultAdminPort}};
  if (config.twemproxy_shape) root = from_twemproxy_shape(Field(root, path));
  drop_templates(root);

  const Field file(root, path);
  if (root.kind == Node::Kind::kNull)
    file.fail("the file is empty, or all comment; it needs `pools`");
  config = read_map(file, kTopKeys, config);
  if (!file.has("pools")) file.fail("the file needs `pools`");
  check_pools_together(file.at("pools").unnamed().entries(), config);
  return config;
}

Config load(const std::string& path) {
  Node root = read_document(path);
  return read_config(root, path);
}

}  // namespace ringmux::config
