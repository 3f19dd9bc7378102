// The checks here follow memcached's own. They must be at least as strict wherever the server
// would refuse a line without skipping its data, for it would then run the data as commands.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "ringmux/protocol/memcache/request.h"

namespace ringmux::protocol::memcache {
namespace {

constexpr std::size_t kLongestCommandLine = 2048;
constexpr std::size_t kMostMetaWords = 19;
// Each key of a get costs far more memory than its bytes do.
constexpr std::size_t kMostWords = 1 << 20;
constexpr std::string_view kBadFormat = "CLIENT_ERROR bad command line format";
constexpr std::string_view kBadExptime = "CLIENT_ERROR invalid exptime argument";

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  for (std::size_t at = 0; at < line.size() && words.size() <= kMostWords;) {
    const std::size_t end = std::min(line.find(' ', at), line.size());
    if (end > at) words.emplace_back(line.data() + at, end - at);
    at = end + 1;
  }
}

// A number as C's strtol reads it, which is how memcached does.
template <typename Wide>
std::optional<Wide> to_c_number(std::string_view word) {
  const auto is_space = [](char c) { return absl::ascii_isspace(c); };
  const auto* begin = std::ranges::find_if_not(word, is_space);
  word = {begin, std::find_if(begin, word.end(), is_space)};
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  if (word.starts_with('-') && to_number(word) == 0) return 0;
  return to_number<Wide>(word);
}

class LineParser {
 public:
  LineParser(std::string_view line, Request& request)
      : request_(request), words_(request.words), line_(line) {}

  // Returns the size of the data that follows the line, if any does.
  std::optional<std::size_t> parse() {
    if (!words_.empty() && words_[0] == "bget") words_[0] = "get";
    const Command* command = words_.empty() ? nullptr : find_command(words_[0]);
    if (command == nullptr || words_.size() < command->fewest_words ||
        words_.size() > command->most_words) {
      fail("ERROR", Fault::kUnknown);
      return std::nullopt;
    }
    request_.command = command;
    parse_arguments(command->action);
    if (request_.fault != Fault::kNone) return data_size_;
    // The server would take the line to end at the NUL.
    if (line_.find('\0') != std::string_view::npos) fail(kBadFormat);
    request_.head = rewritten_ ? rewrite() : line_;
    return data_size_;
  }

 private:
  void parse_arguments(Action action) {
    switch (action) {
      case Action::kGet:
      case Action::kGetAndTouch:
        return parse_get(action == Action::kGetAndTouch);
      case Action::kStore:
      case Action::kCas:
        return parse_store(action == Action::kCas);
      case Action::kDelete:
        return parse_delete();
      case Action::kArithmetic:
        if (start_write(Expect::kNumber) && !number<std::uint64_t>(2)) {
          fail("CLIENT_ERROR invalid numeric delta argument");
        }
        return keep_words(3);
      case Action::kTouch:
        if (start_write(Expect::kTouched) && !number<std::int32_t>(2)) fail(kBadExptime);
        return keep_words(3);
      case Action::kMetaGet:
      case Action::kMetaSet:
      case Action::kMetaChange:
      case Action::kMetaDebug:
        return parse_meta(action);
      case Action::kFlush:
        request_.writes = true;
        request_.quiet = words_.back() == "noreply";
        if (words_.size() == (request_.quiet ? 2 : 1)) return;
        if (!number<std::int32_t>(1)) return fail(kBadExptime);
        request_.key_storage = words_[1];
        request_.keys.push_back(request_.key_storage);
        return;
      case Action::kStats:
        if (words_.size() > 1) request_.keys.push_back(words_[1]);
        return;
      case Action::kVerbosity:
        request_.quiet = words_.back() == "noreply";
        if (!number<std::uint32_t>(1)) fail(kBadFormat);
        return;
      default:
        return;
    }
  }

  void parse_get(bool touch) {
    if (words_.size() > kMostWords) return fail("CLIENT_ERROR too many keys");
    if (touch && !number<std::int32_t>(1)) return fail(kBadExptime);
    request_.keys.assign(words_.begin() + (touch ? 2 : 1), words_.end());
    for (const std::string_view key : request_.keys) {
      if (key.size() > kLongestKey) return fail(kBadFormat);
    }
    request_.expect = Expect::kValue;
    request_.writes = touch;
    words_.resize(touch ? 2 : 1);
    rewritten_ = true;
  }

