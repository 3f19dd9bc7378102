#include "ringmux/routing/erase.h"

#include <fmt/core.h>

#include "ringmux/protocol/memcache/request.h"
#include "ringmux/protocol/resp/encode.h"
#include "ringmux/protocol/resp/reply.h"

namespace ringmux::routing {
namespace {

namespace resp = protocol::resp;

constexpr std::size_t kKeysPerRequest = 500;

template <typename Succeeded>
void ask_to_erase(backend::Contact& server, const backend::Call& call,
                  const std::shared_ptr<Erasure>& erasure, Succeeded succeeded) {
  erasure->expect();
  server.ask(call, [erasure, succeeded](std::string_view reply, const backend::Failure* failure) {
    if (failure == nullptr && succeeded(reply)) erasure->confirm();
  });
}

void erase_redis_keys(backend::Contact& server, const std::set<Journal::Key>& keys,
                      const std::shared_ptr<Erasure>& erasure) {
  for (auto key = keys.begin(); key != keys.end();) {
    const std::uint32_t database = key->first;
    std::vector<std::string_view> args{"DEL"};
    for (; key != keys.end() && key->first == database && args.size() <= kKeysPerRequest; ++key) {
      args.emplace_back(key->second);
    }
    const std::string request = resp::encode({"SELECT", std::to_string(database)}) +
                                resp::encode(args) + resp::encode({"SELECT", "0"});
    ask_to_erase(
        server, {.tag = 3, .head = request}, erasure, [database](std::string_view replies) {
          const bool selected = !resp::is_error(resp::take_value(replies)) || database == 0;
          return selected && replies.starts_with(':');
        });
  }
}

void erase_memcached_keys(backend::Contact& server, const std::set<Journal::Key>& keys,
                          const std::shared_ptr<Erasure>& erasure) {
  for (auto key = keys.begin(); key != keys.end();) {
    std::string request;
    for (std::size_t count = 0; key != keys.end() && count < kKeysPerRequest; ++key, ++count) {
      const auto [token, flag] = protocol::memcache::meta_key(key->second);
      if (token.empty()) return erase_everything(server, erasure);
      if (flag.empty()) {
        request += fmt::format("delete {} 0 noreply\r\n", token);
      } else {
        const std::string line = fmt::format("md {}{}\r\n", token, flag);
        ask_to_erase(server, {.expect = protocol::Expect::kMeta, .head = line}, erasure,
                     [](std::string_view reply) { return !reply.starts_with("SERVER_ERROR"); });
      }
    }
    ask_to_erase(server,
                 {.expect = protocol::Expect::kStatus, .head = request, .body = "version\r\n"},
                 erasure, [](std::string_view reply) { return reply.starts_with("VERSION"); });
  }
}

}  // namespace

void erase_keys(backend::Contact& server, const std::set<Journal::Key>& keys,
                const std::shared_ptr<Erasure>& erasure) {
  const bool redis = server.endpoint().access.protocol == config::Protocol::kRedis;
  (redis ? erase_redis_keys : erase_memcached_keys)(server, keys, erasure);
}

void erase_everything(backend::Contact& server, const std::shared_ptr<Erasure>& erasure) {
  ask_to_erase(server, {.expect = protocol::Expect::kStatus, .head = "flush_all\r\n"}, erasure,
               [](std::string_view reply) { return reply == "OK\r\n"; });
}

}  // namespace ringmux::routing
