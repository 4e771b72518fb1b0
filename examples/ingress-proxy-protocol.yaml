apiVersion: v1
kind: Service
metadata:
  name: ingress
  annotations:
    load-balancer.hetzner.cloud/name: ingress
    load-balancer.hetzner.cloud/type: lb11
    load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'
    load-balancer.hetzner.cloud/use-private-ip: 'true'
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: { app.kubernetes.io/name: traefik }
  ports:
    - { name: http, port: 80, targetPort: web }
    - { name: https, port: 443, targetPort: websecure }