  void parse_store(bool cas) {
    if (!start_write(Expect::kStored)) return;
    if (!number<std::uint32_t>(2) || !number<std::int32_t>(3) ||
        (cas && !number<std::uint64_t>(5)) || !take_data_size(4)) {
      return fail(kBadFormat);
    }
    keep_words(cas ? 6 : 5);
  }

  void parse_delete() {
    const bool quiet = words_.size() > 2 && words_.back() == "noreply";
    const std::size_t extra = words_.size() - (quiet ? 3 : 2);
    start_write(Expect::kDeleted);
    request_.quiet = quiet;
    if (extra > 1 || (extra == 1 && words_[2] != "0")) {
      fail("CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]");
    }
    keep_words(2);
    // Newer servers stay silent whenever this is the last word, even if it is the key.
    if (words_[1] == "noreply") words_.emplace_back("0");
  }

  // The server judges the flags. When it refuses one that starts with a letter, it skips the data.
  void parse_meta(Action action) {
    const bool set = action == Action::kMetaSet;
    if (words_.size() < (set ? 3 : 2) || words_[1].size() > kLongestKey) return fail(kBadFormat);
    if (words_.size() > kMostMetaWords && action != Action::kMetaDebug) {
      return fail(action == Action::kMetaGet ? "CLIENT_ERROR options flags are too long"
                                             : "CLIENT_ERROR options flags too long");
    }
    if (set && !take_data_size(2)) return fail(kBadFormat);
    request_.expect = action == Action::kMetaChange ? Expect::kFenced : Expect::kMeta;
    request_.writes = set || action == Action::kMetaChange;
    request_.keys.push_back(words_[1]);

    const std::ptrdiff_t first_flag = set ? 3 : 2;
    const auto flags = words_.begin() + first_flag;
    for (auto flag = flags; flag != words_.end(); ++flag) {
      const char letter = flag->front();
      const bool debug = action == Action::kMetaDebug;
      if (set && !absl::ascii_isalpha(letter)) return fail("CLIENT_ERROR invalid flag");
      if (letter == 'b' && (!debug || (flag == flags && *flag == "b"))) decode_key();
      if (!debug && (letter == 'T' || letter == 'N')) request_.writes = true;
    }
    if (action == Action::kMetaChange) {
      // Which replies q hides from md and ma varies, so the server keeps that job.
      request_.body = "mn\r\n";
    } else if (action != Action::kMetaDebug) {
      request_.quiet = take_flag('q', first_flag);
    }
    // A hit may repeat its key without encoding it, and this one would read as several replies.
    if (request_.keys[0].data() != words_[1].data() &&
        request_.keys[0].find('\n') != std::string_view::npos) {
      if (action == Action::kMetaDebug) return fail(kBadFormat);
      request_.key_withheld = action == Action::kMetaGet && take_flag('k', first_flag);
    }
  }

  // A flag that is given twice stays, for the server to refuse.
  bool take_flag(char letter, std::ptrdiff_t first_flag) {
    const auto matches = [letter](std::string_view flag) { return flag[0] == letter; };
    const auto flags = words_.begin() + first_flag;
    if (std::count_if(flags, words_.end(), matches) != 1) return false;
    words_.erase(std::find_if(flags, words_.end(), matches));
    return rewritten_ = true;
  }

  // memcached skips bytes outside the alphabet, and stops after the first padded group.
  void decode_key() {
    std::string encoded(words_[1]);
    std::erase_if(encoded, [](char c) {
      return !absl::ascii_isalnum(c) && c != '+' && c != '/' && c != '=';
    });
    const std::size_t padding = encoded.find('=');
    if (padding != std::string::npos) encoded = encoded.substr(0, padding / 4 * 4 + 4);
    const auto unused = static_cast<std::size_t>(std::ranges::count(encoded, '='));
    std::ranges::replace(encoded, '=', 'A');
    std::string& key = request_.key_storage;
    if (unused > 2 || !absl::Base64Unescape(encoded, &key) || key.size() <= unused) return;
    key.erase(key.size() - unused);
    request_.keys[0] = key;
  }

  bool start_write(Expect expect) {
    request_.expect = expect;
    request_.writes = true;
    request_.quiet = words_.back() == "noreply";
    rewritten_ = rewritten_ || request_.quiet;
    request_.keys.push_back(words_[1]);
    if (words_[1].size() > kLongestKey) fail(kBadFormat);
    return request_.fault == Fault::kNone;
  }

