image:
  repository: registry.example.com/lotse
# Leave this out if your servers are in no private network.
networking:
  enabled: true
  clusterCIDR: 10.244.0.0/16 # the range from which your cluster gives pods their addresses
