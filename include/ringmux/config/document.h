// YAML as a plain tree: aliases and merge keys expanded, duplicate keys refused, scalars as typed.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ringmux::config {

struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;  // Empty unless the parent is a map.
  std::string text;
  std::vector<Node> children;
  int line = 1;            // The key's line, where there is a key.
  std::size_t anchor = 0;  // Not 0 if it is defined here with `&name`, and used elsewhere.

  static Node scalar(std::string key, std::string text, int line);

  // The entry of a map, or null.
  [[nodiscard]] const Node* find(std::string_view name) const;
  [[nodiscard]] Node* find(std::string_view name);
};

// Throws Error.
Node read_document(const std::string& path);

// Throws std::system_error if the file cannot be read or is longer than `limit`.
std::string read_file(const std::string& path, std::size_t limit);

}  // namespace ringmux::config
