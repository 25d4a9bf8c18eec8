{{- define "ini" }}
{{- range $section, $options := . }}
[{{ $section }}]
{{- range $name, $value := $options }}
{{- range kindIs "map" $value | ternary (dig "values" list (kindIs "map" $value | ternary $value dict)) (list $value) }}
{{ $name }} = {{ . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- $overrides := dig "overrides" "nova_compute" dict .Values.conf }}
{{- range $index, $entry := concat (dig "labels" list $overrides) (dig "hosts" list $overrides) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: override-{{ $index }}
  labels:
    {{- if $entry.label }}
    {{ $entry.label.key }}: {{ first $entry.label.values | toJson }}
    {{- else }}
    host: {{ toJson $entry.name }}
    {{- end }}
data:
  nova.conf: {{ mergeOverwrite (deepCopy $.Values.conf.nova) $entry.conf.nova | include "ini" | toJson }}
{{- end }}
