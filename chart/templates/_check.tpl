{{/* Refuses values that would install a pod that cannot work, and names all of them at once. */}}
{{- define "lotse.check" -}}
{{- $errors := list }}
{{- if not (has .Values.kind (list "Deployment" "DaemonSet")) }}
{{- $errors = printf "kind is %q: it must be Deployment or DaemonSet" (toString .Values.kind) | append $errors }}
{{- end }}
{{- if not (has (.Values.mode | default "") (list "" "observe")) }}
{{- $errors = printf "mode is %s: it must be observe, or empty for a Lotse that writes" (toJson .Values.mode) | append $errors }}
{{- end }}
{{- range $check := list "lotse.checkImage" "lotse.checkEnv" "lotse.checkSwitches" "lotse.checkState" }}
{{- $errors = include $check $ | splitList "\n" | compact | concat $errors }}
{{- end }}
{{- $limit := ((.Values.resources).limits).memory }}
{{- if and $limit (not (include "lotse.isEnoughMemory" $limit)) }}
{{- $errors = printf "resources.limits.memory is %v, too little for Lotse and its Temporal: drop the limit, or give at least 400Mi" $limit | append $errors }}
{{- end }}
{{- if and (.Values.pools).enabled (not .Values.autoscaler.enabled) }}
{{- $errors = append $errors "pools.enabled is true, but autoscaler.enabled is not: set it, and name the pools' ConfigMap in autoscaler.configMap. The cluster-autoscaler itself is not needed" }}
{{- end }}
{{- with .Values.autoscaler }}
{{- if and .enabled (not .configMap) }}
{{- $errors = append $errors "autoscaler.configMap is empty: name the ConfigMap with the node groups, or set autoscaler.enabled=false" }}
{{- end }}
{{- if and .enabled .bootScriptSecrets (not (kindIs "slice" .bootScriptSecrets)) }}
{{- $errors = printf "autoscaler.bootScriptSecrets is %s: it must be a list of names" (toJson .bootScriptSecrets) | append $errors }}
{{- end }}
{{- if and .enabled .version (not (kindIs "string" .version)) }}
{{- $errors = printf "autoscaler.version is the number %v: quote it, for YAML reads 1.30 as 1.3" .version | append $errors }}
{{- end }}
{{- end }}
{{- if $errors }}
{{- prepend $errors "These values cannot work:" | join "\n- " | fail }}
{{- end }}
{{- end }}

{{/* Each of these checks prints a line for an error. */}}
{{- define "lotse.checkImage" -}}
{{- with .Values.image }}
{{- if not .repository }}
image.repository is empty: name your build of Lotse's image
{{- else if hasSuffix "hetznercloud/hcloud-cloud-controller-manager" .repository }}
image.repository is {{ quote .repository }}, which is HCCM: name your build of Lotse's image
{{- end }}
{{- if and .digest (not (regexMatch "^sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$" (toString .digest))) }}
image.digest is {{ toJson .digest }}: it must be sha256: and 64 hexadecimal digits
{{- end }}
{{- end }}
{{- end }}

{{- define "lotse.checkEnv" -}}
{{- $sources := dict }}
{{- if .Values.networking.enabled }}
{{- $_ := set $sources "networking.network" .Values.networking.network }}
{{- end }}
{{- if kindIs "map" (.Values.env | default dict) }}
{{- range $name, $source := .Values.env }}
{{- $_ := set $sources (print "env." $name) $source }}
{{- end }}
{{- else }}
env is a {{ kindIs "slice" .Values.env | ternary "list" "single value" }}: it must map names to values, as in env: {HCLOUD_DEBUG: true}
{{- end }}
{{- range $path, $given := $sources }}
{{- $source := kindIs "map" $given | ternary $given (dict "value" $given) }}
{{- if has (kindOf $source.value) (list "map" "slice") }}
{{ $path }} is {{ toJson $source.value }}: it must be one value, so quote it
{{- else if not (kindIs "map" ($source.valueFrom | default dict)) }}
{{ $path }}.valueFrom is no map: give it a secretKeyRef, or use value
{{- else if kindIs "invalid" $source.value }}
{{- range omit $source "name" "value" "valueFrom" | keys | sortAlpha }}
{{ $path }} has the key {{ quote . }}: it takes value or valueFrom
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* To a template, any text is true. */}}
{{- define "lotse.checkSwitches" -}}
{{- range $path := list "addressAgent.enabled" "autoscaler.enabled" "fence.enabled" "hostNetwork" "monitoring.dashboard.enabled" "monitoring.enabled" "monitoring.podMonitor.enabled" "monitoring.prometheusRule.enabled" "networking.enabled" "pools.enabled" "rbac.create" "rbac.portForward" "reloadCredentials" "repair.enabled" "robot.enabled" }}
{{- $value := $.Values }}
{{- range splitList "." $path }}{{ $value = index ($value | default dict) . }}{{ end }}
{{- if and (kindIs "string" $value) (has (toString $value | lower) (list "false" "no" "off" "0")) }}
{{ $path }} is the text {{ quote $value }}, which would count as true: write false, without quotes
{{- end }}
{{- end }}
{{- end }}

{{- define "lotse.checkState" -}}
{{- $persistence := .Values.persistence | default dict }}
{{- if gt (list $persistence.hostPath $persistence.existingClaim (include "lotse.givenStateVolume" .) | compact | len) 1 }}
/var/lib/lotse has several volumes: keep one of persistence.hostPath, persistence.existingClaim and the entry in extraVolumes
{{- end }}
{{- if and $persistence.hostPath (not (isAbs (toString $persistence.hostPath))) }}
persistence.hostPath is {{ toJson $persistence.hostPath }}: it must be an absolute path, such as /var/lib/lotse
{{- end }}
{{- $claim := (include "lotse.stateVolume" . | fromYaml).persistentVolumeClaim }}
{{- if and $claim (or (eq (toString .Values.kind) "DaemonSet") (gt (int .Values.replicaCount) 1)) }}
the claim {{ quote $claim.claimName }} can hold the database of one pod only: run one replica, or use persistence.hostPath
{{- end }}
{{- end }}

{{/* Not empty if this quantity is at least 400Mi. One in an unusual notation passes. */}}
{{- define "lotse.isEnoughMemory" -}}
{{- $text := kindIs "string" . | ternary . (toString (int64 .)) }}
{{- $number := regexFind "^[0-9.]+" $text }}
{{- $bytesIn := dict "" 1 "k" 1000 "Ki" 1024 "M" 1000000 "Mi" 1048576 "G" 1000000000 "Gi" 1073741824 }}
{{- $unit := get $bytesIn (trimPrefix $number $text) }}
{{- if or (not $unit) (ge (mulf $number $unit) (mulf 400 1048576)) }}true{{ end }}
{{- end }}
