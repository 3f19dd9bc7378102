// What the admin ports read. The control thread keeps it current, and any thread may ask.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "ringmux/metrics/snapshot.h"
#include "ringmux/routing/topology.h"

namespace ringmux::app {

class Report {
 public:
  explicit Report(unsigned workers);

  void set_phase(metrics::Phase phase);
  void count_reload(bool succeeded);
  void update(std::shared_ptr<const routing::Topology> topology);
  void remove(const routing::PoolState* pool);

  [[nodiscard]] metrics::Snapshot snapshot() const;

 private:
  mutable std::mutex mutex_;
  metrics::Snapshot process_;
  std::map<std::string, std::shared_ptr<const routing::Topology>> pools_;
};

}  // namespace ringmux::app
