#include "ringmux/routing/sweep.h"

#include <absl/strings/escaping.h>

#include "ringmux/protocol/memcache/reply.h"

namespace ringmux::routing {

Sweep::Sweep(net::Loop& loop, const Settings& settings, std::string home, FindProbe find_probe,
             std::function<void(bool)> done)
    : ring_(settings.ring),
      servers_(settings.config.servers),
      home_(std::move(home)),
      find_probe_(std::move(find_probe)),
      next_(loop, [this] { next_server(); }) {
  erasure_ = std::make_shared<Erasure>(loop, lifetime_.guard(std::move(done)));
  next_server();
}

void Sweep::next_server() {
  listing_.reset();
  if (++current_ == servers_.size()) return erasure_.reset();
  backend::Probe* probe = find_probe_(servers_[current_].name);
  if (probe == nullptr || servers_[current_].name == home_) return next_.start({});
  erasure_->expect();
  listing_ = probe->contact().open_link();
  listing_->set_tap(this);
  // Unlike a walk of the LRU lists, a walk of the hash table misses no item that is being used.
  listing_->send({.receiver = this, .head = "lru_crawler metadump hash\r\n"});
}

bool Sweep::on_frame(backend::Link&, std::string_view line) {
  // Newer servers open the list with OK.
  if (!line.starts_with("key=")) return line == "OK\r\n";
  const std::string_view encoded = line.substr(4, line.find(' ') - 4);
  std::string key;
  for (std::size_t at = 0; at < encoded.size(); ++at) {
    const bool escaped = encoded[at] == '%' && at + 2 < encoded.size();
    key += escaped ? absl::HexStringToBytes({&encoded[at + 1], 2})[0] : encoded[at];
    if (escaped) at += 2;
  }
  // Newer servers list a key that was set in base64 in that form, and do not say so.
  if (std::string decoded; absl::Base64Unescape(key, &decoded)) consider(std::move(decoded));
  consider(std::move(key));
  if (found_.size() >= 1000) erase_found();
  return true;
}

void Sweep::consider(std::string key) {
  if (key.empty()) return;
  const auto& here = servers_[current_].address;
  bool belongs_before = false;
  walk_ring(*ring_, servers_.size(), key, [&](std::uint32_t shard) {
    if (servers_[shard].address == here) return false;
    belongs_before = servers_[shard].name == home_;
    return !belongs_before;
  });
  if (belongs_before) found_.emplace(0, std::move(key));
}

void Sweep::erase_found() {
  if (backend::Probe* probe = find_probe_(servers_[current_].name)) {
    erase_keys(probe->contact(), found_, erasure_);
  }
  found_.clear();
}

void Sweep::on_reply(std::uint32_t, std::string_view reply) {
  if (reply == protocol::memcache::kEnd) erasure_->confirm();
  erase_found();
  next_.start({});
}

void Sweep::on_failure(std::uint32_t token, const backend::Failure&) { on_reply(token, {}); }

}  // namespace ringmux::routing
