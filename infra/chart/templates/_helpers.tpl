{{- define "fleetmend.name" -}}
{{- ternary .Release.Name (printf "%s-fleetmend" .Release.Name) (contains "fleetmend" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* The account that makes repairs: the agent's, or else the one that the back end uses. */}}
{{- define "fleetmend.writer" -}}
{{ include "fleetmend.name" . }}-{{ if .Values.agent.enabled }}agent{{ else }}repairer{{ end }}
{{- end -}}

{{- define "fleetmend.agentSecret" -}}
{{ .Values.agent.existingSecret | default (print (include "fleetmend.name" .) "-agent") }}
{{- end -}}

{{- define "fleetmend.forwarderSecret" -}}
{{ .Values.existingSecret | default (print (include "fleetmend.name" .) "-forwarder") }}
{{- end -}}

{{/* global.imageRegistry takes the place of any registry that the repository names. */}}
{{- define "fleetmend.image" -}}
{{- $image := .Values.image -}}
{{- $repository := $image.repository -}}
{{- with .Values.global.imageRegistry -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") -}}
{{- end -}}
image: {{ ternary (printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion | toJson | trimAll "\"")) (printf "%s@%s" $repository $image.digest) (empty $image.digest) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end -}}

{{/* The variables with which a pod reaches the back end. */}}
{{- define "fleetmend.backendEnv" -}}
- name: FLEETMEND_URL
  value: {{ required "Set url to the address of the fleetmend back end." .Values.url | quote }}
{{- with .Values.proxy.url }}
- { name: HTTPS_PROXY, value: {{ quote . }} }
{{- end }}
{{- with .Values.proxy.existingSecret }}
- { name: HTTPS_PROXY, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: url } } }
{{- end }}
{{- with .Values.proxy.noProxy }}
- { name: NO_PROXY, value: {{ quote . }} }
{{- end }}
{{- if .Values.privateCa }}
- { name: NODE_EXTRA_CA_CERTS, value: /private-ca/ca.crt }
{{- end }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "fleetmend.selector" -}}
app.kubernetes.io/name: fleetmend
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "fleetmend.labels" -}}
{{- $root := first . -}}
{{- $own := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{ merge $own (include "fleetmend.selector" . | fromYaml) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end -}}

{{/* Takes the root, a component and its values. No label of the user's changes what a selector matches. */}}
{{- define "fleetmend.podLabels" -}}
{{- $component := initial . -}}
{{ merge (include "fleetmend.selector" $component | fromYaml) ((last .).podLabels | default dict) (include "fleetmend.labels" $component | fromYaml) | toYaml }}
{{- end -}}

{{/* Rules for kinds that are written as plural.group. Takes the kinds and the verbs. */}}
{{- define "fleetmend.kindRules" -}}
{{- range first . }}
{{- $parts := splitn "." 2 . }}
- { apiGroups: [{{ $parts._1 | quote }}], resources: [{{ $parts._0 | quote }}], verbs: {{ last $ | toJson }} }
{{- end }}
{{- end -}}

{{/* A ClusterRole of the repairer, bound in each of "namespaces", or everywhere if there are none. */}}
{{- define "fleetmend.repairerRole" -}}
{{- $name := printf "%s-repairer-%s" (include "fleetmend.name" .root) .name }}
{{- $root := .root }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "fleetmend.labels" (list $root "repairer") | nindent 4 }}
rules: {{- .rules | trim | nindent 2 }}
{{- range .namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" (empty .) }}
metadata:
  name: {{ $name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "fleetmend.labels" (list $root "repairer") | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "fleetmend.writer" $root }}, namespace: {{ quote $root.Release.Namespace }} }
  {{- range $root.Values.repairer.groups }}
  - { kind: Group, apiGroup: rbac.authorization.k8s.io, name: {{ quote . }} }
  {{- end }}
{{- end }}
{{- end -}}

{{/* In CEL: whether a repair is switched on in the request's namespace. */}}
{{- define "fleetmend.isOn" -}}
{{- if and .enabled .namespaces -}}
variables.place in {{ toJson .namespaces }}
{{- else -}}
{{ .enabled }}
{{- end -}}
{{- end -}}

{{/* The match conditions of an admission policy that holds only the repairer. */}}
{{- define "fleetmend.isRepairer" -}}
- name: is-repairer
  expression: >-
    request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "fleetmend.writer" . }}'
    {{- with .Values.repairer.groups }}
    || (has(request.userInfo.groups) && request.userInfo.groups.exists(group, group in {{ toJson . }}))
    {{- end }}
{{- end -}}
