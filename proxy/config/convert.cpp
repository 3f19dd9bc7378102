#include "ringmux/config/convert.h"

#include <absl/strings/ascii.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

void spell_out_name(Node& node, const Server& server) {
  if (node.kind == Node::Kind::kMap) {
    if (node.find("name") != nullptr) return;
    node.children.insert(node.children.begin(), Node::scalar("name", server.name, node.line));
    return;
  }
  node = {.kind = Node::Kind::kMap,
          .children = {Node::scalar("name", server.name, node.line),
                       Node::scalar("address", server.address.text(), node.line),
                       Node::scalar("weight", std::to_string(server.weight), node.line)}};
}

void spell_out(Node& node, const Pool& pool) {
  std::erase_if(node.children,
                [](const Node& entry) { return entry.key == "redis" || entry.key == "protocol"; });
  const char* protocol = pool.protocol == Protocol::kRedis ? "redis" : "memcached";
  node.children.insert(node.children.begin(), Node::scalar("protocol", protocol, node.line));
  if (Node* servers = node.find("servers")) {
    for (std::size_t i = 0; i < pool.servers.size(); ++i) {
      spell_out_name(servers->children[i], pool.servers[i]);
    }
  }
}

// Left to itself, the emitter omits some quotes that the parser needs.
void emit_text(YAML::Emitter& out, const std::string& text) {
  const bool plain = !text.starts_with(':') && !text.ends_with(':') && !text.starts_with('-') &&
                     std::ranges::all_of(text, [](char c) {
                       return absl::ascii_isalnum(c) ||
                              std::string_view("_-./:").find(c) != std::string_view::npos;
                     });
  if (!plain) out << YAML::DoubleQuoted;
  out << text;
}

// Names and addresses make short lists, and a list's maps fit on a line each.
void emit(YAML::Emitter& out, const Node& node, bool in_list) {
  if (node.kind == Node::Kind::kMap) {
    if (in_list || node.children.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Node& entry : node.children) {
      emit_text(out, entry.key);
      emit(out, entry, false);
    }
    out << YAML::EndMap;
  } else if (node.kind == Node::Kind::kList) {
    if (node.children.empty() || node.children[0].kind == Node::Kind::kScalar) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Node& item : node.children) emit(out, item, true);
    out << YAML::EndSeq;
  } else {
    emit_text(out, node.text);
  }
}

}  // namespace

std::string convert(const std::string& path) {
  Node root = read_document(path);
  const Config config = read_config(root, path);
  Node& pools = *root.find("pools");
  for (std::size_t i = 0; i < config.pools.size(); ++i) {
    spell_out(pools.children[i], config.pools[i]);
  }
  YAML::Emitter out;
  emit(out, root, false);
  return std::string(out.c_str()) + "\n";
}

}  // namespace ringmux::config
