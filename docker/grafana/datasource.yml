apiVersion: 1
datasources:
  # The dashboard refers to it by this uid.
  - uid: prometheus
    name: Prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
