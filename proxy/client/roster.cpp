#include "ringmux/client/roster.h"

#include <algorithm>
#include <stdexcept>

#include "ringmux/client/lobby.h"
#include "ringmux/client/memcache_client.h"
#include "ringmux/client/redis/redis_client.h"
#include "ringmux/log/log.h"

namespace ringmux::client {
namespace {

constexpr std::chrono::milliseconds kReviewEvery(20);
constexpr net::Micros kPatience = 2'000'000;
constexpr net::Micros kPatienceWithCrowd = 200'000;

// "config" covers "config|get", which may also be written "config get".
bool covers(std::string denied, std::string_view row) {
  std::ranges::replace(denied, ' ', '|');
  return denied == row || denied == row.substr(0, row.find('|'));
}

}  // namespace

void check_denied_commands(const config::Pool& pool) {
  for (const std::string& denied : pool.deny_commands) {
    const auto is_covered = [&denied](const auto& row) { return covers(denied, row.name); };
    // Modules' commands, which have a dot, are known only once a server announces them.
    if (denied.find('.') == std::string::npos &&
        std::ranges::none_of(protocol::resp::commands(), is_covered) &&
        std::ranges::none_of(protocol::memcache::commands(), is_covered)) {
      throw std::runtime_error(
          fmt::format("{}.deny_commands: there is no command '{}'", pool.name, denied));
    }
  }
}

Roster::Roster(Lobby& lobby, std::shared_ptr<const routing::Topology> topology)
    : lobby_(lobby),
      pool_(lobby.loop(), lobby.index(), std::move(topology)),
      budget_(pool_.topology().state->budget),
      meter_(budget_->in_clients),
      review_(lobby.loop(), [this] { review_budget(); }),
      wake_(lobby.loop(), [this] { wake_due(); }) {
  read_denied();
}

void Roster::read_denied() {
  const auto read = [this](auto rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      denied_[row] = std::ranges::any_of(pool_.config().deny_commands, [&](const auto& denied) {
        return covers(denied, rows[row].name);
      });
    }
  };
  pool_.config().protocol == config::Protocol::kRedis ? read(protocol::resp::commands())
                                                      : read(protocol::memcache::commands());
}

void Roster::admit(Arrival arrival) {
  const bool redis = pool_.config().protocol == config::Protocol::kRedis;
  arrival.pool = pool_.topology().state->connections.take();
  const bool allowed = arrival.pool != nullptr;
  if (redis) {
    clients_.push_back(std::make_unique<RedisClient>(*this, std::move(arrival)));
  } else {
    clients_.push_back(std::make_unique<MemcacheClient>(*this, std::move(arrival)));
  }
  Client& client = *clients_.back();
  client.roster_index = clients_.size() - 1;
  if (allowed) return;
  log::warning("pool {}: refusing client {}: client_connections is reached", pool_.config().name,
               client.peer());
  pool_.counters().count(metrics::Reason::kConnectionLimit);
  client.push(too_many_clients(pool_.config().protocol));
  client.finish();
}

void Roster::remove(Client& client) {
  end_upload(client);
  if (client.wakes_soon) std::erase(to_wake_, &client);
  const std::uint32_t index = client.roster_index;
  std::swap(clients_[index], clients_.back());
  clients_[index]->roster_index = index;
  pool_.loop().dispose(std::move(clients_.back()));
  clients_.pop_back();
}

void Roster::apply(std::shared_ptr<const routing::Topology> topology) {
  // Clients point into the old settings until they have seen the new.
  const std::shared_ptr<const routing::Settings> before = pool_.topology().settings;
  pool_.apply(std::move(topology));
  if (before != pool_.topology().settings) read_denied();
  scripts_.clear();
  for (const auto& client : clients_) client->on_topology();
}

void Roster::wind_down(bool hurry) {
  for (const auto& client : clients_) client->wind_down(hurry);
}

