// The worker threads, as the control thread sees them. Each has its own loop, clients and links.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "ringmux/client/lobby.h"
#include "ringmux/net/listener.h"
#include "ringmux/routing/monitor.h"

namespace ringmux::app {

// The CPUs that affinity and the cgroup allow, at most 8.
unsigned automatic_worker_count();

class Workers {
 public:
  using Ports = std::map<std::string, std::shared_ptr<const net::Port>>;  // By address.

  Workers(net::Loop& control, unsigned count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  [[nodiscard]] unsigned size() const { return workers_.size(); }

  void tell_all(const std::function<void(client::Lobby&)>& task);
  // `done` runs on the control loop once every copy of the token is gone, from whatever thread.
  std::shared_ptr<void> token_for(net::Callback done);

  // Accepts clients on exactly these ports. The first worker does it, so that a busy control thread
  // delays nobody.
  void listen(Ports ports, net::Callback done);

 private:
  struct Worker {
    Worker(unsigned index, const std::vector<client::Lobby*>& all) : lobby(loop, index, all) {}
    net::Loop loop;
    client::Lobby lobby;
    std::map<std::string, net::Listener> listeners;
    std::thread thread;
  };

  net::Loop& control_;
  std::vector<client::Lobby*> lobbies_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace ringmux::app
