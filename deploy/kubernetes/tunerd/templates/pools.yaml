{{- range $name, $given := .Values.pools }}
{{- $group := mergeOverwrite (deepCopy $.Values.common) (deepCopy $.Values.poolDefaults) (deepCopy $given) }}
{{- $gpus := int $group.gpu.count }}
{{- $devices := $group.class | default (eq $gpus 0 | ternary "cpu" "gpu") }}
{{- $pool := dict "root" $ "component" (print "pool-" $name) "group" $group "devices" $devices "gpus" $gpus }}
{{- $scaler := $group.scaling.scaler }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tunerd.metadata" $pool | nindent 2 }}
spec:
  {{- if eq $scaler "none" }}
  replicas: {{ $group.replicas }}
  {{- end }}
  # A new pod may need the GPU that an old one holds.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}
  {{- include "tunerd.pods" $pool | nindent 2 }}
{{- if ne $scaler "none" }}
{{- if not $group.class }}
{{- fail (printf "pools.%s.class must say whose queue to scale on" $name) }}
{{- end }}
{{- if gt (int $group.scaling.min) (int $group.scaling.max) }}
{{- fail (printf "pools.%s.scaling.min is above its max" $name) }}
{{- end }}
---
{{ include (print "tunerd." $scaler) $pool }}
{{- end }}
{{- end }}
