// The control thread: start-up, reload and shutdown. Start-up is a reload from nothing.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "ringmux/admin/admin.h"
#include "ringmux/app/bundled.h"
#include "ringmux/app/report.h"
#include "ringmux/app/serve.h"
#include "ringmux/app/workers.h"

namespace ringmux::app {

class Service final : routing::Audience {
 public:
  Service(net::Loop& loop, Launch launch);

  // Returns after a signal to stop, once the clients are gone. Throws if it cannot start.
  void run();

 private:
  using PoolKey = std::pair<std::string, config::Protocol>;

  void publish(std::shared_ptr<const routing::Topology> topology) override;
  void fence(std::shared_ptr<routing::PoolState> pool, net::Callback done) override;

  // Changes nothing if it throws.
  void adopt(config::Config config);
  [[nodiscard]] Workers::Ports bind_ports(const config::Config& config) const;
  void open_doors();
  void finish_adopting();
  void announce() const;
  void reload();
  void stop();
  void close_doors();
  void retire(const routing::Monitor& monitor, const std::shared_ptr<void>& token);
  void reserve_descriptors();

  net::Loop& loop_;
  Launch launch_;
  config::Config config_;
  std::int64_t open_files_;
  std::list<net::Signal> signals_;  // Outlive every thread that could receive one.
  BundledServers bundled_;
  Workers workers_;
  Report report_;
  std::vector<std::unique_ptr<admin::Port>> admin_ports_;
  Workers::Ports ports_;
  std::map<PoolKey, routing::Monitor> monitors_;
  std::map<const routing::PoolState*, std::int64_t> links_wanted_;
  bool started_ = false;
  bool had_bundled_ = false;
  bool adopting_ = false;
  bool reload_wanted_ = false;
  bool stopping_ = false;
  std::exception_ptr failure_;
  net::Timer stop_delay_;
};

}  // namespace ringmux::app
