# Both proxies of compose.yml.

admin: 0.0.0.0:9180
# Longer than HAProxy takes to see /readyz fail.
shutdown_delay: 3s
shutdown_timeout: 10s

pools:
  redis:
    listen: 0.0.0.0:22121
    protocol: redis
    proxy_protocol: true
    servers:
      - {name: a, address: "redis-a:6379"}
      - {name: b, address: "redis-b:6379"}
      - {name: c, address: "redis-c:6379"}

  memcached:
    listen: 0.0.0.0:22122
    protocol: memcached
    proxy_protocol: true
    servers:
      - {name: a, address: "memcached-a:11211"}
      - {name: b, address: "memcached-b:11211"}
      - {name: c, address: "memcached-c:11211"}
