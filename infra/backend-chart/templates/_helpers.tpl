{{- define "backend.name" -}}
{{- ternary .Release.Name (printf "%s-fleetmend-backend" .Release.Name) (contains "backend" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "backend.selector" -}}
app.kubernetes.io/name: fleetmend-backend
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{- define "backend.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service -}}
{{ merge $own (include "backend.selector" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end -}}

{{- define "backend.metadata" -}}
name: {{ include "backend.name" . }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "backend.labels" . | nindent 2 }}
{{- end -}}

{{- define "backend.scheme" -}}
{{ ternary "http" "https" (empty .Values.tls.existingSecret) }}
{{- end -}}

{{- define "backend.publicUrl" -}}
{{ .Values.publicUrl | default (ternary (print "https://" .Values.ingress.host) "" .Values.ingress.enabled) }}
{{- end -}}

{{- define "backend.image" -}}
{{- $image := .Values.image -}}
{{- $repository := $image.repository -}}
{{- with (.Values.global).imageRegistry -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") -}}
{{- end -}}
{{ $repository }}{{ with $image.digest }}@{{ . }}{{ else }}:{{ $image.tag | default .Chart.AppVersion | toJson | trimAll "\"" }}{{ end }}
{{- end -}}