  bool take_data_size(std::size_t at) {
    const auto size = to_c_number<std::int64_t>(words_[at]);
    if (!size || *size < 0 || *size > INT_MAX - 2) return false;
    data_size_ = *size;
    return number<std::int32_t>(at);
  }

  // Checks a number. Versions of memcached differ over odd spellings, so those are spelled anew.
  template <typename Number>
  bool number(std::size_t at) {
    constexpr std::size_t kMostDigits = 20;
    if (words_[at].size() <= kMostDigits && to_number<Number>(words_[at])) return true;
    using Wide = std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>;
    const auto wide = to_c_number<Wide>(words_[at]);
    if (!wide) return false;
    respelled_.reserve(6);
    words_[at] = respelled_.emplace_back(std::to_string(static_cast<Number>(*wide)));
    rewritten_ = true;
    return true;
  }

  void keep_words(std::size_t count) {
    rewritten_ = rewritten_ || words_.size() > count;
    words_.resize(count);
  }

  std::string_view rewrite() {
    if (words_.size() == 1) return words_[0];
    std::string& line = request_.head_storage = words_[0];
    for (std::size_t i = 1; i < words_.size(); ++i) line.append(1, ' ').append(words_[i]);
    if (request_.expect != Expect::kValue) line += kCrlf;
    return line;
  }

  void fail(std::string_view error, Fault fault = Fault::kMalformed) {
    request_.fault = fault;
    request_.error = error;
  }

  Request& request_;
  std::vector<std::string_view>& words_;
  std::string_view line_;
  bool rewritten_ = !line_.ends_with(kCrlf) || line_[0] == ' ';
  std::vector<std::string> respelled_;
  std::optional<std::size_t> data_size_;
};

bool is_get_line(std::string_view line) {
  line.remove_prefix(std::min(line.substr(0, 100).find_first_not_of(' '), line.size()));
  return line.starts_with("get ") || line.starts_with("gets ") || line.starts_with("gat ") ||
         line.starts_with("gats ");
}

}  // namespace

Framing TextFramer::frame(std::string_view data, const Limits& limits, Request& request) {
  if (data.size() < needed_) return Framing::kIncomplete;
  needed_ = 0;
  request.reset();
  const std::size_t end = std::min(data.find('\n', std::exchange(scanned_, 0)), data.size());
  if (end >= kLongestCommandLine && (end >= limits.longest_line || !is_get_line(data))) {
    request.fault = Fault::kMalformed;
    request.error = "CLIENT_ERROR line too long";
    return Framing::kInvalid;
  }
  if (end == data.size()) {
    scanned_ = end;
    return Framing::kIncomplete;
  }

  request.size = end + 1;
  split_words(data.substr(0, end > 1 && data[end - 1] == '\r' ? end - 1 : end), request.words);
  const auto data_size = LineParser(data.substr(0, request.size), request).parse();
  // A browser that was tricked into posting to this port.
  if (request.command == nullptr && !request.words.empty() &&
      request.words.back().starts_with("HTTP/")) {
    request.fault = Fault::kNone;
    return Framing::kInvalid;
  }
  if (!data_size) return Framing::kComplete;

  if (request.fault == Fault::kNone && *data_size > limits.longest_value) {
    request.fault = Fault::kTooLarge;
    request.error = "SERVER_ERROR object too large for cache";
  }
  if (request.fault != Fault::kNone) {
    request.discard = *data_size + 2;
    return Framing::kComplete;
  }
  if (data.size() < request.size + *data_size + 2) {
    needed_ = request.size + *data_size + 2;
    return Framing::kIncomplete;
  }
  request.body = data.substr(request.size, *data_size + 2);
  request.value = request.body.substr(0, *data_size);
  request.size += request.body.size();
  if (!request.body.ends_with(kCrlf)) {
    request.fault = Fault::kMalformed;
    request.error = "CLIENT_ERROR bad data chunk";
  }
  return Framing::kComplete;
}

MetaKey meta_key(std::string_view key) {
  if (key.find_first_of(std::string_view(" \n\0", 3)) == std::string_view::npos) {
    return {std::string(key)};
  }
  std::string encoded = absl::Base64Escape(std::string(key));
  return encoded.size() > kLongestKey ? MetaKey{} : MetaKey{std::move(encoded), " b"};
}

}  // namespace ringmux::protocol::memcache
