# The simulator's three servers as their kubelets would register them, and a Service.
apiVersion: v1
kind: Node
metadata: { name: node-1 }
spec:
  podCIDR: 10.244.1.0/24
  taints: [{ key: node.cloudprovider.kubernetes.io/uninitialized, value: 'true', effect: NoSchedule }]
status:
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: node-2 }
spec:
  podCIDR: 10.244.2.0/24
  taints: [{ key: node.cloudprovider.kubernetes.io/uninitialized, value: 'true', effect: NoSchedule }]
status:
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: node-3 }
spec:
  podCIDR: 10.244.3.0/24
  taints: [{ key: node.cloudprovider.kubernetes.io/uninitialized, value: 'true', effect: NoSchedule }]
status:
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Service
metadata: { name: web, namespace: default }
spec:
  type: LoadBalancer
  ports: [{ port: 80 }]
