#include <fmt/core.h>

#include <set>
#include <system_error>

#include "ringmux/config/limits.h"
#include "ringmux/config/schema.h"

namespace ringmux::config {
namespace {

constexpr std::size_t kMaxPasswordFile = 4096;

std::string read_named_file(const Field& field, std::size_t limit) {
  try {
    return read_file(field.resolve(field.text()), limit);
  } catch (const std::system_error& error) {
    field.fail(fmt::format("cannot read the file: {}", error.what()));
  }
}

std::string read_password_file(const Field& field) {
  std::string password = read_named_file(field, kMaxPasswordFile);
  password.erase(password.find_last_not_of("\r\n") + 1);
  if (password.empty()) field.fail("the file is empty");
  return password;
}

void require_one_password(const Field& field) {
  if (field.has("password") == field.has("password_file")) {
    field.fail("needs either `password` or `password_file`");
  }
}

// Reads the file once, so that a wrong path is reported with its line.
std::string read_pem_path(const Field& field) {
  read_named_file(field, 4 * kMaxFileSize);
  return field.resolve(field.text());
}

constexpr Key<User> kUserKeys[] = {
    {"name", [](const Field& f, User& u) { u.name = f.text(); }},
    {"password", [](const Field& f, User& u) { u.password = f.text(); }},
    {"password_file", [](const Field& f, User& u) { u.password = read_password_file(f); }},
    {"read_only", [](const Field& f, User& u) { u.read_only = f.boolean(); }},
};

constexpr Key<Login> kLoginKeys[] = {
    {"user", [](const Field& f, Login& l) { l.user = f.text(); }},
    {"password", [](const Field& f, Login& l) { l.password = f.text(); }},
    {"password_file", [](const Field& f, Login& l) { l.password = read_password_file(f); }},
};

Tls read_tls(const Field& field, std::string_view ca_key) {
  const Key<Tls> keys[] = {
      {"certificate", [](const Field& f, Tls& t) { t.certificate = read_pem_path(f); }},
      {"key", [](const Field& f, Tls& t) { t.key = read_pem_path(f); }},
      {ca_key, [](const Field& f, Tls& t) { t.ca = read_pem_path(f); }},
  };
  auto tls = read_map<Tls>(field, keys);
  if (tls.certificate.empty() != tls.key.empty()) field.fail("needs both `certificate` and `key`");
  return tls;
}

}  // namespace

std::vector<User> read_users(const Field& field) {
  std::vector<User> users;
  std::set<std::string> names;
  for (const Field& item : field.items()) {
    users.push_back(read_map<User>(item, kUserKeys));
    require_one_password(item);
    if (!is_label(users.back().name)) item.at("name").fail("has a control character");
    if (!names.insert(users.back().name).second) item.fail("an earlier user has the same name");
  }
  return users;
}

Login read_login(const Field& field) {
  auto login = read_map<Login>(field, kLoginKeys);
  require_one_password(field);
  return login;
}

std::optional<Tls> read_client_tls(const Field& field) {
  if (field.as_boolean() == false) return std::nullopt;
  Tls tls = field.is_map() ? read_tls(field, "client_ca") : Tls{};
  if (tls.certificate.empty()) field.fail("needs `certificate` and `key`");
  return tls;
}

std::optional<Tls> read_server_tls(const Field& field) {
  if (const auto enabled = field.as_boolean()) {
    return *enabled ? std::optional(Tls{}) : std::nullopt;
  }
  return read_tls(field, "ca");
}

}  // namespace ringmux::config
