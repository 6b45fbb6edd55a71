{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- range $component := ternary (list "forwarder" "agent") (list "forwarder") (not (empty .Values.agent.enabled)) }}
{{- $name := printf "%s-%s-metrics" (include "fleetmend.name" $) $component | trunc 63 | trimSuffix "-" }}
{{- $labels := include "fleetmend.labels" (list $ $component) }}
{{- $selector := include "fleetmend.selector" (list $ $component) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  # A pod that is not ready is the one whose metrics are wanted most.
  publishNotReadyAddresses: true
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: metrics, port: 80, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- merge (dict) ($monitor.labels | default dict) (fromYaml $labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  endpoints:
    - { port: metrics, interval: {{ quote $monitor.interval }} }
{{- end }}
{{- end }}
