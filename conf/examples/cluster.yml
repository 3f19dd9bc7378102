# A Redis Cluster that clients see as one plain server. The proxy follows its redirections,
# resharding and failovers.

pools:
  sessions:
    listen: 127.0.0.1:22121
    protocol: redis
    # Any few nodes. The rest are discovered.
    cluster: [127.0.0.1:7000, 127.0.0.1:7001, 127.0.0.1:7002]
