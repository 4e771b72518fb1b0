{{- $dashboard := .Values.monitoring.dashboard | default dict }}
{{- /* An observer's would have the same UID in Grafana as that of the controller beside it. */}}
{{- if and .Values.monitoring.enabled $dashboard.enabled (not (include "lotse.observes" .)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lotse.name" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- include "lotse.textMap" $dashboard.labels | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations: {{- include "lotse.textMap" . | nindent 4 }}
  {{- end }}
data:
  lotse.json: | {{- .Files.Get "dashboard.json" | nindent 4 }}
{{- end }}
