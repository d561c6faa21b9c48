{{/* Each takes a pool, as in _pod.tpl, and wants a device for each job that is queued or running.
A scaler that counted only the queued would stop the very pods that had just taken them. */}}

{{- define "tunerd.scaled" -}}
scaleTargetRef:
  apiVersion: apps/v1
  kind: Deployment
  name: {{ include "tunerd.name" .root }}-{{ .component }}
{{- end -}}

{{- define "tunerd.behavior" -}}
behavior:
  scaleDown: {stabilizationWindowSeconds: {{ .group.scaling.idleSeconds }}}
{{- end -}}

{{- define "tunerd.keda" -}}
{{- $keda := .root.Values.keda -}}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "tunerd.metadata" . | nindent 2 }}
spec:
  secretTargetRef:
    - parameter: token
      name: {{ required "keda.token.secret must name a Secret with a token of the role read" $keda.token.secret | quote }}
      key: {{ quote $keda.token.key }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "tunerd.metadata" . | nindent 2 }}
spec:
  {{- include "tunerd.scaled" . | nindent 2 }}
  minReplicaCount: {{ .group.scaling.min }}
  maxReplicaCount: {{ .group.scaling.max }}
  pollingInterval: {{ $keda.pollSeconds }}
  cooldownPeriod: {{ .group.scaling.idleSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      {{- include "tunerd.behavior" . | nindent 6 }}
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: {{ include "tunerd.url" (dict "root" .root "suffix" "") }}/v1/queues?device={{ .group.class }}
        valueLocation: items.0.jobs
        targetValue: {{ max 1 .gpus | quote }}
        authMode: bearer
      authenticationRef:
        name: {{ include "tunerd.name" .root }}-{{ .component }}
{{- end -}}

{{- define "tunerd.hpa" -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "tunerd.metadata" . | nindent 2 }}
spec:
  {{- include "tunerd.scaled" . | nindent 2 }}
  minReplicas: {{ max 1 .group.scaling.min }}
  maxReplicas: {{ .group.scaling.max }}
  {{- include "tunerd.behavior" . | nindent 2 }}
  metrics:
    - type: External
      external:
        metric:
          name: {{ quote .root.Values.hpa.metric }}
          selector: {matchLabels: {device: {{ quote .group.class }}}}
        target: {type: AverageValue, averageValue: {{ max 1 .gpus | quote }}}
{{- end -}}
