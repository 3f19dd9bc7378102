// A memcached request of any dialect, checked and made safe for a shared link.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ringmux/protocol/expect.h"
#include "ringmux/protocol/memcache/command.h"
#include "ringmux/protocol/text.h"

namespace ringmux::protocol::memcache {

// Why the proxy answers a request itself, where the dialects word it differently.
enum class Fault : std::uint8_t { kNone, kUnknown, kMalformed, kTooLarge };

// Its views last until the input or this object is next used.
struct Request {
  const Command* command = nullptr;
  std::size_t size = 0;     // Of the input that it used.
  std::size_t discard = 0;  // Bytes after that, which belong to a value that was turned down.
  Fault fault = Fault::kNone;
  std::string_view error;  // The text dialect's line for the fault.

  std::vector<std::string_view> words;
  // Decoded. For stats and flush_all, their argument.
  std::vector<std::string_view> keys;
  std::string_view value;
  bool writes = false;
  bool quiet = false;         // noreply, the q flag, or a quiet opcode. It is not passed on.
  bool key_withheld = false;  // mg's k flag is not passed on, and the proxy adds the key itself.

  // What a server gets. For a get, `head` is the words before the keys.
  std::string_view head;
  std::string_view body;
  Expect expect = Expect::kStatus;

  std::uint8_t opcode = 0;
  std::uint8_t loud_opcode = 0;
  std::uint32_t opaque = 0;

  std::string head_storage;
  std::string key_storage;

  void reset() {
    command = nullptr;
    discard = 0;
    fault = Fault::kNone;
    words.clear();
    keys.clear();
    value = body = {};
    writes = quiet = key_withheld = false;
  }
};

struct Limits {
  std::size_t longest_value = 1 << 30;
  std::size_t longest_line = 64 << 20;  // Of a get. Other lines end within 2 KB.
};

// kInvalid means that the connection must close, after the fault's reply if there is one.
class TextFramer {
 public:
  Framing frame(std::string_view data, const Limits& limits, Request& request);

 private:
  std::uint32_t scanned_ = 0;
  std::uint32_t needed_ = 0;
};

// Names `key` in a meta command, as "key" or "base64 b". Empty if text cannot name it.
struct MetaKey {
  std::string token;
  std::string_view flag;
};
MetaKey meta_key(std::string_view key);

}  // namespace ringmux::protocol::memcache
