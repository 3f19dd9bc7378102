#include "ringmux/config/document.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <system_error>
#include <utility>

#include "ringmux/config/limits.h"
#include "ringmux/config/load.h"

namespace ringmux::config {
namespace {

// Aliases of aliases grow exponentially, so the expanded tree has a budget of its own.
constexpr std::size_t kMaxTreeBytes = 32 * kMaxFileSize;
constexpr std::size_t kMaxDepth = 32;
// On some stray punctuation the parser yields empty documents for ever.
constexpr int kMaxEmptyDocuments = 8;

std::size_t footprint(const Node& node) {
  std::size_t bytes = sizeof(Node) + node.key.size() + node.text.size();
  for (const Node& child : node.children) bytes += footprint(child);
  return bytes;
}

// Builds the tree from the parser's events. yaml-cpp's own tree hides duplicate keys and later
// documents, allows cycles, and does not know merge keys.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_(std::move(file)) {}

  Node build(const std::string& source) {
    // A lone CR ends a line in YAML, but yaml-cpp would let a comment swallow the next line. The CR
    // of UTF-16, which has a NUL beside it, is left for yaml-cpp to decode.
    const bool utf16 = source.find('\0') != std::string::npos;
    std::istringstream stream(utf16 ? source
                                    : absl::StrReplaceAll(source, {{"\r\n", "\n"}, {"\r", "\n"}}));
    try {
      YAML::Parser parser(stream);
      for (int documents = 0; parser.HandleNextDocument(*this); ++documents) {
        if (documents == kMaxEmptyDocuments) fail(document_line_, "stray text");
      }
    } catch (const YAML::Exception& error) {
      fail_to_parse(error);
    }
    unmark_unused_anchors(root_);
    return std::move(root_);
  }

  void OnDocumentStart(const YAML::Mark& mark) override { document_line_ = mark.line + 1; }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish({.line = mark.line + 1}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      fail(mark.line + 1, "a value that starts with ! needs quotes");
    }
    finish(Node::scalar("", value, mark.line + 1), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark.line + 1, "an alias is inside its own anchor");
    used_anchors_.insert(anchor);
    Node node = copy(found->second);
    node.line = mark.line + 1;
    finish(std::move(node), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::kMap, mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  // A list or map whose end has not been reached.
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;  // Waiting for its value.
    std::map<std::string, int> key_lines;
    std::vector<Node> merged;
  };

  [[noreturn]] void fail(int line, std::string_view problem) const {
    std::string where;
    for (const Open& level : open_) {
      if (level.key) where += (where.empty() ? " " : ".") + level.key->text;
    }
    throw Error(
        fmt::format("{}:{}:{}{} {}", file_, line, where, where.empty() ? "" : ":", problem));
  }

  [[noreturn]] void fail_to_parse(const YAML::Exception& error) const {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      const bool has_key = !open_.empty() && open_.back().key;
      fail(last_line_, has_key ? "a quote is never closed"
                               : "a quote on this line or after it is never closed");
    }
    // After a colon the parser quotes the input, which may be a password.
    fail(error.mark.line + 1,
         fmt::format("not valid YAML ({}). Look for uneven indentation, a tab, a no-break space, "
                     "an unclosed quote, or a value such as \"[::1]:6379\" that needs quotes",
                     error.msg.substr(0, error.msg.find(':'))));
  }

  Node copy(const Node& node) {
    spend(footprint(node), node.line);
    return node;
  }

  void spend(std::size_t bytes, int line) {
    spent_ += bytes;
    if (spent_ > kMaxTreeBytes) fail(line, "the file is too large once its aliases are expanded");
  }

  void open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    last_line_ = mark.line + 1;
    if (open_.size() == kMaxDepth) fail(last_line_, "nested too deeply");
    open_.push_back({.node = {.kind = kind, .line = last_line_}, .anchor = anchor});
  }

  void close() {
    Open level = std::move(open_.back());
    open_.pop_back();
    // A map's own keys win over merged ones, and earlier merged ones over later.
    for (Node& entry : level.merged) {
      if (level.key_lines.emplace(entry.key, entry.line).second) {
        level.node.children.push_back(std::move(entry));
      }
    }
    finish(std::move(level.node), level.anchor);
  }

  void finish(Node node, YAML::anchor_t anchor) {
    last_line_ = std::max(last_line_, node.line);
    spend(sizeof(Node), node.line);
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = copy(node);
      node.anchor = anchor;
    }
    if (open_.empty()) {
      finish_document(std::move(node));
    } else if (open_.back().node.kind == Node::Kind::kList) {
      open_.back().node.children.push_back(std::move(node));
    } else {
      add_to_map(open_.back(), std::move(node));
    }
  }

  void finish_document(Node node) {
    if (node.kind == Node::Kind::kNull) return;
    if (root_.kind != Node::Kind::kNull) {
      fail(document_line_, "a second document starts here; a file holds only one");
    }
    root_ = std::move(node);
  }

  void add_to_map(Open& map, Node node) {
    if (!map.key) {
      if (node.kind != Node::Kind::kScalar) fail(node.line, "expected a key");
      const auto [first, is_new] = map.key_lines.emplace(node.text, node.line);
      map.key = std::move(node);
      if (!is_new && first->first != "<<") {
        fail(last_line_, fmt::format("duplicate key, first given on line {}", first->second));
      }
      return;
    }
    if (map.key->text == "<<") {
      merge(map, std::move(node));
    } else {
      node.key = std::move(map.key->text);
      node.line = map.key->line;
      map.node.children.push_back(std::move(node));
    }
    map.key.reset();
  }

  void merge(Open& map, Node source) {
    if (source.kind == Node::Kind::kList) {
      for (Node& item : source.children) merge(map, std::move(item));
    } else if (source.kind == Node::Kind::kMap) {
      for (Node& entry : source.children) map.merged.push_back(std::move(entry));
    } else {
      fail(last_line_, "expected an alias of a map, such as *defaults");
    }
  }

  void unmark_unused_anchors(Node& node) const {
    if (!used_anchors_.contains(node.anchor)) node.anchor = 0;
    for (Node& child : node.children) unmark_unused_anchors(child);
  }

  std::string file_;
  Node root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::set<YAML::anchor_t> used_anchors_;
  std::size_t spent_ = 0;
  int document_line_ = 1;
  int last_line_ = 1;
};

}  // namespace

Node Node::scalar(std::string key, std::string text, int line) {
  return {.kind = Kind::kScalar, .key = std::move(key), .text = std::move(text), .line = line};
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::find_if(children.begin(), children.end(),
                                  [&](const Node& child) { return child.key == name; });
  return found == children.end() ? nullptr : &*found;
}

Node* Node::find(std::string_view name) {
  return const_cast<Node*>(std::as_const(*this).find(name));
}

std::string read_file(const std::string& path, std::size_t limit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category());
  std::string bytes(limit + 1, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0) throw std::system_error(errno, std::generic_category());
  if (bytes.size() > limit) {
    throw std::system_error(EFBIG, std::generic_category(), fmt::format("over {} bytes", limit));
  }
  return bytes;
}

Node read_document(const std::string& path) {
  std::string source;
  try {
    source = read_file(path, kMaxFileSize);
  } catch (const std::system_error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
  // The parser notices an unclosed quote only if the input does not end with a line break.
  absl::StripTrailingAsciiWhitespace(&source);
  return TreeBuilder(path).build(source);
}

}  // namespace ringmux::config
