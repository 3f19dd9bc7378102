#include "ringmux/app/service.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "ringmux/log/log.h"

namespace ringmux::app {
namespace {

std::int64_t raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX));
}

void warn_of_changes_that_need_a_restart(const config::Config& first, const config::Config& running,
                                         const config::Config& next) {
  if (next.workers != first.workers || next.admin != first.admin) {
    log::warning("a change to workers or admin takes effect at the next start");
  }
  // Linux remembers that a port was shared for as long as it stays bound.
  for (const config::Pool& pool : next.pools) {
    const auto shared_it = [&pool](auto& old) {
      return old.reuseport && old.listen == pool.listen;
    };
    if (!pool.reuseport && std::ranges::any_of(running.pools, shared_it)) {
      log::warning("pool {}: turning reuseport off takes effect at the next start", pool.name);
    }
  }
}

void log_new_listeners(const config::Config& before, const config::Config& after) {
  const auto door = [](const config::Pool& p) { return std::tie(p.name, p.protocol, p.listen); };
  for (const config::Pool& pool : after.pools) {
    if (std::ranges::count(before.pools, door(pool), door) > 0) continue;
    log::info("pool {} ({}) listens on {}", pool.name,
              pool.protocol == config::Protocol::kRedis ? "redis" : "memcached",
              pool.listen.text());
  }
}

void log_moved_keys(const routing::Settings& before, const routing::Settings& after) {
  if (!before.ring || !after.ring) return;
  const double share =
      before.ring == after.ring ? 0 : ring::moved_share(before.config, after.config);
  log::info("pool {}: the reload moves {:.1f}% of the keys", after.config.name, 100 * share);
}

}  // namespace

Service::Service(net::Loop& loop, Launch launch)
    : loop_(loop),
      launch_(std::move(launch)),
      open_files_(raise_open_file_limit()),
      workers_(loop,
               launch_.config.workers > 0 ? launch_.config.workers : automatic_worker_count()),
      report_(workers_.size()),
      stop_delay_(loop, [this] { close_doors(); }) {
  signals_.emplace_back(loop, SIGTERM, [this] { stop(); });
  signals_.emplace_back(loop, SIGINT, [this] { stop(); });
  signals_.emplace_back(loop, SIGUSR1, [this] { reload(); });
  signals_.emplace_back(loop, SIGHUP, [] { log::reopen(); });
  signals_.emplace_back(loop, SIGTTIN, [] { log::change_verbosity(1); });
  signals_.emplace_back(loop, SIGTTOU, [] { log::change_verbosity(-1); });
}

void Service::run() {
  // Ports come first, so that a second ringmux names the pool's address rather than the admin's.
  ports_ = bind_ports(launch_.config);
  const admin::Source source = [this] { return report_.snapshot(); };
  if (const auto& address = launch_.config.admin)
    admin_ports_.push_back(admin::serve_http(*address, source));
  if (const auto& address = launch_.stats_port) {
    admin_ports_.push_back(admin::serve_twemproxy_stats(*address, source));
  }
  adopt(launch_.config);
  loop_.run();
  // A second signal must not cut short the wait for bundled servers, or change the exit status.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  if (failure_) std::rethrow_exception(failure_);
}

Workers::Ports Service::bind_ports(const config::Config& config) const {
  Workers::Ports ports;
  for (const config::Pool& pool : config.pools) {
    auto& port = ports[pool.listen.text()];
    const auto bound = ports_.find(pool.listen.text());
    if (!port) port = bound != ports_.end() ? bound->second : std::make_shared<net::Port>(pool);
  }
  return ports;
}

void Service::adopt(config::Config config) {
  Workers::Ports ports = bind_ports(config);
  bundled_.provide(config);
  std::vector<std::shared_ptr<const routing::Settings>> settings;
  for (const config::Pool& pool : config.pools) {
    client::check_denied_commands(pool);
    const auto running = monitors_.find({pool.name, pool.protocol});
    settings.push_back(std::make_shared<routing::Settings>(
        pool, running == monitors_.end() ? nullptr : &running->second.settings()));
  }
  for (const config::Pool& pool : config.pools) ports[pool.listen.text()]->configure(pool);
  log_new_listeners(config_, config);

  had_bundled_ =
      std::ranges::any_of(config_.pools, [](const auto& pool) { return pool.bundled.has_value(); });
  config_ = std::move(config);
  ports_ = std::move(ports);
  adopting_ = true;
  const auto all_published = workers_.token_for([this] { open_doors(); });
  for (auto& one : settings) {
    const auto [monitor, added] =
        monitors_.try_emplace({one->config.name, one->config.protocol}, loop_,
                              static_cast<Audience&>(*this), workers_.size());
    if (!added) log_moved_keys(monitor->second.settings(), *one);
    monitor->second.configure(std::move(one), [all_published] {});
  }
}

