{{- define "lotse.pod" -}}
{{- $files := include "lotse.credentialFiles" . | fromYaml -}}
{{- $state := include "lotse.stateVolume" . | fromYaml -}}
serviceAccountName: {{ include "lotse.name" . }}
# A Service named lotse-temporal would otherwise set LOTSE_TEMPORAL_PORT.
enableServiceLinks: false
{{- if include "lotse.hostNetwork" . }}
hostNetwork: true
{{- end }}
{{- $plain := dict
  "affinity" (include "lotse.affinity" . | fromYaml)
  "dnsConfig" .Values.dnsConfig
  "dnsPolicy" .Values.dnsPolicy
  "imagePullSecrets" .Values.image.pullSecrets
  "nodeSelector" (include "lotse.textMap" .Values.nodeSelector | fromYaml)
  "priorityClassName" .Values.priorityClassName
  "securityContext" (include "lotse.podSecurityContext" . | fromYaml)
}}
{{- range $field, $value := $plain }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
tolerations:
  # The first three are on every Node of a new cluster until Lotse and the CNI have run.
  - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
  - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
  - { key: node.kubernetes.io/not-ready, operator: Exists }
  - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
  - { key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule }
  - { key: CriticalAddonsOnly, operator: Exists }
  # Kubernetes would wait five minutes before it replaced the pod of a silent Node, and nothing would fail over meanwhile.
  - { key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5 }
  {{- with .Values.additionalTolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- if $state.hostPath }}
initContainers: {{- include "lotse.ownHostPath" . | nindent 2 }}
{{- end }}
containers:
  - name: lotse
    {{- include "lotse.image" . | trim | nindent 4 }}
    args: {{- include "lotse.args" . | nindent 6 }}
    env: {{- include "lotse.env" . | trim | nindent 6 }}
    {{- with include "lotse.portAndProbes" . }}
    {{- trim . | nindent 4 }}
    {{- end }}
    {{- with .Values.resources }}
    resources: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with .Values.securityContext }}
    securityContext: {{- toYaml . | nindent 6 }}
    {{- end }}
    volumeMounts:
      {{- if not (include "lotse.givenStateMount" .) }}
      - { name: lotse-state, mountPath: /var/lib/lotse }
      {{- end }}
      {{- if $files }}
      - { name: lotse-credentials, mountPath: /etc/lotse/credentials, readOnly: true }
      {{- end }}
      {{- with .Values.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  {{- if not (include "lotse.givenStateVolume" .) }}
  - {{ toJson $state }}
  {{- end }}
  {{- if $files }}
  - name: lotse-credentials
    projected:
      sources:
        {{- range $variable, $ref := $files }}
        - secret:
            name: {{ $ref.name | quote }}
            items: [{ key: {{ $ref.key | quote }}, path: {{ $variable }} }]
        {{- end }}
  {{- end }}
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Not empty if the pod is on the host's network. */}}
{{- define "lotse.hostNetwork" -}}
{{- if kindIs "invalid" .Values.hostNetwork | ternary .Values.networking.enabled .Values.hostNetwork }}true{{ end }}
{{- end }}

{{/* Replicas prefer different Nodes. With a lasting database they must, even in a rollout, or two Temporals would open one file. */}}
{{- define "lotse.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "lotse.selectorLabels" . | fromYaml)) }}
{{- $state := include "lotse.stateVolume" . | fromYaml }}
{{- if or $state.hostPath $state.persistentVolumeClaim }}
{{- $required := append (($affinity.podAntiAffinity).requiredDuringSchedulingIgnoredDuringExecution | default list) $term }}
{{- $affinity = mergeOverwrite $affinity (dict "podAntiAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" $required)) }}
{{- else if and (not $affinity) (eq .Values.kind "Deployment") }}
{{- $preferred := list (dict "weight" 100 "podAffinityTerm" $term) }}
{{- $affinity = dict "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $preferred) }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}

{{/* Follows HCLOUD_METRICS_*. A probe that cannot reach the port would restart the pod for ever, so in doubt there is none. */}}
{{- define "lotse.portAndProbes" -}}
{{- $env := merge (include "lotse.impliedEnv" . | fromYaml) (include "lotse.givenEnv" . | fromYaml) }}
{{- $switch := get $env "HCLOUD_METRICS_ENABLED" | default (dict "value" "true") }}
{{- $address := (get $env "HCLOUD_METRICS_ADDRESS" | default (dict "value" ":8233")).value | toString }}
{{- $port := regexFind ":[1-9][0-9]*$" $address | trimPrefix ":" }}
{{- if and .Values.monitoring.enabled $port (has (toString $switch.value | lower) (list "1" "t" "true")) }}
ports:
  - { name: metrics, containerPort: {{ $port }} }
{{- $host := trimSuffix (print ":" $port) $address | trimAll "[]" }}
{{- $isEverywhere := has $host (list "" "0.0.0.0" "::") }}
{{- $isHostLoopback := and (include "lotse.hostNetwork" .) (has $host (list "127.0.0.1" "::1" "localhost")) }}
{{- if or $isEverywhere $isHostLoopback }}
{{- $target := $isEverywhere | ternary "port: metrics" (printf "port: metrics, host: %q" $host) }}
startupProbe:
  httpGet: { path: /healthz, {{ $target }} }
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: { path: /healthz, {{ $target }} }
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, {{ $target }} }
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
{{- end }}
{{- end }}
