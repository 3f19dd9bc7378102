// Runs each framer over a stream that arrives in pieces, and notes what it makes of it. The unit
// tests and the fuzz targets share these, and the properties that they check along the way.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ringmux/protocol/matcher.h"
#include "ringmux/protocol/memcache/binary.h"
#include "ringmux/protocol/proxy_header.h"
#include "ringmux/protocol/resp/request.h"

namespace ringmux::protocol {

using Transcript = std::vector<std::string>;
using Cuts = std::vector<std::size_t>;  // Ascending offsets, at which a read ends.

inline const std::string kClosed = "<closed>";
inline constexpr memcache::Limits kSmallLimits{.longest_value = 100, .longest_line = 3000};

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

inline Cuts every(std::size_t step, std::string_view input) {
  Cuts cuts;
  for (std::size_t at = step; at < input.size(); at += step) cuts.push_back(at);
  return cuts;
}

// Returns how many bytes it used: none if it needs more, and nothing if it closes the connection.
using Step = std::function<std::optional<std::size_t>(std::string_view, Transcript&)>;

inline Transcript feed(std::string_view input, Cuts cuts, const Step& step) {
  Transcript transcript;
  std::size_t start = 0;
  cuts.push_back(input.size());
  for (const std::size_t end : cuts) {
    // A new copy of the exact size, so that a sanitizer sees a stale view or a read past the end.
    const std::vector<char> copy(input.data() + start, input.data() + end);
    for (std::string_view rest(copy.data(), copy.size()); !rest.empty();) {
      const auto used = step(rest, transcript);
      if (!used) {
        transcript.push_back(kClosed);
        return transcript;
      }
      if (*used == 0) break;
      require(*used <= rest.size(), "a frame lies within its input");
      rest.remove_prefix(*used);
      start += *used;
    }
  }
  return transcript;
}

// Each request's arguments, joined by bars.
inline Transcript resp_requests(std::string_view input, const Cuts& cuts) {
  resp::RequestFramer framer;
  resp::Request request;
  return feed(input, cuts, [&](auto data, Transcript& out) -> std::optional<std::size_t> {
    const Framing framing = framer.frame(data, {.longest_value = 1 << 20}, request);
    if (framing == Framing::kIncomplete) return 0;
    if (framing == Framing::kInvalid) {
      out.push_back(request.error);
      return std::nullopt;
    }
    resp::Request again;
    require(resp::RequestFramer().frame(request.bytes, {}, again) == Framing::kComplete &&
                again.bytes == request.bytes && again.size == request.bytes.size() &&
                again.args == request.args,
            "what is forwarded is that one request, in its plain form");
    out.push_back(fmt::format("{}", fmt::join(request.args, "|")));
    return request.size;
  });
}

inline Transcript resp_replies(std::string_view input, const Cuts& cuts) {
  resp::ReplyFramer framer;
  return feed(input, cuts, [&](auto data, Transcript& out) -> std::optional<std::size_t> {
    std::size_t size = 0;
    const Framing framing = framer.frame(data, 1, size);
    if (framing == Framing::kIncomplete) return 0;
    if (framing == Framing::kInvalid) return std::nullopt;
    const std::string_view reply = out.emplace_back(data.substr(0, size));
    require(fmt::format("{}", fmt::join(resp::elements(reply), "")) == resp::body(reply),
            "an aggregate's elements make up its body");
    require(resp::text(reply).size() < size, "a reply's text lies within it");
    return size;
  });
}

inline std::string forwarded(const memcache::Request& request) {
  if (request.expect != Expect::kValue) return std::string(request.head).append(request.body);
  return fmt::format("{} {}\r\n", request.head, fmt::join(request.keys, " "));
}

inline void check_forwarded(const memcache::Request& request, bool binary) {
  const std::string bytes = forwarded(request);
  if (request.keys.empty()) return require(request.expect == Expect::kValue, "it has a key");
  memcache::Request again;
  const Framing framing = binary ? memcache::frame_binary(bytes, {}, 0, again)
                                 : memcache::TextFramer().frame(bytes, {}, again);
  const std::size_t fence = request.expect == Expect::kFenced ? request.body.size() : 0;
  require(framing == Framing::kComplete && again.fault == memcache::Fault::kNone &&
              again.size + fence == bytes.size() && again.command == request.command &&
              again.keys == request.keys && again.value == request.value,
          "what is forwarded is that one request");
  require(!again.quiet, "what is forwarded gets a reply");
  require(binary || request.head.find('\0') == std::string_view::npos, "no line holds a NUL");
  require(binary || request.head.size() <= 2049, "no line is long enough to close the link");
}

// What a server would get of each request, its error, or the name of one that is not forwarded.
inline Transcript memcache_requests(std::string_view input, const Cuts& cuts) {
  const bool binary = input.starts_with(static_cast<char>(memcache::kRequestMagic));
  memcache::TextFramer framer;
  memcache::Request request;
  std::size_t discard = 0;
  return feed(input, cuts, [&](auto data, Transcript& out) -> std::optional<std::size_t> {
    if (const std::size_t skipped = std::min(discard, data.size())) {
      discard -= skipped;
      return skipped;
    }
    const Framing framing = binary ? memcache::frame_binary(data, kSmallLimits, 0, request)
                                   : framer.frame(data, kSmallLimits, request);
    if (framing == Framing::kIncomplete) return 0;
    if (request.fault != memcache::Fault::kNone) {
      out.emplace_back(binary ? memcache::binary_fault(request).substr(sizeof(memcache::Header))
                              : request.error);
    } else if (framing == Framing::kComplete && request.command->has_key()) {
      check_forwarded(request, binary);
      out.push_back((request.quiet ? "quiet " : "") + forwarded(request));
    } else if (framing == Framing::kComplete) {
      out.emplace_back(request.command->name);
    }
    if (framing == Framing::kInvalid) return std::nullopt;
    discard = request.discard;
    return request.size;
  });
}

// The replies to the `sent` requests that `matcher` expects.
inline Transcript matched(Matcher matcher, std::size_t sent, std::string_view input,
                          const Cuts& cuts) {
  return feed(input, cuts, [&](auto data, Transcript& out) -> std::optional<std::size_t> {
    std::vector<std::string_view> replies;
    std::size_t used = 0;
    const bool trusted = matcher.match(data, sent - out.size(), replies, used);
    out.insert(out.end(), replies.begin(), replies.end());
    require(out.size() <= sent, "no request gets two replies");
    return trusted ? std::optional(used) : std::nullopt;
  });
}

// The header's source and size. What follows it is skipped.
inline Transcript proxy_header(std::string_view input, const Cuts& cuts) {
  return feed(input, cuts, [](auto data, Transcript& out) -> std::optional<std::size_t> {
    if (!out.empty()) return data.size();
    const ProxyHeader header = parse_proxy_header(data);
    if (header.framing == Framing::kIncomplete) return 0;
    if (header.framing == Framing::kInvalid) return std::nullopt;
    require(header.source.find_first_not_of("0123456789abcdef.:[]") == std::string::npos,
            "the source is only an address");
    out = {header.source, std::to_string(header.size)};
    return header.size;
  });
}

}  // namespace ringmux::protocol