void Service::open_doors() {
  workers_.listen(ports_, [this] {
    // Bundled servers that are no longer wanted stop only when they have answered.
    const auto answered = workers_.token_for([this] { finish_adopting(); });
    std::erase_if(monitors_, [this, &answered](const auto& entry) {
      const routing::Monitor& monitor = entry.second;
      const bool kept = std::ranges::any_of(config_.pools, [&entry](const config::Pool& pool) {
        return PoolKey(pool.name, pool.protocol) == entry.first;
      });
      if (!kept) retire(monitor, answered);
      if (kept && had_bundled_) fence(monitor.state(), [answered] {});
      return !kept;
    });
  });
}

void Service::finish_adopting() {
  adopting_ = false;
  bundled_.retain(config_);
  if (std::exchange(started_, true)) {
    report_.count_reload(true);
    log::info("the new configuration is in force");
  } else if (!stopping_) {
    report_.set_phase(metrics::Phase::kServing);
    try {
      announce();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      stop();
    }
  }
  if (std::exchange(reload_wanted_, false)) reload();
}

void Service::announce() const {
  if (launch_.config.admin)
    log::info("admin port listens on http://{}/", launch_.config.admin->text());
  if (launch_.stats_port) log::info("stats port listens on {}", launch_.stats_port->text());
  log::info("ringmux {} is ready, with {} worker(s)", RINGMUX_VERSION, workers_.size());
  launch_.on_ready();
}

void Service::reload() {
  if (stopping_) return;
  reload_wanted_ = adopting_;
  if (adopting_) return;
  try {
    config::Config config = launch_.reload();
    warn_of_changes_that_need_a_restart(launch_.config, config_, config);
    adopt(std::move(config));
  } catch (const std::exception& error) {
    log::error("reload failed, and nothing has changed: {}", error.what());
    bundled_.retain(config_);
    report_.count_reload(false);
  }
}

void Service::stop() {
  if (std::exchange(stopping_, true)) return;
  report_.set_phase(metrics::Phase::kDraining);
  log::info("stopping");
  stop_delay_.start(started_ ? config_.shutdown_delay : config::Duration());
}

void Service::close_doors() {
  if (adopting_) return stop_delay_.start(std::chrono::milliseconds(10));
  ports_.clear();
  workers_.listen({}, [this] {
    const auto all_gone = workers_.token_for([this] { loop_.stop(); });
    for (const auto& [key, monitor] : monitors_) retire(monitor, all_gone);
  });
}

void Service::retire(const routing::Monitor& monitor, const std::shared_ptr<void>& token) {
  const std::shared_ptr<routing::PoolState>& pool = monitor.state();
  pool->retired = true;
  const auto gone = workers_.token_for([this, pool, token] {
    report_.remove(pool.get());
    links_wanted_.erase(pool.get());
  });
  workers_.tell_all([pool, gone, grace = config_.shutdown_timeout](client::Lobby& lobby) {
    lobby.retire(pool.get(), grace, gone);
  });
}

void Service::publish(std::shared_ptr<const routing::Topology> topology) {
  workers_.tell_all([topology](client::Lobby& lobby) { lobby.apply(topology); });
  // Each worker may want a link per dialect and a few databases, and keeps spare leases.
  const auto per_worker = static_cast<std::int64_t>(4 * topology->config().server_connections +
                                                    backend::Lease::kMostSpare);
  links_wanted_[topology->state.get()] =
      std::ssize(topology->nodes) * (2 + per_worker * workers_.size());
  reserve_descriptors();
  report_.update(std::move(topology));
}

void Service::reserve_descriptors() {
  std::int64_t reserved = 64 + 8 * workers_.size();
  for (const auto& [pool, links] : links_wanted_) reserved += links;
  net::client_descriptors().set_limit(open_files_ - std::min(reserved, open_files_ / 2));
}

void Service::fence(std::shared_ptr<routing::PoolState> pool, net::Callback done) {
  workers_.tell_all([pool, token = workers_.token_for(std::move(done))](client::Lobby& lobby) {
    lobby.fence(pool.get(), token);
  });
}

}  // namespace ringmux::app