void Roster::wake_soon(Client& client) {
  if (std::exchange(client.wakes_soon, true)) return;
  to_wake_.push_back(&client);
  wake_.start_unless_running(std::chrono::milliseconds(2));
}

void Roster::wake_due() {
  for (Client* client : to_wake_) {
    client->wakes_soon = false;
    client->wake();
  }
  to_wake_.clear();
}

void Roster::drop_all() {
  for (const auto& client : clients_) client->drop("its time to finish is over");
  pool_.abort();
}

void Roster::relieve(const Client& client) {
  review_soon();
  if (client.is_hoarding()) evict(&Client::is_hoarding, "it does not read its replies");
}

void Roster::review_soon() { review_.start_unless_running(kReviewEvery); }

std::size_t Roster::input_share() const {
  const std::int64_t clients = pool_.topology().state->connections.used();
  return budget_->limit / 8 / std::max<std::int64_t>(clients, 1);
}

bool Roster::may_upload(Client& client) {
  if (!std::exchange(client.in_upload_line, true)) upload_line_.push_back(&client);
  return upload_line_.front() == &client && budget_->links_have_room();
}

void Roster::end_upload(Client& client) {
  if (!std::exchange(client.in_upload_line, false)) return;
  upload_line_.erase(std::ranges::find(upload_line_, &client));
  if (!upload_line_.empty()) upload_line_.front()->wake();
}

void Roster::evict(const std::function<bool(const Client&)>& deserves, std::string_view why) {
  std::vector<Client*> culprits;
  for (const auto& client : clients_) {
    if (deserves(*client)) culprits.push_back(client.get());
  }
  std::ranges::sort(culprits, std::greater(), &Client::charge);
  for (Client* culprit : culprits) {
    if (!budget_->exceeded()) return;
    pool_.counters().count(metrics::Reason::kSlowClient);
    culprit->drop(fmt::format("the pool is past its buffer_memory, and {}", why));
  }
}

// Memory that another worker frees tells nobody here, so clients that wait for it are polled.
void Roster::review_budget() {
  // A few clients with huge replies can be waited for. A crowd's replies would keep on coming.
  const std::size_t limit = budget_->limit;
  std::size_t crowd = 0;
  for (const auto& client : clients_) crowd += std::min(client->unread_bytes(), limit / 32);
  const bool far_over = std::cmp_greater(budget_->used(), limit + limit / 8);
  const net::Micros for_readers =
      crowd <= limit / 2 ? kPatience : kPatienceWithCrowd / (far_over ? 10 : 1);
  const auto is_stuck = [for_readers](const Client& client) {
    return client.is_stuck(client.unread_bytes() > 0 ? for_readers : kPatience);
  };
  if (budget_->exceeded()) evict(is_stuck, "it makes no progress");
  for (const auto& client : clients_) {
    if (client->charge() > 0) client->wake();
  }
}

bool Roster::is_new_script(std::string_view body) {
  // A program that makes up scripts as it goes must not fill every server with them.
  constexpr std::size_t kMostScripts = 1000;
  const std::uint64_t flushes = pool_.topology().state->script_flushes;
  if (std::exchange(script_flushes_, flushes) != flushes) scripts_.clear();
  return scripts_.size() < kMostScripts &&
         scripts_.insert(std::hash<std::string_view>()(body)).second;
}

std::span<const routing::Place> Roster::locate_all(std::span<const std::string_view> keys) {
  scratch_.places.clear();
  for (const std::string_view key : keys) scratch_.places.push_back(pool_.locate(key));
  return scratch_.places;
}

void Roster::release_scratch() {
  constexpr std::size_t kKept = 4096;
  if (scratch_.resp.args.capacity() > kKept || scratch_.memcache.words.capacity() > kKept ||
      scratch_.resp.storage.capacity() > 16 * kKept) {
    std::exchange(scratch_, {});
  }
}

}  // namespace ringmux::client
