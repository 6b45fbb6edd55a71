{{- $name := include "backend.name" . }}
{{- $hasSettings := or .Values.policy .Values.privateCa }}
{{- $scheme := include "backend.scheme" . | upper }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "backend.metadata" . | nindent 2 }}
spec:
  replicas: 1
  # The old version must have let go of the volume before the new one migrates it.
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "backend.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "backend.selector" . | fromYaml) (.Values.podLabels | default dict) (include "backend.labels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/settings: {{ list .Values.policy .Values.privateCa | toJson | sha256sum | trunc 12 | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      # It has no business with the cluster that it runs in.
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: {{ .Values.hostNetwork }}
      dnsPolicy: {{ ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      securityContext:
        runAsNonRoot: true
        {{- with .Values.runAsUser }}
        runAsUser: {{ int . }}
        runAsGroup: {{ int . }}
        fsGroup: {{ int . }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: {{ .Values.persistence.existingClaim | default $name | quote }} } }
        # For SQLite's own use, and for a backup on its way out.
        - { name: tmp, emptyDir: {} }
        {{- if $hasSettings }}
        - { name: settings, configMap: { name: {{ $name }} } }
        {{- end }}
        {{- with .Values.tls.existingSecret }}
        - { name: tls, secret: { secretName: {{ quote . }} } }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        - name: backend
          image: {{ include "backend.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            # Every address, so that "kubectl port-forward" and commands in the pod reach it too.
            - --host=0.0.0.0
            {{- if .Values.policy }}
            - --policy=/settings/policy.yaml
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
          {{- with .Values.existingSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          env:
            {{- $variables := dict "FLEETMEND_PUBLIC_URL" (include "backend.publicUrl" .) "HTTPS_PROXY" .Values.proxy.url "NO_PROXY" .Values.proxy.noProxy "NODE_EXTRA_CA_CERTS" (and .Values.privateCa "/settings/ca.crt") }}
            {{- range $variable, $value := $variables }}
            {{- if $value }}
            - { name: {{ $variable }}, value: {{ quote $value }} }
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: api, containerPort: 7480 }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            {{- if $hasSettings }}
            - { name: settings, mountPath: /settings, readOnly: true }
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - { name: tls, mountPath: /tls, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          # Five minutes, for the migration of a large database.
          startupProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
