{{- define "lotse.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "lotse.selectorLabels" -}}
{{- tpl (toYaml .Values.selectorLabels) . }}
{{- end }}

{{/* Values written for HCCM's chart may call its helpers. */}}
{{- define "hcloud-cloud-controller-manager.name" }}{{ include "lotse.name" . }}{{ end }}
{{- define "hcloud-cloud-controller-manager.selectorLabels" }}{{ include "lotse.selectorLabels" . }}{{ end }}

{{- define "lotse.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "lotse.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}
