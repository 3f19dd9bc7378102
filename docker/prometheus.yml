# The Prometheus of compose.yml, which mounts conf/alerts.yml beside this file.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ringmux
    static_configs:
      - targets: ["ringmux-a:9180", "ringmux-b:9180"]
