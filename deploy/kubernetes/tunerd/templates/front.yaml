{{- $group := mergeOverwrite (deepCopy .Values.common) (deepCopy .Values.front) }}
{{- $front := dict "root" $ "component" "front" "group" $group "devices" "none" "gpus" 0 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tunerd.metadata" $front | nindent 2 }}
spec:
  replicas: {{ $group.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- include "tunerd.pods" $front | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tunerd.metadata" $front | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tunerd.selector" $front | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tunerd.metadata" (merge (dict "suffix" "-") $front) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "tunerd.selector" $front | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
---
# While the database is away no pod is ready, yet each answers lookups from its memory.
apiVersion: v1
kind: Service
metadata:
  {{- include "tunerd.metadata" (merge (dict "suffix" "-any") $front) | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "tunerd.selector" $front | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
