{{- $monitor := .Values.monitoring.podMonitor }}
{{- if and .Values.monitoring.enabled $monitor.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "lotse.name" . }}
  namespace: {{ .Release.Namespace }}
  {{- with $monitor.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $monitor.annotations }}
  annotations:
    {{- range $key, $value := . }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
  {{- end }}
spec:
  {{- tpl (toYaml $monitor.spec) . | nindent 2 }}
  selector:
    matchLabels: {{- include "lotse.selectorLabels" . | nindent 6 }}
{{- end }}
