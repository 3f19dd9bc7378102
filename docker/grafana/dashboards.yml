apiVersion: 1
providers:
  - name: ringmux
    options: {path: /etc/grafana/dashboards}
