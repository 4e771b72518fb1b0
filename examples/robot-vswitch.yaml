apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    load-balancer.hetzner.cloud/name: shop
    load-balancer.hetzner.cloud/type: lb11
    load-balancer.hetzner.cloud/use-private-ip: 'true'
spec:
  type: LoadBalancer
  selector: { app: shop }
  ports:
    - { name: https, port: 443, targetPort: 8443 }
