# Scrapes ringmux's admin port. Try it with: prometheus --config.file=conf/prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard expect this job name.
  - job_name: ringmux
    static_configs:
      # List every proxy itself, not the load balancer in front of them.
      - targets: ["127.0.0.1:9180"]
