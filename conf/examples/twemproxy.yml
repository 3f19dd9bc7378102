# A file in twemproxy's shape, with its pools at the top level. It keeps twemproxy's defaults and
# its placement of keys. `ringmux convert -c FILE` prints it in ringmux's own shape.

sessions:
  listen: 127.0.0.1:22121
  redis: true
  hash: fnv1a_64
  hash_tag: "{}"
  distribution: ketama
  timeout: 400
  servers:
    - 127.0.0.1:6379:1 a
    - 127.0.0.1:6380:1 b

pages:
  listen: 127.0.0.1:22122
  hash: md5
  distribution: ketama
  auto_eject_hosts: true
  server_failure_limit: 3
  server_retry_timeout: 30000
  servers:
    - 127.0.0.1:11211:1
    - 127.0.0.1:11212:1
