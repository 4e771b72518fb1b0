# For the throwaway API server of the profile `simulated`, whose certificate is new at each start.
# From outside the containers, add --context=host.
apiVersion: v1
kind: Config
current-context: compose
contexts:
  - { name: compose, context: { cluster: compose, user: admin } }
  - { name: host, context: { cluster: host, user: admin } }
clusters:
  - { name: compose, cluster: { server: 'https://kubernetes:6443', insecure-skip-tls-verify: true } }
  - { name: host, cluster: { server: 'https://127.0.0.1:6443', insecure-skip-tls-verify: true } }
users:
  - { name: admin, user: { token: simulated } }
