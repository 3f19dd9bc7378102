#include <algorithm>
#include <utility>

#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

// Goes by content, since a pool may have any name, `pools` included.
bool looks_like_pool(const Node& node) {
  return std::ranges::any_of(node.children, [](const Node& entry) {
    return (entry.key == "listen" || entry.key == "servers") && entry.kind != Node::Kind::kMap;
  });
}

// The defaults in which twemproxy differs from ringmux's own shape.
std::vector<Node> twemproxy_defaults(const Field& pool, Protocol protocol) {
  const int line = pool.node().line;
  std::vector<Node> defaults;
  if (!pool.has("cluster")) {
    defaults.push_back(Node::scalar("hash", "fnv1a_64", line));
    defaults.push_back(Node::scalar("hash_tag", "", line));
  }
  Node denied{.kind = Node::Kind::kList, .key = "deny_commands", .line = line};
  if (protocol == Protocol::kRedis) {
    defaults.push_back(Node::scalar("redis_db", "0", line));
    for (const char* command : {"flushall", "flushdb", "keys", "scan", "randomkey"}) {
      denied.children.push_back(Node::scalar("", command, line));
    }
  } else {
    denied.children.push_back(Node::scalar("", "flush_all", line));
  }
  defaults.push_back(std::move(denied));
  return defaults;
}

// twemproxy accepts these and ignores them, so files in use have them.
bool ignored_by_twemproxy(const Field& pool, Protocol protocol, std::string_view key) {
  if (key == "redis_db") return protocol == Protocol::kMemcached;
  return key == "reuseport" && is_socket_path(pool.at("listen").node().text);
}

Node from_twemproxy_pool(const Field& field) {
  if (!field.is_map()) {
    field.fail(
        "expected a pool, as this file has its pools at the top level. Indent a pool's keys; "
        "settings such as `workers` need the pools to be under `pools:`");
  }
  const Protocol protocol = read_protocol(field);
  Node pool = field.node();
  std::erase_if(pool.children, [&](const Node& entry) {
    return ignored_by_twemproxy(field, protocol, entry.key);
  });
  for (Node& entry : twemproxy_defaults(field, protocol)) {
    if (!field.has(entry.key)) pool.children.push_back(std::move(entry));
  }
  return pool;
}

}  // namespace

bool is_template(const Node& entry) { return entry.anchor != 0 && entry.find("listen") == nullptr; }

bool has_twemproxy_shape(const Node& root) {
  const Node* pools = root.find("pools");
  if (pools != nullptr) return looks_like_pool(*pools);
  return std::ranges::any_of(root.children, looks_like_pool);
}

Node from_twemproxy_shape(const Field& root) {
  Node pools{.kind = Node::Kind::kMap, .key = "pools"};
  for (const Field& pool : root.entries()) {
    if (!is_template(pool.node())) pools.children.push_back(from_twemproxy_pool(pool));
  }
  Node result{.kind = Node::Kind::kMap};
  result.children = {Node::scalar("admin", "off", 1), Node::scalar("workers", "1", 1)};
  result.children.push_back(std::move(pools));
  return result;
}

}  // namespace ringmux::config
