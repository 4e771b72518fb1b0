{{/* Not empty if fencing or repair is on, by its value or by its variable. One from a Secret or ConfigMap may be. */}}
{{- define "lotse.fencesOrRepairs" -}}
{{- $env := include "lotse.givenEnv" . | fromYaml }}
{{- range $part := list "fence" "repair" }}
{{- $given := get $env (print "LOTSE_" (upper $part)) | default dict }}
{{- if or (get $.Values $part | default dict).enabled $given.valueFrom (has (toString $given.value | lower) (list "1" "t" "true")) }}true{{ end }}
{{- end }}
{{- end }}

{{- define "lotse.repairEnv" -}}
{{- range $part := list "fence" "repair" }}
{{- $values := get $.Values $part | default dict }}
{{- if $values.enabled }}
LOTSE_{{ upper $part }}: { value: "true" }
{{- end }}
{{- range $field := list "after" "timeout" }}
{{- with get $values $field }}
LOTSE_{{ upper $part }}_{{ upper $field }}: { value: {{ quote . }} }
{{- end }}
{{- end }}
{{- end }}
{{- end }}
