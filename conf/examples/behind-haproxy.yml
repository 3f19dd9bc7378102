# One of two proxies behind the HAProxy of haproxy.cfg. The other has the same file, but with
# 127.0.0.3 for 127.0.0.2. Proxies with the same servers place keys alike, and share nothing.

admin: 127.0.0.2:9180

# After SIGTERM, /readyz fails at once but the pools serve for this long, so that HAProxy stops
# sending clients before the port closes. Keep it above HAProxy's `inter` times `fall`.
shutdown_delay: 3s
# How long requests in flight then have to finish.
shutdown_timeout: 10s

pools:
  sessions:
    listen: 127.0.0.2:22121
    protocol: redis
    # Takes the client's address from HAProxy's header, and refuses a connection without one.
    proxy_protocol: true
    servers:
      - {name: a, address: 127.0.0.1:6379}
      - {name: b, address: 127.0.0.1:6380}
