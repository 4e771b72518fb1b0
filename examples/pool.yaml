apiVersion: v1
kind: Secret
metadata:
  name: workers-cloud-init
  namespace: kube-system
stringData:
  cloud-init: |
    #!/bin/sh
    curl -sfL https://get.k3s.io | K3S_URL=https://10.0.0.2:6443 K3S_TOKEN=your-join-token \
      sh -s - agent --kubelet-arg=cloud-provider=external
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: autoscaler-groups
  namespace: kube-system
data:
  groups.yaml: |
    pools:
      - name: workers
        min: 2
        max: 5
        serverType: cx23
        location: fsn1
        image: ubuntu-24.04
        fallback:
          - location: nbg1
