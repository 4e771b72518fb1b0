robot:
  enabled: true
networking:
  enabled: true
env:
  # The CNI tunnels all pod traffic, so the network needs no routes.
  HCLOUD_NETWORK_ROUTES_ENABLED: 'false'
