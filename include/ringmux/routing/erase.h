// Deletes keys from a server, from the control thread.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "ringmux/backend/contact.h"
#include "ringmux/routing/journal.h"

namespace ringmux::routing {

// Reports, when the last request that holds it lets go, whether all of them succeeded.
class Erasure {
 public:
  Erasure(net::Loop& loop, std::function<void(bool)> done) : loop_(loop), done_(std::move(done)) {}
  Erasure(const Erasure&) = delete;
  Erasure& operator=(const Erasure&) = delete;
  ~Erasure() {
    loop_.defer([done = std::move(done_), erased = unconfirmed_ == 0] { done(erased); });
  }

  void expect() { ++unconfirmed_; }
  void confirm() { --unconfirmed_; }

 private:
  net::Loop& loop_;
  std::function<void(bool)> done_;
  std::size_t unconfirmed_ = 0;
};

void erase_keys(backend::Contact& server, const std::set<Journal::Key>& keys,
                const std::shared_ptr<Erasure>& erasure);
// memcached only.
void erase_everything(backend::Contact& server, const std::shared_ptr<Erasure>& erasure);

}  // namespace ringmux::routing
