apiVersion: apps/v1
kind: Deployment
metadata:
  name: echo
spec:
  replicas: 2
  selector:
    matchLabels: { app: echo }
  template:
    metadata:
      labels: { app: echo }
    spec:
      containers:
        - name: echo
          image: traefik/whoamiudp:v0.2
          ports:
            - { containerPort: 8080, protocol: UDP }
---
apiVersion: v1
kind: Service
metadata:
  name: echo
  annotations:
    lotse/floating-ip: auto
spec:
  type: LoadBalancer
  selector: { app: echo }
  ports:
    - { name: echo, protocol: UDP, port: 7000, targetPort: 8080 }
