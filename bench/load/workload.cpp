#include "workload.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

#include "dialect.h"
#include "socket.h"

namespace ringmux::bench {
namespace {

constexpr std::size_t kMostKeys = 10'000;

// How many messages of `values` values each to prepare. Large ones are few, to bound memory.
std::size_t how_many(const Options& options, std::size_t values) {
  constexpr std::size_t kBudget = std::size_t{16} << 20;
  constexpr std::size_t kKeyAndFraming = 32;
  return std::clamp<std::size_t>(kBudget / (values * (options.size + kKeyAndFraming)), 2,
                                 kMostKeys);
}

// Scrambled, because weak hashes would send runs of consecutive numbers to one server.
std::string key_of(const char* prefix, std::size_t number) {
  return fmt::format("{}:{:08x}", prefix, static_cast<std::uint32_t>(number * 0x9e3779b1));
}

// The value begins with its key's number, so that a reply meant for another key is noticed.
Item stored_item(const Options& options, std::size_t number) {
  std::string value = absl::StrCat(number);
  value.resize(options.size, '.');
  return {key_of("key", number), value};
}

Item absent_item(std::size_t number) { return {key_of("nil", number)}; }

// True for exactly `share` of any long run of indexes.
bool falls_in(double share, std::size_t index) {
  const auto position = static_cast<double>(index);
  return std::floor((position + 1) * share) > std::floor(position * share);
}

Workload with_stored_items(const Options& options, std::size_t count) {
  Workload workload;
  for (std::size_t number = 0; number < count; ++number) {
    workload.fill.push_back(dialects().at(options.dialect).set(stored_item(options, number)));
  }
  return workload;
}

// Reads of `width` keys, mixed with single writes. A write stores the value the key already has.
Workload get_shape(const Options& options) {
  const std::size_t keys = std::max(how_many(options, 1), options.width);
  Workload workload = with_stored_items(options, keys);
  std::size_t next = 0;
  for (std::size_t i = 0; i < how_many(options, options.width); ++i) {
    if (falls_in(options.writes, i)) {
      workload.cycle.push_back(workload.fill[i]);
      continue;
    }
    std::vector<Item> items;
    for (; items.size() < options.width; ++next) {
      items.push_back(falls_in(options.misses, next) ? absent_item(next)
                                                     : stored_item(options, next % keys));
    }
    workload.cycle.push_back(dialects().at(options.dialect).get(items));
  }
  std::shuffle(workload.cycle.begin(), workload.cycle.end(), std::mt19937{});
  return workload;
}

// One command of `width` keys per exchange; `arguments` gives the words for one key.
Workload many_key_shape(const Options& options, const char* command, const char* reply,
                        std::vector<std::string> (*arguments)(const Options&, std::size_t)) {
  Workload workload;
  for (std::size_t i = 0; i < how_many(options, options.width); ++i) {
    std::vector<std::string> words{command};
    for (std::size_t k = 0; k < options.width; ++k) {
      std::ranges::move(arguments(options, i * options.width + k), std::back_inserter(words));
    }
    workload.cycle.push_back({resp_array(words), reply});
  }
  return workload;
}

Workload mset_shape(const Options& options) {
  return many_key_shape(options, "MSET", "+OK\r\n", [](const Options& options, std::size_t n) {
    const Item item = stored_item(options, n);
    return std::vector{item.key, *item.value};
  });
}

// Deleting absent keys costs a proxy the same, and keeps the reply constant.
Workload del_shape(const Options& options) {
  return many_key_shape(options, "DEL", ":0\r\n", [](const Options&, std::size_t n) {
    return std::vector{absent_item(n).key};
  });
}

template <Exchange (*kExchange)(const std::string& key, const std::string& value)>
Workload one_key_shape(const Options& options) {
  Workload workload = with_stored_items(options, how_many(options, 1));
  for (std::size_t number = 0; number < workload.fill.size(); ++number) {
    const Item item = stored_item(options, number);
    workload.cycle.push_back(kExchange(item.key, *item.value));
  }
  return workload;
}

Exchange transaction(const std::string& key, const std::string& value) {
  return {resp_array({"MULTI"}) + resp_array({"SET", key, value}) + resp_array({"GET", key}) +
              resp_array({"EXEC"}),
          "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n+OK\r\n" + resp_bulk(value)};
}

Exchange script(const std::string& key, const std::string& value) {
  return {resp_array({"EVAL", "return redis.call('GET', KEYS[1])", "1", key}), resp_bulk(value)};
}

// The list's length is free, since a slow client can be lapped on its key.
Exchange push_and_blocking_pop(const std::string& key, const std::string& value) {
  const std::string queue = "queue:" + key;
  return {resp_array({"RPUSH", queue, value}) + resp_array({"BLPOP", queue, "5"}),
          ":1\r\n" + resp_array({queue, value}), 1, 2};
}

// LRANGE of a whole list of `width` elements.
Workload list_shape(const Options& options) {
  constexpr std::size_t kLists = 2;
  constexpr std::size_t kPerPush = 1000;
  Workload workload;
  for (std::size_t list = 0; list < kLists; ++list) {
    const std::string key = absl::StrCat("list:", list);
    std::vector<std::string> elements;
    while (elements.size() < options.width) {
      std::vector<std::string> push{"RPUSH", key};
      for (std::size_t i = 0; i < kPerPush && elements.size() < options.width; ++i) {
        elements.push_back(*stored_item(options, list + elements.size()).value);
        push.push_back(elements.back());
      }
      workload.fill.push_back({resp_array(push), absl::StrCat(":", elements.size(), "\r\n")});
    }
    workload.cycle.push_back({resp_array({"LRANGE", key, "0", "-1"}), resp_array(elements)});
  }
  return workload;
}

// PUBLISH to `width` subscribers.
Workload publish_shape(const Options& options) {
  const std::string text = *stored_item(options, 0).value;
  return {
      .cycle = {{resp_array({"PUBLISH", "news", text}), absl::StrCat(":", options.width, "\r\n")}},
      .subscribers = options.width,
      .subscription = {resp_array({"SUBSCRIBE", "news"}), ":1\r\n"},
      .message = {"", resp_array({"message", "news", text})},
  };
}

// Cursors are the server's to choose, so one whole scan is recorded, checked, and then replayed.
std::vector<Exchange> record_scan(const Options& options) {
  const std::string pong = "+PONG\r\n";
  const std::size_t stored = how_many(options, 1);
  Socket socket(options);
  std::vector<Exchange> pages;
  std::size_t seen = 0;
  std::string cursor = "0";
  do {
    const std::string request = resp_array({"SCAN", cursor, "COUNT", absl::StrCat(options.width)});
    std::string reply = socket.converse({request + resp_array({"PING"}), pong});
    reply.resize(reply.size() - pong.size());
    // "*2", the cursor's length, the cursor, the number of keys, and so on.
    const std::vector<std::string> lines = absl::StrSplit(reply, "\r\n");
    if (lines.size() < 4) throw std::runtime_error("SCAN failed: " + reply);
    cursor = lines[2];
    seen += std::stoul(lines[3].substr(1));
    pages.push_back({request, reply});
  } while (cursor != "0" && pages.size() < 2 * stored);
  if (seen != stored) throw std::runtime_error(fmt::format("SCAN gave {} of {}", seen, stored));
  return pages;
}

// SCAN with a COUNT of `width`.
Workload scan_shape(const Options& options) {
  Workload workload = with_stored_items(options, how_many(options, 1));
  // Pages shift while Redis rehashes. A second pass over the keys lets it finish.
  const std::vector<Exchange> again = workload.fill;
  workload.fill.insert(workload.fill.end(), again.begin(), again.end());
  workload.learn = record_scan;
  return workload;
}

}  // namespace

const std::map<std::string, Workload (*)(const Options&)>& shapes() {
  static const std::map<std::string, Workload (*)(const Options&)> table{
      {"get", get_shape},
      {"mset", mset_shape},
      {"del", del_shape},
      {"transaction", one_key_shape<transaction>},
      {"script", one_key_shape<script>},
      {"blpop", one_key_shape<push_and_blocking_pop>},
      {"lrange", list_shape},
      {"publish", publish_shape},
      {"scan", scan_shape},
  };
  return table;
}

}  // namespace ringmux::bench
