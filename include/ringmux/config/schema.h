// The readers that turn a document's fields into a Config. Each throws Error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/config/config.h"
#include "ringmux/config/document.h"
#include "ringmux/config/field.h"

namespace ringmux::config {

// load.cpp: a whole file, whose tree is left in ringmux's shape and without its templates.
Config read_config(Node& root, const std::string& path);

// shape.cpp
// Whether an entry beside the pools is there only to be referred to, as `defaults: &defaults` is.
bool is_template(const Node& entry);
bool has_twemproxy_shape(const Node& root);
// The same file in ringmux's shape, with twemproxy's defaults written in.
Node from_twemproxy_shape(const Field& root);

// pool.cpp: each key by itself.
Pool read_pool(const Field& field);
Protocol read_protocol(const Field& pool);

// rules.cpp: keys in combination.
void check_pool(const Field& field, const Pool& pool);
void check_pools_together(const std::vector<Field>& fields, const Config& config);

// address.cpp
Address read_address(const Field& field, std::string_view text);
std::vector<Address> read_server_addresses(const Field& field);
bool is_socket_path(std::string_view text);

// servers.cpp
std::vector<Server> read_servers(const Field& field);
Bundled read_bundled(const Field& field);

// security.cpp
std::vector<User> read_users(const Field& field);
Login read_login(const Field& field);
std::optional<Tls> read_client_tls(const Field& field);
std::optional<Tls> read_server_tls(const Field& field);

}  // namespace ringmux::config
