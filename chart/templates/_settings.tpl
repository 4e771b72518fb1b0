{{/* Election stays on for one replica too: a pod on a Node that has gone silent may still be running. */}}
{{- define "lotse.args" -}}
{{- $args := .Values.args | default dict }}
{{- if include "lotse.observes" . }}
{{- $args = set (omit $args "secure-port") "leader-elect" false }}
{{- end -}}
- run
{{- range $name, $value := $args }}
{{- if not (kindIs "invalid" $value) }}
- {{ eq (toString $value) "" | ternary (print "--" $name) (print "--" $name "=" (include "lotse.text" $value)) | quote }}
{{- end }}
{{- end }}
{{- if .Values.networking.enabled }}
- {{ print "--cluster-cidr=" .Values.networking.clusterCIDR | quote }}
{{- end }}
{{- end }}

{{/* A variable's `value` or `valueFrom`. Helm merges a given `value` with the default's `valueFrom`: the `value` was meant. */}}
{{- define "lotse.source" -}}
{{- $source := kindIs "map" . | ternary . (dict "value" .) }}
{{- if kindIs "invalid" $source.value }}
{{- pick $source "valueFrom" | toYaml }}
{{- else }}
{{- dict "value" (include "lotse.text" $source.value) | toYaml }}
{{- end }}
{{- end }}

{{/* `env`, rendered and without what null has dropped. */}}
{{- define "lotse.givenEnv" -}}
{{- range $name, $given := .Values.env }}
{{- $source := include "lotse.source" $given }}
{{- if fromYaml $source }}
{{ quote $name }}: {{- tpl $source $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The secretKeyRef of each credential that is mounted as a file. Lotse needs a named file to exist, so never an optional one. */}}
{{- define "lotse.credentialFiles" -}}
{{- $env := include "lotse.givenEnv" . | fromYaml }}
{{- range $name := list "HCLOUD_TOKEN" "ROBOT_USER" "ROBOT_PASSWORD" }}
{{- $ref := ((get $env $name | default dict).valueFrom).secretKeyRef }}
{{- if and $.Values.reloadCredentials $ref (not $ref.optional) (not (hasKey $env (print $name "_FILE"))) }}
{{ $name }}: {{ toJson $ref }}
{{- end }}
{{- end }}
{{- end }}

{{/* The variables that other values stand for. */}}
{{- define "lotse.impliedEnv" -}}
{{- range $name, $_ := include "lotse.credentialFiles" . | fromYaml }}
{{ $name }}_FILE: { value: /etc/lotse/credentials/{{ $name }} }
{{- end }}
{{- if .Values.networking.enabled }}
HCLOUD_NETWORK: {{- tpl (include "lotse.source" .Values.networking.network) . | nindent 2 }}
{{- end }}
{{- if not .Values.monitoring.enabled }}
HCLOUD_METRICS_ENABLED: { value: "false" }
{{- end }}
{{- if include "lotse.observes" . }}
{{- $address := (get (include "lotse.givenEnv" . | fromYaml) "HCLOUD_METRICS_ADDRESS" | default dict).value | default "" }}
LOTSE_MODE: { value: observe }
HCLOUD_METRICS_ADDRESS: { value: {{ printf "%s:%d" (regexReplaceAll ":[0-9]*$" $address "") (int .Values.observePorts.metrics) | quote }} }
LOTSE_TEMPORAL_PORT: { value: {{ quote .Values.observePorts.temporal }} }
LOTSE_TEMPORAL_UI_PORT: { value: {{ quote .Values.observePorts.temporalUI }} }
{{- end }}
{{- include "lotse.addressEnv" . }}
{{- if .Values.robot.enabled }}
ROBOT_ENABLED: { value: "true" }
{{- end }}
{{- include "lotse.repairEnv" . }}
{{- if (.Values.pools).enabled }}
LOTSE_POOLS: { value: "true" }
{{- end }}
{{- if or (.Values.pools).enabled (include "lotse.fencesOrRepairs" .) }}
NODE_NAME: { valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
{{- end }}
{{- if .Values.autoscaler.enabled }}
{{- range $field := list "configMap" "namespace" "deployment" "version" }}
{{- with get $.Values.autoscaler $field }}
LOTSE_AUTOSCALER_{{ upper $field }}: { value: {{ quote . }} }
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* As in HCCM's chart, an implied variable comes last and wins. Each is named once, or server-side apply would refuse the pod. */}}
{{- define "lotse.env" -}}
{{- $given := include "lotse.givenEnv" . | fromYaml }}
{{- $implied := include "lotse.impliedEnv" . | fromYaml }}
{{- range keys $implied (include "lotse.credentialFiles" . | fromYaml) }}
{{- $_ := unset $given . }}
{{- end }}
{{- range list $given $implied }}
{{- range $name, $source := . }}
{{- /* hetzner-k3s looks for the line `- name: ROBOT_USER`, without quotes. */}}
{{ set $source "name" $name | list | toYaml }}
{{- end }}
{{- end }}
{{- end }}
