# Bundled Redis servers that keep their data across restarts. They evict nothing: a full server
# refuses writes.

pools:
  store:
    listen: 127.0.0.1:22121
    protocol: redis
    bundled:
      # Fixed once there is data, since another count would look for keys on the wrong servers.
      count: 3
      memory: 256mb
      # `log` is Redis's append-only file. `snapshot` is its RDB file, which is cheaper, but loses
      # the latest writes if a server is killed.
      persistence: log
      # Relative to this file. Under the systemd unit, use a folder in /var/lib/ringmux.
      dir: data
