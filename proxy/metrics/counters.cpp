#include "ringmux/metrics/counters.h"

namespace ringmux::metrics {

void ServerCounters::add_to(ServerFigures<std::uint64_t>& total) const {
  total.requests += requests.get();
  total.request_bytes += request_bytes.get();
  total.replies += replies.get();
  total.reply_bytes += reply_bytes.get();
  total.errors += errors.get();
  total.timeouts += timeouts.get();
  total.eofs += eofs.get();
  total.connections += connections.get();
  total.queue_depth += queue_depth.get();
  total.queue_bytes += queue_bytes.get();
  total.unsent_depth += unsent_depth.get();
  total.unsent_bytes += unsent_bytes.get();
}

void PoolCounters::add_to(PoolFigures<std::uint64_t>& total) const {
  for (std::size_t i = 0; i < latency_buckets.size(); ++i) {
    total.latency_buckets[i] += latency_buckets[i].get();
  }
  for (std::size_t i = 0; i < errors.size(); ++i) total.errors[i] += errors[i].get();
  total.latency_sum_micros += latency_sum_micros.get();
  total.hits += hits.get();
  total.misses += misses.get();
  total.bytes_received += bytes_received.get();
  total.bytes_sent += bytes_sent.get();
  total.connections += connections.get();
  total.connections_accepted += connections_accepted.get();
  total.client_eofs += client_eofs.get();
  total.client_errors += client_errors.get();
  total.fragments += fragments.get();
  total.buffered_bytes += buffered_bytes.get();
}

}  // namespace ringmux::metrics
