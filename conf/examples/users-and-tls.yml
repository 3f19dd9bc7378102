# Logins and TLS, towards clients and towards servers. The files that it names must exist, in a
# folder `secrets` beside this one. SIGUSR1 reads them again.

pools:
  sessions:
    listen: 127.0.0.1:22121
    protocol: redis

    tls:
      certificate: secrets/proxy.crt
      key: secrets/proxy.key
      # With this, each client must also present a certificate that this authority signed.
      client_ca: secrets/ca.crt
    users:
      - {name: app, password_file: secrets/app.password}
      - {name: reports, password_file: secrets/reports.password, read_only: true}

    # A server's certificate must be signed by `ca`, and be for the host in its address.
    server_tls:
      ca: secrets/ca.crt
    # The one Redis ACL user that the proxy logs in as, whoever the client is.
    server_auth: {user: ringmux, password_file: secrets/server.password}
    servers:
      - {name: a, address: "localhost:6379"}
      - {name: b, address: "localhost:6380"}
