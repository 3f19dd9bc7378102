#include "dialect.h"

#include <absl/strings/str_cat.h>

#include <cstdint>
#include <stdexcept>

namespace ringmux::bench {
namespace {

using absl::StrAppend;
using absl::StrCat;

const Item& only_item(std::span<const Item> items) {
  if (items.size() != 1) throw std::invalid_argument("this dialect reads one key at a time");
  return items.front();
}

Exchange resp_get(std::span<const Item> items, std::string_view null) {
  const bool many = items.size() > 1;
  std::vector<std::string> words{many ? "MGET" : "GET"};
  std::string reply = many ? StrCat("*", items.size(), "\r\n") : "";
  for (const Item& item : items) {
    words.push_back(item.key);
    reply += item.value ? resp_bulk(*item.value) : std::string(null);
  }
  return {resp_array(words), reply};
}

Exchange resp2_get(std::span<const Item> items) { return resp_get(items, "$-1\r\n"); }
Exchange resp3_get(std::span<const Item> items) { return resp_get(items, "_\r\n"); }
Exchange resp_set(const Item& item) {
  return {resp_array({"SET", item.key, *item.value}), "+OK\r\n"};
}

// The end of a line that announces a value, and the value.
std::string sized(const std::string& value) { return StrCat(value.size(), "\r\n", value, "\r\n"); }

Exchange text_get(std::span<const Item> items) {
  std::string request = "get";
  std::string reply;
  for (const Item& item : items) {
    StrAppend(&request, " ", item.key);
    if (item.value) StrAppend(&reply, "VALUE ", item.key, " 0 ", sized(*item.value));
  }
  return {request + "\r\n", reply + "END\r\n"};
}

Exchange text_set(const Item& item) {
  return {StrCat("set ", item.key, " 0 0 ", sized(*item.value)), "STORED\r\n"};
}

Exchange meta_get(std::span<const Item> items) {
  const Item& item = only_item(items);
  return {StrCat("mg ", item.key, " v\r\n"), item.value ? "VA " + sized(*item.value) : "EN\r\n"};
}

Exchange meta_set(const Item& item) {
  return {StrCat("ms ", item.key, " ", sized(*item.value)), "HD\r\n"};
}

// A packet of memcached's binary protocol, with zeroed extras, opaque and CAS.
struct Packet {
  static constexpr std::uint8_t kRequest = 0x80, kResponse = 0x81;
  static constexpr std::uint8_t kGet = 0, kSet = 1;
  static constexpr std::uint8_t kNotFound = 1;
  static constexpr std::size_t kCasBegin = 16, kCasEnd = 24;

  std::uint8_t magic = 0;
  std::uint8_t opcode = 0;
  std::uint8_t status = 0;
  std::size_t extras = 0;
  std::string key;
  std::string value;

  [[nodiscard]] std::string bytes() const {
    std::string out;
    const auto put = [&out](std::uint64_t number, int width) {
      while (width-- > 0) out += static_cast<char>(number >> (8 * width));
    };
    put(magic, 1);
    put(opcode, 1);
    put(key.size(), 2);
    put(extras, 1);
    put(0, 1);
    put(status, 2);
    put(extras + key.size() + value.size(), 4);
    out.resize(kCasEnd + extras);
    return out + key + value;
  }
};

Exchange binary_exchange(Packet request, Packet reply) {
  request.magic = Packet::kRequest;
  reply.magic = Packet::kResponse;
  reply.opcode = request.opcode;
  return {request.bytes(), reply.bytes(), Packet::kCasBegin, Packet::kCasEnd};
}

Exchange binary_get(std::span<const Item> items) {
  const Item& item = only_item(items);
  return binary_exchange({.opcode = Packet::kGet, .key = item.key},
                         item.value ? Packet{.extras = 4, .value = *item.value}
                                    : Packet{.status = Packet::kNotFound, .value = "Not found"});
}

Exchange binary_set(const Item& item) {
  return binary_exchange(
      {.opcode = Packet::kSet, .extras = 8, .key = item.key, .value = *item.value}, {});
}

}  // namespace

const std::map<std::string, Dialect>& dialects() {
  static const std::map<std::string, Dialect> table{
      {"resp2", {resp2_get, resp_set}},
      {"resp3",
       {resp3_get, resp_set, {resp_array({"HELLO", "3"}) + resp_array({"PING"}), "+PONG\r\n"}}},
      {"text", {text_get, text_set}},
      {"meta", {meta_get, meta_set}},
      {"binary", {binary_get, binary_set}},
  };
  return table;
}

std::string resp_bulk(std::string_view text) { return "$" + sized(std::string(text)); }

std::string resp_array(const std::vector<std::string>& words) {
  std::string out = StrCat("*", words.size(), "\r\n");
  for (const std::string& word : words) out += resp_bulk(word);
  return out;
}

}  // namespace ringmux::bench
