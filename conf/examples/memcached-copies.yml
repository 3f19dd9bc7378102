# A memcached pool that loses no key when one server dies, at the price of twice the memory.

pools:
  pages:
    listen: 127.0.0.1:22122
    protocol: memcached
    # Writes go to two servers, and reads to the first of them that is alive.
    copies: 2
    servers:
      - {name: a, address: 127.0.0.1:11211}
      - {name: b, address: 127.0.0.1:11212}
      - {name: c, address: 127.0.0.1:11213}
