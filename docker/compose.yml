# A small production layout: docker compose -f docker/compose.yml up --build
#
#   127.0.0.1:22121, :22122  Redis and memcached, through HAProxy and two proxies
#   127.0.0.1:9180, :9181    the proxies' status pages
#   127.0.0.1:9090, :3000    Prometheus and Grafana
name: ringmux

x-ringmux: &ringmux
  build: {context: .., dockerfile: docker/Dockerfile}
  volumes: [./ringmux.yml:/etc/ringmux/ringmux.yml:ro]
  depends_on: [redis-a, redis-b, redis-c, memcached-a, memcached-b, memcached-c]
  read_only: true
  cap_drop: [ALL]
  # More than shutdown_delay and shutdown_timeout together.
  stop_grace_period: 15s

x-redis: &redis
  image: redis:7.2-alpine
  command: [--save, "", --maxmemory, 64mb, --maxmemory-policy, allkeys-lru]

x-memcached: &memcached
  image: memcached:1.6-alpine
  command: [--memory-limit=64]

services:
  haproxy:
    image: haproxy:2.8-alpine
    volumes: [./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    ports: ["127.0.0.1:22121:22121", "127.0.0.1:22122:22122"]
    depends_on: [ringmux-a, ringmux-b]

  ringmux-a:
    <<: *ringmux
    ports: ["127.0.0.1:9180:9180"]
  ringmux-b:
    <<: *ringmux
    ports: ["127.0.0.1:9181:9180"]

  redis-a: *redis
  redis-b: *redis
  redis-c: *redis
  memcached-a: *memcached
  memcached-b: *memcached
  memcached-c: *memcached

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../conf/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:11.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ringmux.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/ringmux.yml:ro
      - ../conf/grafana-dashboard.json:/etc/grafana/dashboards/ringmux.json:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
