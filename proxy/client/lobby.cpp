#include "ringmux/client/lobby.h"

#include <sys/socket.h>

#include <algorithm>

#include "ringmux/log/log.h"

namespace ringmux::client {
namespace {

constexpr std::chrono::milliseconds kWindDownEvery(10);
// Until then, a busy client is left to come to rest by itself.
constexpr net::Micros kHurryAfter = 1'000'000;

}  // namespace

std::string_view too_many_clients(config::Protocol protocol) {
  return protocol == config::Protocol::kRedis ? "-ERR max number of clients reached\r\n"
                                              : "ERROR Too many open connections\r\n";
}

Lobby::Lobby(net::Loop& loop, unsigned index, const std::vector<Lobby*>& all)
    : loop_(loop), index_(index), all_(all), wind_down_(loop, [this] { wind_down(); }) {}

void Lobby::accept(const std::string& door, net::Socket socket) {
  Arrival arrival{.descriptor = net::client_descriptors().take()};
  if (!arrival.descriptor) return refuse(door, socket);
  Lobby* least = *std::ranges::min_element(all_, {}, [](Lobby* one) { return one->load_.used(); });
  arrival.worker = least->load_.take();
  if (least == this) {
    loop_.update_time();
    return greet(door, std::move(arrival), std::move(socket));
  }
  auto parcel =
      std::make_shared<std::pair<Arrival, net::Socket>>(std::move(arrival), std::move(socket));
  least->loop_.post([least, door, parcel] {
    least->greet(door, std::move(parcel->first), std::move(parcel->second));
  });
}

void Lobby::refuse(const std::string& address, const net::Socket& socket) {
  log::warning("{}: refusing a client: the limit on open files is reached", address);
  const Door rosters = door(address);
  if (rosters.empty()) return;
  routing::Pool& pool = rosters[0]->pool();
  pool.counters().count(metrics::Reason::kConnectionLimit);
  const std::string_view words = too_many_clients(pool.config().protocol);
  if (!pool.config().tls) ::send(socket.get(), words.data(), words.size(), MSG_NOSIGNAL);
}

void Lobby::greet(const std::string& door, Arrival arrival, net::Socket socket) {
  auto owned = std::make_unique<Greeter>(*this, door, std::move(arrival));
  Greeter* greeter = owned.get();
  greeters_.emplace(greeter, std::move(owned));
  greeter->start(std::move(socket));
}

void Lobby::dismiss(Greeter& greeter) {
  loop_.dispose(std::move(greeters_.extract(&greeter).mapped()));
}

Lobby::Door Lobby::door(const std::string& address) const {
  const auto found = doors_.find(address);
  return found == doors_.end() ? Door() : Door(found->second);
}

// A pool that is ending keeps its door, for clients already accepted, unless another has taken it.
void Lobby::index_doors() {
  doors_.clear();
  for (const bool ending : {false, true}) {
    const auto taken = doors_;
    for (const auto& [state, entry] : pools_) {
      const std::string address = entry.roster->pool().config().listen.text();
      if ((entry.retired_at != 0) != ending || taken.contains(address)) continue;
      doors_[address].push_back(entry.roster.get());
    }
  }
}

void Lobby::apply(std::shared_ptr<const routing::Topology> topology) {
  if (topology->state->retired && !pools_.contains(topology->state.get())) return;
  std::unique_ptr<Roster>& roster = pools_[topology->state.get()].roster;
  const bool reconfigured = !roster || roster->pool().topology().settings != topology->settings;
  if (roster) {
    roster->apply(std::move(topology));
  } else {
    roster = std::make_unique<Roster>(*this, std::move(topology));
  }
  if (reconfigured) index_doors();
}

void Lobby::fence(const routing::PoolState* pool, const std::shared_ptr<void>& token) {
  if (const auto found = pools_.find(pool); found != pools_.end()) {
    found->second.roster->pool().fence(token);
  }
}

void Lobby::retire(const routing::PoolState* pool, std::chrono::milliseconds grace,
                   std::shared_ptr<void> token) {
  const auto found = pools_.find(pool);
  if (found == pools_.end()) return;
  found->second.retired_at = loop_.now();
  found->second.deadline = loop_.now() + net::micros(grace);
  found->second.token = std::move(token);
  index_doors();
  wind_down_.start_unless_running(kWindDownEvery);
}

void Lobby::wind_down() {
  const std::size_t ended = std::erase_if(pools_, [this](const auto& item) {
    const Entry& entry = item.second;
    if (entry.retired_at == 0) return false;
    const bool hurry = loop_.now() - entry.retired_at >= kHurryAfter;
    if (entry.roster->clients().empty() && (hurry || greeters_.empty())) return true;
    loop_.now() >= entry.deadline ? entry.roster->drop_all() : entry.roster->wind_down(hurry);
    wind_down_.start(kWindDownEvery);
    return false;
  });
  if (ended > 0) index_doors();
}

void Lobby::survey(const routing::PoolState* pool,
                   const std::function<std::string(const Roster&)>& describe,
                   std::function<void(const std::string&)> done) {
  struct Survey {
    std::size_t unanswered;
    std::function<void(const std::string&)> done;
    std::string text;
  };
  const auto survey = std::make_shared<Survey>(Survey{all_.size(), std::move(done)});
  for (Lobby* other : all_) {
    other->loop_.post([this, other, pool, describe, survey] {
      const auto found = other->pools_.find(pool);
      loop_.post(
          [survey, part = found == other->pools_.end() ? "" : describe(*found->second.roster)] {
            survey->text += part;
            if (--survey->unanswered == 0) survey->done(survey->text);
          });
    });
  }
}

}  // namespace ringmux::client
