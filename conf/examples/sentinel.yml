# Shards whose primaries Redis Sentinel elects. Keys are placed by name, so a failover moves none.

pools:
  sessions:
    listen: 127.0.0.1:22121
    protocol: redis
    sentinels: [127.0.0.1:26379, 127.0.0.1:26380, 127.0.0.1:26381]
    # If the Sentinels have a password of their own:
    # sentinel_auth: {password_file: sentinel.password}
    servers:
      # `sentinel_master` is the name in Sentinel's `sentinel monitor` line.
      - {name: a, sentinel_master: sessions-a}
      - {name: b, sentinel_master: sessions-b}
