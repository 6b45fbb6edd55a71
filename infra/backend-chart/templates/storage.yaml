{{- if not .Values.persistence.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "backend.metadata" . | nindent 2 }}
  # It holds every undo, and the key to the clusters' credentials.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.persistence.size }} }
{{- end }}
{{- if or .Values.policy .Values.privateCa }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "backend.metadata" . | nindent 2 }}
data:
  {{- with .Values.policy }}
  policy.yaml: {{ ternary . (toYaml .) (kindIs "string" .) | quote }}
  {{- end }}
  {{- with .Values.privateCa }}
  ca.crt: {{ quote . }}
  {{- end }}
{{- end }}
