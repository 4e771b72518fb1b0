apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels: { app: hello }
  template:
    metadata:
      labels: { app: hello }
    spec:
      containers:
        - name: hello
          image: traefik/whoami:v1.11
          ports:
            - containerPort: 80
---
apiVersion: v1
kind: Service
metadata:
  name: hello
  annotations:
    load-balancer.hetzner.cloud/name: hello # optional: what Hetzner's console calls it
    load-balancer.hetzner.cloud/type: lb11
spec:
  type: LoadBalancer
  selector: { app: hello }
  ports:
    - { name: http, port: 80, targetPort: 80 }
