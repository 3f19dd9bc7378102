#include "ringmux/protocol/resp/keys.h"

#include <algorithm>

namespace ringmux::protocol::resp {
namespace {

void add_counted(const KeySpec& spec, Args args, Keys& keys) {
  const std::int64_t count = to_integer(args[spec.first]).value_or(0);
  const Args rest = args.subspan(spec.first + 1);
  if (count > std::ssize(rest) / spec.step) return;
  for (std::int64_t i = 0; i < count; ++i) keys.names.push_back(rest[i * spec.step]);
}

void add_streams(Args args, Keys& keys) {
  keys.blocks = false;
  for (std::size_t at = 1; at < args.size(); ++at) {
    if (is_word(args[at], "block")) keys.blocks = true;
    if (is_word(args[at], "group")) {
      at += 2;
    } else if (is_word(args[at], "streams")) {
      const Args rest = args.subspan(at + 1);
      if (rest.size() % 2 == 0)
        keys.names.assign(rest.begin(), rest.begin() + std::ssize(rest) / 2);
      return;
    }
  }
}

// Of several STORE options, the server obeys the last.
void add_options(const KeySpec& spec, Args args, Keys& keys) {
  const bool sort = spec.kind == KeySpec::kSort;
  keys.names.push_back(args[1]);
  for (std::size_t at = sort ? 2 : spec.first; at + 1 < args.size(); ++at) {
    if (is_word(args[at], "store") || (!sort && is_word(args[at], "storedist"))) {
      keys.names.resize(1);
      keys.names.push_back(args[++at]);
    } else if (sort && (is_word(args[at], "by") || is_word(args[at], "get"))) {
      if (args[++at].find('*') != std::string_view::npos) keys.patterns.push_back(args[at]);
    }
  }
}

}  // namespace

void find_keys(const Command& command, Args args, Keys& keys) {
  const KeySpec& spec = command.keys;
  keys.names.clear();
  keys.patterns.clear();
  keys.blocks = command.has(kBlocking);
  switch (spec.kind) {
    case KeySpec::kRange: {
      const std::ptrdiff_t count = std::ssize(args);
      const std::ptrdiff_t last = spec.last < 0 ? count + spec.last : spec.last;
      for (std::ptrdiff_t at = spec.first; at <= last && at < count; at += spec.step) {
        keys.names.push_back(args[at]);
      }
      return;
    }
    case KeySpec::kStoreAndCounted:
      keys.names.push_back(args[1]);
      [[fallthrough]];
    case KeySpec::kCounted:
      return add_counted(spec, args, keys);
    case KeySpec::kStreams:
      return add_streams(args, keys);
    case KeySpec::kSort:
    case KeySpec::kGeo:
      return add_options(spec, args, keys);
    case KeySpec::kNone:
      return;
  }
}

bool names_database(const Command& command, Args args) {
  return command.name != "copy" ||
         std::ranges::any_of(args.subspan(3), [](auto arg) { return is_word(arg, "db"); });
}

}  // namespace ringmux::protocol::resp
