# A Redis pool and a memcached pool, each sharded over three servers that ringmux starts itself.
# The examples folder shows how to use servers of your own.

# Metrics, health checks and the status page.
admin: 127.0.0.1:9180

pools:
  redis:
    listen: 127.0.0.1:22121
    protocol: redis
    bundled: {count: 3, memory: 64mb}
    # Shows the busiest keys on the status page. Turn it off if key names are secret.
    hot_keys: true

  memcached:
    listen: 127.0.0.1:22122
    protocol: memcached
    bundled: {count: 3, memory: 64mb}
    hot_keys: true
