// After a journal overflowed, lists the keys of each memcached stand-in in turn, and deletes the
// copies that it took in for the shard that has rejoined.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ringmux/routing/erase.h"
#include "ringmux/routing/topology.h"

namespace ringmux::routing {

class Sweep final : backend::Link::Tap, backend::Receiver {
 public:
  using FindProbe = std::function<backend::Probe*(const std::string& name)>;

  Sweep(net::Loop& loop, const Settings& settings, std::string home, FindProbe find_probe,
        std::function<void(bool swept)> done);

 private:
  void next_server();
  void consider(std::string key);
  void erase_found();
  bool on_frame(backend::Link&, std::string_view line) override;
  void on_lost(backend::Link&) override {}
  void on_reply(std::uint32_t, std::string_view reply) override;
  void on_failure(std::uint32_t, const backend::Failure&) override;

  std::shared_ptr<const ring::Ring> ring_;
  std::vector<config::Server> servers_;
  std::string home_;
  FindProbe find_probe_;
  std::size_t current_ = SIZE_MAX;
  std::set<Journal::Key> found_;
  net::Timer next_;
  std::unique_ptr<backend::Link> listing_;
  std::shared_ptr<Erasure> erasure_;
  net::Lifetime lifetime_;
};

}  // namespace ringmux::routing
