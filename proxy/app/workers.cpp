#include "ringmux/app/workers.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace ringmux::app {
namespace {

constexpr unsigned kMostAutomaticWorkers = 8;

unsigned cpus_in_quota(std::istream& quota, std::istream& period) {
  std::int64_t allowed = 0;
  std::int64_t every = 0;
  const bool limited = quota >> allowed && period >> every && allowed > 0 && every > 0;
  return limited ? (allowed + every - 1) / every : kMostAutomaticWorkers;
}

unsigned cpus_in_cgroup() {
  const std::filesystem::path root = "/sys/fs/cgroup";
  std::ifstream quota(root / "cpu/cpu.cfs_quota_us");
  std::ifstream period(root / "cpu/cpu.cfs_period_us");
  unsigned cpus = cpus_in_quota(quota, period);

  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    if (!line.starts_with("0::")) continue;
    std::filesystem::path group = root;
    for (const auto& step : std::filesystem::path("." + line.substr(3))) {
      std::ifstream limit((group /= step) / "cpu.max");
      cpus = std::min(cpus, cpus_in_quota(limit, limit));
    }
  }
  return cpus;
}

}  // namespace

unsigned automatic_worker_count() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return std::clamp<unsigned>(CPU_COUNT(&allowed), 1,
                              std::min(cpus_in_cgroup(), kMostAutomaticWorkers));
}

Workers::Workers(net::Loop& control, unsigned count) : control_(control) {
  for (unsigned index = 0; index < count; ++index) {
    lobbies_.push_back(&workers_.emplace_back(std::make_unique<Worker>(index, lobbies_))->lobby);
  }
  for (const auto& worker : workers_) {
    worker->thread = std::thread([&loop = worker->loop] {
      pthread_setname_np(pthread_self(), "ringmux-worker");
      // The pacer's pauses are shorter than the 50 microseconds that the kernel adds by default.
      prctl(PR_SET_TIMERSLACK, 1000);
      loop.run();
    });
  }
}

Workers::~Workers() {
  for (const auto& worker : workers_) worker->loop.post([&loop = worker->loop] { loop.stop(); });
  for (const auto& worker : workers_) worker->thread.join();
  workers_[0]->listeners.clear();
}

std::shared_ptr<void> Workers::token_for(net::Callback done) {
  return {nullptr, [&control = control_, done = std::move(done)](void*) { control.post(done); }};
}

void Workers::tell_all(const std::function<void(client::Lobby&)>& task) {
  for (const auto& worker : workers_) {
    worker->loop.post([task, &lobby = worker->lobby] { task(lobby); });
  }
}

void Workers::listen(Ports ports, net::Callback done) {
  Worker& first = *workers_[0];
  first.loop.post([&first, ports = std::move(ports), token = token_for(std::move(done))] {
    std::erase_if(first.listeners,
                  [&ports](const auto& open) { return !ports.contains(open.first); });
    for (const auto& port : ports) {
      first.listeners.try_emplace(port.first, first.loop, port.second,
                                  [&first, door = port.first](net::Socket socket) {
                                    first.lobby.accept(door, std::move(socket));
                                  });
    }
  });
}

}  // namespace ringmux::app
