{{- if .Values.rbac.create }}
{{- $name := include "lotse.name" . }}
{{- $writes := not (include "lotse.observes" .) }}
{{- $leaseNamespace := get .Values.args "leader-elect-resource-namespace" | default "kube-system" }}
{{- $leaseName := get .Values.args "leader-elect-resource-name" | default "cloud-controller-manager" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch{{ if $writes }}, patch, delete{{ end }}]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  {{- if $writes }}
  - apiGroups: [""]
    resources: [nodes/status, services/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
  # Its UID tells this cluster's load balancers from those of others in the project, and lotse/paused on it pauses Lotse.
  # RBAC allows a list or watch by name only with the field selector metadata.name=kube-system.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get, list, watch]
  # To see which Nodes have pods of a Service whose externalTrafficPolicy is Local.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
{{ include "lotse.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leases
  namespace: {{ $leaseNamespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $leaseName | quote }}, lotse-robot, lotse-workflows]
    verbs: [get{{ if $writes }}, update{{ end }}]
  {{- if $writes }}
  # RBAC cannot limit a POST by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # The record of writes that `lotse history` lists. Server-side apply names what it creates.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      {{- range until 16 }}
      - lotse-history-{{ . }}
      {{- end }}
    verbs: [get, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leases
  namespace: {{ $leaseNamespace }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leases }
{{ include "lotse.subjects" . }}
---
# The kubelets' heartbeats. They show that the Node of a Floating IP has died well before Kubernetes calls it not Ready.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-heartbeats
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-heartbeats
  namespace: kube-node-lease
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-heartbeats }
{{ include "lotse.subjects" . }}
---
# To find an HCCM that is still there: Lotse holds its changes back while one runs, and `lotse doctor` names it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-doctor
  namespace: kube-system
rules:
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-doctor
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-doctor }
{{ include "lotse.subjects" . }}
{{- end }}
