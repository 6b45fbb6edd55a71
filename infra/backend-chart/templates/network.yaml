{{- $name := include "backend.name" . }}
{{- $scheme := include "backend.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "backend.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "backend.selector" . | nindent 4 }}
  ports:
    - { name: {{ $scheme }}, appProtocol: {{ $scheme }}, port: {{ int .Values.service.port }}, targetPort: api }
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "Set ingress.host to the name that people and clusters will use." .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "backend.metadata" $ | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: {{ $name }}, port: { name: {{ $scheme }} } } } }
{{- end }}
{{- end }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- merge (dict) (.labels | default dict) (include "backend.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "backend.selector" $ | nindent 6 }}
  endpoints:
    - port: {{ $scheme }}
      scheme: {{ $scheme }}
      interval: {{ quote .interval }}
      authorization:
        credentials: { name: {{ required "Set serviceMonitor.tokenSecret. The metrics need a token of the scope read." .tokenSecret | quote }}, key: token }
      {{- with .tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
