#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

constexpr std::uint16_t kMemcachedPort = 11211;
constexpr std::uint32_t kMaxBundled = 64;

// An unnamed server's ring name is twemproxy's: its address as typed, with two quirks.
std::string default_name(std::string_view typed, const Address& address) {
  if (address.is_unix()) return std::string(typed) + ":";
  return std::string(address.port == kMemcachedPort ? typed.substr(0, typed.rfind(':')) : typed);
}

bool ends_with_weight(std::string_view text) {
  if (is_socket_path(text)) return text.find(':', text.rfind('/')) != std::string_view::npos;
  if (text.starts_with('[')) text.remove_prefix(std::min(text.find(']'), text.size()));
  return std::ranges::count(text, ':') > 1;
}

// `address[:weight] [name]`, split from the right so that a bare IPv6 host parses.
Server read_server_line(const Field& field) {
  std::string_view text = field.text();
  Server server;
  if (const std::size_t space = text.find_last_of(" \t"); space != std::string_view::npos) {
    server.name = text.substr(space + 1);
    text = text.substr(0, text.find_last_not_of(" \t", space) + 1);
  }
  if (ends_with_weight(text)) {
    const std::size_t colon = text.rfind(':');
    const auto weight = parse_decimal(text.substr(colon + 1));
    if (!weight || *weight == 0 || *weight > INT32_MAX) {
      field.fail("expected `host:port:weight name`, with a whole weight of at least 1");
    }
    server.weight = static_cast<std::uint32_t>(*weight);
    text = text.substr(0, colon);
  }
  server.address = read_address(field, text);
  if (server.name.empty()) server.name = default_name(text, server.address);
  return server;
}

constexpr Key<Server> kServerKeys[] = {
    {"name", [](const Field& f, Server& s) { s.name = f.text(); }},
    {"address", [](const Field& f, Server& s) { s.address = read_address(f, f.text()); }},
    {"weight", [](const Field& f, Server& s) { s.weight = f.number(1); }},
    {"replicas", [](const Field& f, Server& s) { s.replicas = read_server_addresses(f); }},
    {"sentinel_master", [](const Field& f, Server& s) { s.sentinel_master = f.text(); }},
};

Server read_server_map(const Field& field) {
  auto server = read_map<Server>(field, kServerKeys);
  if (field.has("address") == field.has("sentinel_master")) {
    field.fail("needs either `address` or `sentinel_master`");
  }
  if (field.has("sentinel_master") && field.has("replicas")) {
    field.at("replicas").fail("has no effect with `sentinel_master`: Sentinel names the replicas");
  }
  if (server.name.empty()) {
    server.name = field.has("address") ? default_name(field.at("address").text(), server.address)
                                       : server.sentinel_master;
  }
  return server;
}

constexpr Key<Bundled> kBundledKeys[] = {
    {"count", [](const Field& f, Bundled& b) { b.count = f.number(1, kMaxBundled); }},
    // memcached does not start with less than twice its largest item.
    {"memory", [](const Field& f, Bundled& b) { b.memory = f.size(2); }},
    {"persistence",
     [](const Field& f, Bundled& b) {
       b.persistence = static_cast<Persistence>(f.choice({"none", "snapshot", "log"}));
     }},
    {"dir", [](const Field& f, Bundled& b) { b.dir = f.resolve(f.text()); }},
};

}  // namespace

std::vector<Server> read_servers(const Field& field) {
  std::vector<Server> servers;
  std::map<std::string, int> lines;
  for (const Field& item : field.items()) {
    servers.push_back(item.is_map() ? read_server_map(item) : read_server_line(item));
    const std::string& name = servers.back().name;
    if (!is_label(name)) item.fail("the name has a control character");
    if (const auto [first, is_new] = lines.emplace(name, item.node().line); !is_new) {
      item.fail(fmt::format("the server on line {} is also named `{}`", first->second, name));
    }
  }
  return servers;
}

Bundled read_bundled(const Field& field) {
  auto bundled = read_map<Bundled>(field, kBundledKeys);
  const bool persists = bundled.persistence != Persistence::kNone;
  if (persists && bundled.dir.empty()) field.at("persistence").fail("needs `dir`");
  if (!persists && field.has("dir")) field.at("dir").fail("has no effect without `persistence`");
  return bundled;
}

}  // namespace ringmux::config
