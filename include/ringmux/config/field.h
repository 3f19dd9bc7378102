// One value of the file, read as a given type or refused with its file, line and key.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/config/config.h"
#include "ringmux/config/document.h"

namespace ringmux::config {

// A view: the node and the file's name must outlive it. Errors never quote a value, since a
// misplaced password could be any of them.
class Field {
 public:
  Field(const Node& node, std::string_view file, std::string name = "");

  [[noreturn]] void fail(std::string_view problem) const;
  // Blames this field's key for being none of `known`, and suggests what may have been meant.
  [[noreturn]] void fail_unknown(std::span<const std::string_view> known) const;

  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] bool is_map() const { return node_->kind == Node::Kind::kMap; }
  [[nodiscard]] bool has(std::string_view key) const { return node_->find(key) != nullptr; }
  // The entry `key`, or this field if there is none: the best place to blame.
  [[nodiscard]] Field at(std::string_view key) const;
  // The same field, left out of the names in its entries' errors.
  [[nodiscard]] Field unnamed() const { return {*node_, file_}; }
  [[nodiscard]] std::vector<Field> entries() const;
  [[nodiscard]] std::vector<Field> items() const;

  // Not empty.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::optional<bool> as_boolean() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::uint32_t number(std::uint32_t least, std::uint32_t most = INT32_MAX) const;
  [[nodiscard]] Duration duration() const;
  [[nodiscard]] std::size_t size(std::size_t least_mb) const;
  // The index in `names` of the value.
  [[nodiscard]] std::size_t choice(const std::vector<std::string_view>& names) const;
  // Makes `path` absolute, starting at the folder of the file.
  [[nodiscard]] std::string resolve(std::string_view path) const;

 private:
  [[nodiscard]] Field entry(const Node& child) const;

  const Node* node_;
  std::string_view file_;
  std::string name_;
};

// A row in the table of the keys that a map may hold.
template <typename Target>
struct Key {
  std::string_view name;
  void (*read)(const Field&, Target&);
};

// Reads each entry of `map` into `target` through its row of `keys`.
template <typename Target, typename Table>
Target read_map(const Field& map, const Table& keys, Target target = {}) {
  std::vector<std::string_view> known;
  for (const auto& key : keys) known.push_back(key.name);
  for (const Field& entry : map.entries()) {
    const auto row = std::ranges::find(known, entry.node().key);
    if (row == known.end()) entry.fail_unknown(known);
    keys[row - known.begin()].read(entry, target);
  }
  return target;
}

// Whether `text` is fit to name something in logs and metrics.
bool is_label(std::string_view text);

// Digits only, and always decimal.
std::optional<std::uint64_t> parse_decimal(std::string_view text);

}  // namespace ringmux::config
