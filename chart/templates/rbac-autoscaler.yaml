{{- if and .Values.rbac.create .Values.autoscaler.enabled }}
{{- $name := printf "%s-autoscaler" (include "lotse.name" .) }}
{{- $writes := not (include "lotse.observes" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Values.autoscaler.namespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ .Values.autoscaler.configMap | quote }}]
    verbs: [get]
  {{- /* An empty list of names would mean every Secret. */}}
  {{- with .Values.autoscaler.bootScriptSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
  # Server-side apply names what it creates, so `create` too can be limited to this one.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [hcloud-autoscaler-config]
    verbs: [get{{ if $writes }}, create, patch{{ end }}]
  # The order in which the autoscaler tries a pool's fallbacks{{ if (.Values.pools).enabled }}, and how far each pool's rollout has come{{ end }}.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-priority-expander{{ if (.Values.pools).enabled }}, lotse-pools{{ end }}]
    verbs: [get{{ if $writes }}, create, patch{{ end }}]
  {{- with .Values.autoscaler.deployment }}
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ . | quote }}]
    verbs: [get{{ if $writes }}, patch{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Values.autoscaler.namespace }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
{{ include "lotse.subjects" . }}
{{- end }}
