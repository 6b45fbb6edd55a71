{{- if and .Values.proxy.url .Values.proxy.existingSecret }}
{{- fail "Set proxy.url or proxy.existingSecret, not both." }}
{{- end }}
{{- with .Values.privateCa }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fleetmend.name" $ }}-ca
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "fleetmend.labels" (list $ "network") | nindent 4 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
