{{/* The templates here take {root, component, group, devices, gpus}. `group` is `front` or a pool,
merged over `common`, and `gpus` says how many of group.gpu.resource a pod gets. */}}

{{/* The flags that the chart decides, and then the group's settings. */}}
{{- define "tunerd.args" -}}
{{- $values := .root.Values -}}
- --listen=0.0.0.0:7150
- --node-name=$(POD_NAME)
- --devices={{ .devices }}
- --admin-token-file=/run/secrets/tunerd/admin-token
{{- with $values.store.url }}
- {{ print "--store=" . | quote }}
{{- end }}
{{- if $values.store.password.secret }}
- --store-password-file=/run/secrets/tunerd/store-password
{{- end }}
{{- if $values.tls.secret }}
- --tls-cert=/run/secrets/tunerd/tls.crt
- --tls-key=/run/secrets/tunerd/tls.key
{{- end }}
{{- range $name, $value := .group.settings }}
{{- if regexMatch "^(listen|node.name|devices|store|store.password.file|admin.*|tls.*|exit.when.idle)$" (lower $name) }}
{{- fail (printf "the chart decides the setting %s" $name) }}
{{- end }}
{{- /* As JSON, a large number has no exponent. */}}
- {{ printf "--%s=%s" $name (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
{{- end }}
{{- end -}}

{{- define "tunerd.env" -}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- {name: TMPDIR, value: /tmp}
{{- with .root.Values.store.urlFrom }}
{{- if .secret }}
- name: TUNERD_STORE
  valueFrom: {secretKeyRef: {name: {{ quote .secret }}, key: {{ quote .key }}}}
{{- end }}
{{- end }}
{{- if not .gpus }}
{{- /* CUDA's images ask NVIDIA's runtime for every GPU of the machine. */}}
- {name: NVIDIA_VISIBLE_DEVICES, value: void}
{{- end }}
{{- with .group.env }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "tunerd.container" -}}
{{- $image := mergeOverwrite (deepCopy .root.Values.image) (.group.image | default dict) -}}
{{- $tag := $image.tag | default .root.Chart.AppVersion -}}
{{- $scheme := empty .root.Values.tls.secret | ternary "HTTP" "HTTPS" -}}
{{- $resources := deepCopy (.group.resources | default dict) -}}
{{- if .gpus }}
{{- $resources = mergeOverwrite $resources (dict "limits" (dict .group.gpu.resource .gpus)) -}}
{{- end -}}
name: tunerd
image: {{ printf "%s:%s" $image.repository (toJson $tag | trimAll "\"") | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
args:
  {{- include "tunerd.args" . | nindent 2 }}
env:
  {{- include "tunerd.env" . | nindent 2 }}
ports:
  - {name: api, containerPort: 7150}
resources: {{ toJson $resources }}
securityContext: {{ toJson .group.securityContext }}
terminationMessagePolicy: FallbackToLogsOnError
# It listens once the drivers have started and the store is migrated.
startupProbe:
  httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
  periodSeconds: 2
  failureThreshold: 300
# A restart would not bring the database back, and would lose the lookups in memory.
livenessProbe:
  httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
  timeoutSeconds: 10
  periodSeconds: 20
readinessProbe:
  httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
  timeoutSeconds: 5
  periodSeconds: 10
{{- if eq .component "front" }}
# Requests still come until the Service has dropped the pod. A pool's node hands its job back at once.
lifecycle:
  preStop: {sleep: {seconds: 5}}
{{- end }}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  - {name: secrets, mountPath: /run/secrets/tunerd, readOnly: true}
  {{- with .group.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{- define "tunerd.volumes" -}}
{{- $values := .root.Values -}}
- name: scratch
  emptyDir: {sizeLimit: {{ quote .group.scratchSize }}}
- name: secrets
  projected:
    defaultMode: 288 # 0440
    sources:
      {{- range $path, $from := dict "admin-token" $values.adminToken "store-password" $values.store.password }}
      {{- if $from.secret }}
      - secret: {name: {{ quote $from.secret }}, items: [{key: {{ quote $from.key }}, path: {{ $path }}}]}
      {{- end }}
      {{- end }}
      {{- with $values.tls.secret }}
      - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
      {{- end }}
{{- with .group.volumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* A Deployment's selector and template. */}}
{{- define "tunerd.pods" -}}
{{- $tolerations := .group.tolerations | default list -}}
{{- if .gpus }}
{{- $tolerations = append $tolerations (dict "key" .group.gpu.resource "operator" "Exists" "effect" "NoSchedule") -}}
{{- end -}}
selector:
  matchLabels:
    {{- include "tunerd.selector" . | nindent 4 }}
template:
  metadata:
    labels: {{ merge (include "tunerd.selector" . | fromYaml) (.group.podLabels | default dict) | toJson }}
    {{- with .group.podAnnotations }}
    annotations: {{ toJson . }}
    {{- end }}
  spec:
    automountServiceAccountToken: false
    # They would come as variables named TUNERD_..., which the daemon reads as settings.
    enableServiceLinks: false
    terminationGracePeriodSeconds: 30
    securityContext: {{ toJson .group.podSecurityContext }}
    {{- $placement := pick .group "nodeSelector" "affinity" "priorityClassName" "runtimeClassName" }}
    {{- range $key, $value := merge $placement (dict "tolerations" $tolerations "imagePullSecrets" .root.Values.imagePullSecrets) }}
    {{- if $value }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
    {{- end }}
    {{- if eq .component "front" }}
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "tunerd.selector" . | nindent 12 }}
    {{- end }}
    containers:
      - {{- include "tunerd.container" . | nindent 8 }}
    volumes:
      {{- include "tunerd.volumes" . | nindent 6 }}
{{- end -}}
