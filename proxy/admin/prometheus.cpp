// Every metric's name, meaning and source. docs/metrics.md lists them for operators.
#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>

#include "ringmux/admin/documents.h"

namespace ringmux::admin {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr double kMicrosPerSecond = 1e6;

// Gathers samples under their families, in whatever order they come.
class Families {
 public:
  void counter(const char* name, const char* help, const Labels& labels, auto value) {
    add(name, help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }
  void gauge(const char* name, const char* help, const Labels& labels, auto value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }
  prometheus::ClientMetric& add(const char* name, const char* help, MetricType type,
                                const Labels& labels) {
    const auto [place, is_new] = places_.try_emplace(name, families_.size());
    if (is_new) families_.push_back({.name = name, .help = help, .type = type});
    prometheus::ClientMetric& sample = families_[place->second].metric.emplace_back();
    sample.label = labels;
    return sample;
  }
  std::vector<prometheus::MetricFamily> take() { return std::move(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string_view, std::size_t> places_;
};

Labels with_label(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, std::string(value)});
  return labels;
}

void collect_server(Families& out, const Labels& pool, const metrics::ServerSnapshot& server) {
  const Labels labels = with_label(pool, "server", valid_utf8(server.name));
  const Labels described = with_label(with_label(labels, "address", valid_utf8(server.address)),
                                      "role", server.replica ? "replica" : "primary");
  out.gauge("ringmux_server_info", "A server's address and role. Always 1.", described, 1);
  out.gauge("ringmux_server_up", "Whether the server is reachable.", labels, server.up);
  out.gauge("ringmux_server_ejected", "Whether the server's keys are with its stand-ins.", labels,
            server.ejected);
  out.gauge("ringmux_server_awaits_operator",
            "Whether the server may hold stale values, and so cannot rejoin by itself.", labels,
            server.awaits_operator);
  out.counter("ringmux_server_ejections_total", "Times the server was taken off the ring.", labels,
              server.ejections);
  out.gauge("ringmux_server_ring_share_ratio", "The fraction of all keys that the server owns.",
            labels, server.ring_share);
  out.counter("ringmux_server_requests_total", "Requests for the server.", labels, server.requests);
  out.counter("ringmux_server_replies_total", "Replies from the server.", labels, server.replies);
  out.counter("ringmux_server_sent_bytes_total", "Bytes of requests for the server.", labels,
              server.request_bytes);
  out.counter("ringmux_server_received_bytes_total", "Bytes of replies from the server.", labels,
              server.reply_bytes);
  out.counter("ringmux_server_errors_total", "Links lost to an error.", labels, server.errors);
  out.counter("ringmux_server_timeouts_total", "Links that timed out.", labels, server.timeouts);
  out.counter("ringmux_server_closes_total", "Links that the server closed.", labels, server.eofs);
  out.gauge("ringmux_server_connections", "Open links.", labels, server.connections);
  out.gauge("ringmux_server_queue_depth", "Requests that await a reply.", labels,
            server.queue_depth);
  out.gauge("ringmux_server_queue_bytes", "Size of the requests that await a reply.", labels,
            server.queue_bytes);
  out.gauge("ringmux_server_unsent_bytes", "Request bytes not yet written to a socket.", labels,
            server.unsent_bytes);
}

void collect_latency(Families& out, const Labels& labels, const metrics::PoolSnapshot& pool) {
  auto& histogram =
      out.add("ringmux_request_duration_seconds",
              "Time from reading a request to having its reply.", MetricType::Histogram, labels)
          .histogram;
  histogram.sample_sum = static_cast<double>(pool.latency_sum_micros) / kMicrosPerSecond;
  for (std::size_t bucket = 0; bucket < pool.latency_buckets.size(); ++bucket) {
    histogram.sample_count += pool.latency_buckets[bucket];
    const auto micros = static_cast<double>(metrics::kFirstLatencyBoundMicros << bucket);
    histogram.bucket.push_back(
        {.cumulative_count = histogram.sample_count, .upper_bound = micros / kMicrosPerSecond});
  }
  histogram.bucket.back().upper_bound = std::numeric_limits<double>::infinity();
}

void collect_pool(Families& out, const metrics::PoolSnapshot& pool) {
  const Labels labels = with_label({}, "pool", valid_utf8(pool.name));
  const Labels described =
      with_label(with_label(labels, "protocol", pool.protocol), "listen", valid_utf8(pool.listen));
  out.gauge("ringmux_pool_info", "A pool's protocol and address. Always 1.", described, 1);
  for (const auto& [command, count] : pool.requests) {
    out.counter("ringmux_requests_total", "Requests from clients.",
                with_label(labels, "command", command), count);
  }
  collect_latency(out, labels, pool);
  for (std::size_t reason = 0; reason < pool.errors.size(); ++reason) {
    out.counter("ringmux_errors_total", "Errors that the proxy itself gave, and clients it closed.",
                with_label(labels, "reason", metrics::kReasonNames[reason]), pool.errors[reason]);
  }
  out.counter("ringmux_cross_shard_rejections_total",
              "Commands and transactions refused because their keys span shards.", labels,
              pool.errors[static_cast<std::size_t>(metrics::Reason::kCrossShard)]);
  out.counter("ringmux_hits_total", "Keys that a read found.", labels, pool.hits);
  out.counter("ringmux_misses_total", "Keys that a read did not find.", labels, pool.misses);
  out.counter("ringmux_fragments_total", "Parts that split commands became.", labels,
              pool.fragments);
  out.counter("ringmux_client_received_bytes_total", "Bytes from clients.", labels,
              pool.bytes_received);
  out.counter("ringmux_client_sent_bytes_total", "Bytes to clients.", labels, pool.bytes_sent);
  out.gauge("ringmux_client_connections", "Connected clients.", labels, pool.connections);
  out.counter("ringmux_client_connections_accepted_total", "Clients accepted.", labels,
              pool.connections_accepted);
  out.counter("ringmux_client_closes_total", "Clients that closed their connection.", labels,
              pool.client_eofs);
  out.counter("ringmux_client_errors_total", "Client connections lost to an error.", labels,
              pool.client_errors);
  out.gauge("ringmux_buffered_bytes", "Bytes held against the pool's buffer_memory.", labels,
            pool.buffered_bytes);
  for (const auto& server : pool.servers) collect_server(out, labels, server);
}

void collect_proxy(Families& out, const metrics::Snapshot& snapshot) {
  out.gauge("ringmux_build_info", "The running version. Always 1.",
            with_label({}, "version", RINGMUX_VERSION), 1);
  out.gauge("ringmux_ready", "Whether the proxy is serving, rather than starting or draining.", {},
            snapshot.phase == metrics::Phase::kServing);
  out.gauge("ringmux_workers", "Worker threads.", {}, snapshot.workers);
  out.counter("ringmux_reloads_total", "Reloads that succeeded.", {}, snapshot.reloads);
  out.counter("ringmux_reload_failures_total", "Reloads that failed, and so changed nothing.", {},
              snapshot.failed_reloads);
  out.gauge("ringmux_last_reload_successful", "Whether the latest reload, if any, succeeded.", {},
            snapshot.last_reload_ok);
}

// These have the names that every Prometheus client library uses, so stock dashboards work.
void collect_process(Families& out, const metrics::Snapshot& snapshot) {
  std::uint64_t virtual_pages = 0;
  std::uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  std::error_code ignored;
  const std::filesystem::directory_iterator open_files("/proc/self/fd", ignored);

  out.counter("process_cpu_seconds_total", "User and system CPU time.", {},
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  out.gauge("process_resident_memory_bytes", "Resident memory.", {},
            resident_pages * getpagesize());
  out.gauge("process_virtual_memory_bytes", "Virtual memory.", {}, virtual_pages * getpagesize());
  out.gauge("process_open_fds", "Open descriptors.", {},
            std::distance(begin(open_files), end(open_files)));
  out.gauge("process_max_fds", "The limit on open descriptors.", {}, descriptors.rlim_cur);
  out.gauge("process_start_time_seconds", "When the process started, since the epoch.", {},
            snapshot.started_at_seconds);
}

class SnapshotCollector : public prometheus::Collectable {
 public:
  explicit SnapshotCollector(const metrics::Snapshot& snapshot) : snapshot_(snapshot) {}

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override {
    Families families;
    collect_proxy(families, snapshot_);
    for (const auto& pool : snapshot_.pools) collect_pool(families, pool);
    collect_process(families, snapshot_);
    return families.take();
  }

 private:
  const metrics::Snapshot& snapshot_;
};

}  // namespace

std::string metrics_text(const metrics::Snapshot& snapshot) {
  return prometheus::TextSerializer().Serialize(SnapshotCollector(snapshot).Collect());
}

}  // namespace ringmux::admin
