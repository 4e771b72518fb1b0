apiVersion: v1
kind: Service
metadata:
  name: database
  annotations:
    load-balancer.hetzner.cloud/name: database
    load-balancer.hetzner.cloud/type: lb11
    load-balancer.hetzner.cloud/disable-public-network: 'true'
    load-balancer.hetzner.cloud/use-private-ip: 'true'
spec:
  type: LoadBalancer
  selector: { app: postgres }
  ports:
    - { name: postgres, port: 5432 }
