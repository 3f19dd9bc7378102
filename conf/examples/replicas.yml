# Reads from replicas. Redis does the replication, and nothing here promotes a replica: see
# sentinel.yml for that.

pools:
  catalogue:
    listen: 127.0.0.1:22121
    protocol: redis
    # Reads go to the replicas that are in sync, or else to the primary. A replica can lag, so a
    # client may not see its own latest write.
    read_from: replicas
    servers:
      - name: a
        address: 127.0.0.1:6379
        replicas: [127.0.0.1:6479, 127.0.0.1:6579]
      - name: b
        address: 127.0.0.1:6380
        replicas: [127.0.0.1:6480, 127.0.0.1:6580]
