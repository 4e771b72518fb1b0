# The permissions that Lotse needs beyond HCCM's ClusterRole, for a Lotse that runs in HCCM's own manifest or chart.
# Lotse's chart grants them by itself. See docs/migration.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lotse-image-swap
rules:
  # To see `lotse pause`, and to tell this cluster's load balancers from those of other clusters in the project.
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get, list, watch]
  # To take a target out, or move an address, when a Service's last pod leaves a Node.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # To see that pods and volumes have left a fenced Node. Drop these two if you use neither fencing nor repair.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lotse-image-swap
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lotse-image-swap }
subjects:
  - { kind: ServiceAccount, name: hcloud-cloud-controller-manager, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lotse-image-swap
  namespace: kube-system
rules:
  # To hold writes back while an HCCM still runs, and for `lotse doctor` to name it.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [list]
  # To keep `lotse history` when the pod is replaced.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames:
      - lotse-history-0
      - lotse-history-1
      - lotse-history-2
      - lotse-history-3
      - lotse-history-4
      - lotse-history-5
      - lotse-history-6
      - lotse-history-7
      - lotse-history-8
      - lotse-history-9
      - lotse-history-10
      - lotse-history-11
      - lotse-history-12
      - lotse-history-13
      - lotse-history-14
      - lotse-history-15
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lotse-image-swap
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: lotse-image-swap }
subjects:
  - { kind: ServiceAccount, name: hcloud-cloud-controller-manager, namespace: kube-system }
