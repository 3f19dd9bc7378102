# Each test pairs a series that must fire its alert with a near miss that must not.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: up{job="ringmux",instance="a"}
        values: 0x30
      - series: up{job="ringmux",instance="b"}
        values: 1x30
    alert_rule_test:
      - alertname: RingmuxDown
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, job: ringmux, instance: a}
            exp_annotations:
              summary: Prometheus cannot reach ringmux at a.

  - interval: 1m
    input_series:
      - series: ringmux_server_up{pool="p",server="dead"}
        values: 0x30
      - series: ringmux_server_up{pool="p",server="blip"}
        values: 1x18 0 1x10
    alert_rule_test:
      - alertname: RingmuxServerDown
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, pool: p, server: dead}
            exp_annotations:
              summary: Server dead of pool p is unreachable.

  - interval: 1m
    input_series:
      - series: ringmux_server_awaits_operator{pool="p",server="stale"}
        values: 1x30
      - series: ringmux_server_awaits_operator{pool="p",server="fine"}
        values: 0x30
    alert_rule_test:
      - alertname: RingmuxServerAwaitsOperator
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, pool: p, server: stale}
            exp_annotations:
              summary: Server stale of pool p may hold stale values. Empty or readmit it.

  - interval: 1m
    input_series:
      - series: ringmux_errors_total{pool="p",reason="timeout"}
        values: 0+5x30
      - series: ringmux_requests_total{pool="p",command="get"}
        values: 0+100x30
      - series: ringmux_errors_total{pool="q",reason="auth"}
        values: 0+5x30
      - series: ringmux_requests_total{pool="q",command="get"}
        values: 0+100x30
    alert_rule_test:
      - alertname: RingmuxRequestsFailing
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, pool: p}
            exp_annotations:
              summary: Over 1% of the requests to pool p fail for want of a server.

  - interval: 1m
    input_series:
      - series: ringmux_request_duration_seconds_bucket{pool="p",le="0.065536"}
        values: 0+50x30
      - series: ringmux_request_duration_seconds_bucket{pool="p",le="0.262144"}
        values: 0+100x30
      - series: ringmux_request_duration_seconds_bucket{pool="p",le="+Inf"}
        values: 0+100x30
      - series: ringmux_request_duration_seconds_bucket{pool="q",le="0.065536"}
        values: 0+100x30
      - series: ringmux_request_duration_seconds_bucket{pool="q",le="0.262144"}
        values: 0+100x30
      - series: ringmux_request_duration_seconds_bucket{pool="q",le="+Inf"}
        values: 0+100x30
    alert_rule_test:
      - alertname: RingmuxSlowRequests
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, pool: p}
            exp_annotations:
              summary: The p99 latency of pool p is over 100 ms.

  - interval: 1m
    input_series:
      - series: ringmux_errors_total{pool="p",reason="slow_client"}
        values: 0+1x30
      - series: ringmux_errors_total{pool="p",reason="connection_limit"}
        values: 7x30
    alert_rule_test:
      - alertname: RingmuxDroppingClients
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, reason: slow_client}
            exp_annotations:
              summary: Pool p keeps closing clients (slow_client).

  - interval: 1m
    input_series:
      - series: ringmux_last_reload_successful{instance="a"}
        values: 0x30
      - series: ringmux_last_reload_successful{instance="b"}
        values: 0x5 1x25
    alert_rule_test:
      - alertname: RingmuxReloadFailed
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: ringmux at a refused its new configuration. Its log says why.

  - interval: 1m
    input_series:
      - series: process_open_fds{job="ringmux",instance="a"}
        values: 900x30
      - series: process_max_fds{job="ringmux",instance="a"}
        values: 1024x30
      - series: process_open_fds{job="ringmux",instance="b"}
        values: 100x30
      - series: process_max_fds{job="ringmux",instance="b"}
        values: 1024x30
    alert_rule_test:
      - alertname: RingmuxDescriptorsLow
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, job: ringmux, instance: a}
            exp_annotations:
              summary: ringmux at a has used over 80% of its descriptors.
