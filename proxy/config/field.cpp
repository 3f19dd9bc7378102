#include "ringmux/config/field.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <utility>

#include "ringmux/config/limits.h"
#include "ringmux/config/load.h"
#include "ringmux/config/suggest.h"

namespace ringmux::config {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

constexpr Unit kTimeUnits[] = {{"", 1}, {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}};
constexpr Unit kSizeUnits[] = {{"b", 1},        {"k", 1 << 10},  {"kb", 1 << 10},  {"kib", 1 << 10},
                               {"m", 1 << 20},  {"mb", 1 << 20}, {"mib", 1 << 20}, {"g", 1 << 30},
                               {"gb", 1 << 30}, {"gib", 1 << 30}};
constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 40;

std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units,
                                            std::uint64_t most) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_decimal(text.substr(0, digits));
  std::string name(text.substr(digits));
  absl::StripAsciiWhitespace(&name);
  absl::AsciiStrToLower(&name);
  for (const Unit& unit : units) {
    if (count && unit.name == name && *count <= most / unit.factor) return *count * unit.factor;
  }
  return std::nullopt;
}

}  // namespace

bool is_label(std::string_view text) {
  return !text.empty() && std::ranges::none_of(text, absl::ascii_iscntrl);
}

std::optional<std::uint64_t> parse_decimal(std::string_view text) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

Field::Field(const Node& node, std::string_view file, std::string name)
    : node_(&node), file_(file), name_(std::move(name)) {}

void Field::fail(std::string_view problem) const {
  throw Error(
      fmt::format("{}:{}: {}{}{}", file_, node_->line, name_, name_.empty() ? "" : ": ", problem));
}

void Field::fail_unknown(std::span<const std::string_view> known) const {
  // In `{password:a,b}` YAML sees two keys without values, and both hold part of a secret.
  const std::string& key = node_->key;
  const std::string_view word = std::string_view(key).substr(0, key.find_first_of(":= "));
  const bool lacks_space = word.size() < key.size() && nearest(word, known) == word;
  const std::string_view shown = node_->kind == Node::Kind::kNull && !lacks_space ? "?" : word;
  const Field blamed(*node_, file_, name_.substr(0, name_.size() - key.size()).append(shown));
  if (lacks_space) blamed.fail("expected a colon and a space after the key");
  blamed.fail("unknown key; " + advice_for_key(word, known));
}

Field Field::entry(const Node& child) const {
  return {child, file_, name_.empty() ? child.key : name_ + "." + child.key};
}

Field Field::at(std::string_view key) const {
  const Node* child = node_->find(key);
  return child != nullptr ? entry(*child) : *this;
}

std::vector<Field> Field::entries() const {
  if (!is_map()) fail("expected `key: value` entries");
  std::vector<Field> fields;
  fields.reserve(node_->children.size());
  for (const Node& child : node_->children) fields.push_back(entry(child));
  return fields;
}

std::vector<Field> Field::items() const {
  if (node_->kind != Node::Kind::kList) fail("expected a list: `- item` lines, or [a, b]");
  if (node_->children.size() > kMaxListSize) fail(fmt::format("over {} items", kMaxListSize));
  std::vector<Field> fields;
  fields.reserve(node_->children.size());
  for (const Node& child : node_->children) fields.emplace_back(child, file_, name_);
  return fields;
}

const std::string& Field::text() const {
  if (!node_->children.empty()) fail("expected a single value; quote it if it has punctuation");
  if (node_->text.empty()) fail("has no value");
  return node_->text;
}

std::optional<bool> Field::as_boolean() const {
  const std::string word = absl::AsciiStrToLower(node_->text);
  if (word == "true" || word == "yes" || word == "y" || word == "on") return true;
  if (word == "false" || word == "no" || word == "n" || word == "off") return false;
  return std::nullopt;
}

bool Field::boolean() const {
  const auto value = as_boolean();
  if (!value) fail("expected true or false");
  return *value;
}

std::uint32_t Field::number(std::uint32_t least, std::uint32_t most) const {
  const auto value = parse_decimal(text());
  if (!value || *value < least || *value > most) {
    fail(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return static_cast<std::uint32_t>(*value);
}

Duration Field::duration() const {
  const auto value = parse_quantity(text(), kTimeUnits, INT32_MAX);
  if (!value) fail("expected a whole number of milliseconds, or of s, m or h (2s), up to 24 days");
  return Duration(*value);
}

std::size_t Field::size(std::size_t least_mb) const {
  const auto value = parse_quantity(text(), kSizeUnits, kMaxSize);
  if (!value || *value < least_mb << 20) {
    fail(fmt::format("expected a whole number with a unit (64mb), from {}mb to 1024gb", least_mb));
  }
  return *value;
}

std::size_t Field::choice(const std::vector<std::string_view>& names) const {
  const std::string word = absl::AsciiStrToLower(text());
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return found - names.begin();
  const std::string_view guess = nearest(word, names);
  fail(fmt::format("expected one of {}{}", fmt::join(names, ", "),
                   guess.empty() ? "" : fmt::format("; did you mean `{}`?", guess)));
}

std::string Field::resolve(std::string_view path) const {
  if (path.starts_with('/')) return std::string(path);
  while (path.starts_with("./")) path.remove_prefix(2);
  return std::filesystem::absolute(file_).parent_path() / path;
}

}  // namespace ringmux::config
