# Alert rules for ringmux. After a change, run: promtool test rules conf/alerts_test.yml
groups:
  - name: ringmux
    rules:
      - alert: RingmuxDown
        expr: up{job="ringmux"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot reach ringmux at {{ $labels.instance }}.

      - alert: RingmuxServerDown
        expr: ringmux_server_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Server {{ $labels.server }} of pool {{ $labels.pool }} is unreachable.

      - alert: RingmuxServerAwaitsOperator
        expr: ringmux_server_awaits_operator == 1
        labels: {severity: critical}
        annotations:
          summary: Server {{ $labels.server }} of pool {{ $labels.pool }} may hold stale values. Empty or readmit it.

      - alert: RingmuxRequestsFailing
        expr: |
          sum by (instance, pool) (rate(ringmux_errors_total{reason=~"server_down|timeout"}[5m]))
            / sum by (instance, pool) (rate(ringmux_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of the requests to pool {{ $labels.pool }} fail for want of a server.

      - alert: RingmuxSlowRequests
        expr: |
          histogram_quantile(0.99,
            sum by (instance, pool, le) (rate(ringmux_request_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p99 latency of pool {{ $labels.pool }} is over 100 ms.

      - alert: RingmuxDroppingClients
        expr: rate(ringmux_errors_total{reason=~"slow_client|connection_limit"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} keeps closing clients ({{ $labels.reason }}).

      - alert: RingmuxReloadFailed
        expr: ringmux_last_reload_successful == 0
        labels: {severity: warning}
        annotations:
          summary: ringmux at {{ $labels.instance }} refused its new configuration. Its log says why.

      - alert: RingmuxDescriptorsLow
        expr: process_open_fds{job="ringmux"} / process_max_fds{job="ringmux"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: ringmux at {{ $labels.instance }} has used over 80% of its descriptors.
