apiVersion: v1
kind: Service
metadata:
  name: mail
  annotations:
    lotse/shared: edge
    load-balancer.hetzner.cloud/name: edge
    load-balancer.hetzner.cloud/type: lb11
spec:
  type: LoadBalancer
  selector: { app: mail }
  ports:
    - { name: imaps, port: 993 }
---
apiVersion: v1
kind: Service
metadata:
  name: mqtt
  annotations:
    lotse/shared: edge
    load-balancer.hetzner.cloud/name: edge
    load-balancer.hetzner.cloud/type: lb11
spec:
  type: LoadBalancer
  selector: { app: mqtt }
  ports:
    - { name: mqtts, port: 8883 }
