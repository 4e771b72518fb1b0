{{/* Refuses values that would install a pod that cannot work, and names all of them at once. */}}
{{- define "lotse.check" -}}
{{- $errors := list }}
{{- if not (has .Values.kind (list "Deployment" "DaemonSet")) }}
{{- $errors = printf "kind is %q: it must be Deployment or DaemonSet" (toString .Values.kind) | append $errors }}
{{- end }}
{{- if hasSuffix "hetznercloud/hcloud-cloud-controller-manager" .Values.image.repository }}
{{- $errors = printf "image.repository is %q, which is HCCM: name your build of Lotse's image" .Values.image.repository | append $errors }}
{{- end }}
{{- $limit := ((.Values.resources).limits).memory }}
{{- if and $limit (not (include "lotse.isEnoughMemory" $limit)) }}
{{- $errors = printf "resources.limits.memory is %v, too little for Lotse and its Temporal: drop the limit, or give at least 512Mi" $limit | append $errors }}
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

{{/* Not empty if this quantity is at least 512Mi. One in an unusual notation passes. */}}
{{- define "lotse.isEnoughMemory" -}}
{{- $text := kindIs "string" . | ternary . (toString (int64 .)) }}
{{- $number := regexFind "^[0-9.]+" $text }}
{{- $bytesIn := dict "" 1 "k" 1000 "Ki" 1024 "M" 1000000 "Mi" 1048576 "G" 1000000000 "Gi" 1073741824 }}
{{- $unit := get $bytesIn (trimPrefix $number $text) }}
{{- if or (not $unit) (ge (mulf $number $unit) (mulf 512 1048576)) }}true{{ end }}
{{- end }}
