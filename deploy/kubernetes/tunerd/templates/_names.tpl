{{/* Short enough that a pool's name, and KEDA's prefix for its HPA, fit in 63 characters. */}}
{{- define "tunerd.name" -}}
{{- $name := contains "tunerd" .Release.Name | ternary .Release.Name (print .Release.Name "-tunerd") -}}
{{- if gt (len $name) 32 -}}
{{- printf "%s-%s" (trunc 25 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{/* Takes {root, component}. */}}
{{- define "tunerd.selector" -}}
app.kubernetes.io/name: tunerd
app.kubernetes.io/instance: {{ quote .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{/* Takes {root, component}, and a suffix for the name if that is not the component. */}}
{{- define "tunerd.metadata" -}}
name: {{ include "tunerd.name" .root }}{{ get . "suffix" | default (print "-" .component) | trimSuffix "-" }}
namespace: {{ quote .root.Release.Namespace }}
labels:
  {{- include "tunerd.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ quote .root.Chart.AppVersion }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}

{{/* Takes {root, suffix}, and gives the address of that Service. */}}
{{- define "tunerd.url" -}}
{{- $scheme := empty .root.Values.tls.secret | ternary "http" "https" -}}
{{ $scheme }}://{{ include "tunerd.name" .root }}{{ .suffix }}.{{ .root.Release.Namespace }}.svc:{{ .root.Values.service.port }}
{{- end -}}
