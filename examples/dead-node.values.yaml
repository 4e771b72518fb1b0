fence:
  enabled: true
  after: 5m
repair:
  enabled: true
  after: 10m
