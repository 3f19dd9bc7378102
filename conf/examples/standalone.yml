# Redis and memcached servers that you run yourself.

pools:
  sessions:
    listen: 127.0.0.1:22121
    protocol: redis
    # How long a server may make no progress before its requests fail.
    timeout: 1s
    # Keys are placed by a server's name and weight. So a named server can change its address
    # without any key moving, and adding or removing one moves only its own keys.
    servers:
      - {name: a, address: 127.0.0.1:6379}
      - {name: b, address: 127.0.0.1:6380}
      - {name: c, address: 127.0.0.1:6381, weight: 2}

  pages:
    listen: 127.0.0.1:22122
    protocol: memcached
    # A cache can give a dead server's keys to the others until it is back.
    auto_eject_hosts: true
    # The short form: host:port:weight name.
    servers:
      - 127.0.0.1:11211:1 a
      - 127.0.0.1:11212:1 b
