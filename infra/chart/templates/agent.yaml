{{- if .Values.agent.enabled }}
{{- $name := include "fleetmend.writer" . }}
{{- $labels := include "fleetmend.labels" (list . "agent") }}
{{- $agent := .Values.agent }}
{{- $enrolment := $agent.enrolment }}
{{- $enrols := or $enrolment.token $enrolment.existingSecret }}
{{- if not .Values.repairer.enabled }}
{{- fail "The agent gets its rights from the values under repairer, so repairer.enabled must be true." }}
{{- end }}
{{- if and $enrolment.token $enrolment.existingSecret }}
{{- fail "Set agent.enrolment.token or agent.enrolment.existingSecret, not both." }}
{{- end }}
{{- /* Helm drops a blank value. The agent would then work in every namespace. */}}
{{- if not (hasKey $agent "namespaces") }}
{{- fail "agent.namespaces is blank. List the namespaces, or write [] for none." }}
{{- end }}
{{- $repairs := list }}
{{- range $repair, $values := .Values.repairer.repairs }}
{{- if $values.enabled }}{{ $repairs = append $repairs (kebabcase $repair) }}{{ end }}
{{- end }}
{{- $limits := merge (dict "version" 1 "repairs" $repairs "protectedNamespaces" .Values.protectedNamespaces) (pick $agent "mode" "namespaces" "secretSources" "trustEarlierRuns") | toJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-limits
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
data:
  limits.yaml: {{ quote $limits }}
{{- with $enrolment.token }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fleetmend.name" $ }}-enrolment
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
data:
  token: {{ b64enc . | quote }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  # Its journals, one for each run.
  - { apiGroups: [''], resources: [configmaps], verbs: [get, list, create, patch, delete] }
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [{{ include "fleetmend.agentSecret" . | quote }}, {{ include "fleetmend.forwarderSecret" . | quote }}]
    verbs: [get]
  {{- if $enrols }}
  - { apiGroups: [''], resources: [secrets], verbs: [create] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $agent.replicas }}
  # So that no pod with the old limits outlasts a change.
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "fleetmend.selector" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fleetmend.podLabels" (list . "agent" $agent) | nindent 8 }}
      annotations:
        checksum/settings: {{ print $limits $enrolment.token .Values.privateCa | sha256sum | trunc 12 | quote }}
        {{- with $agent.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- if $agent.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson $agent.nodeSelector }}
      tolerations: {{ toJson $agent.tolerations }}
      {{- with $agent.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      priorityClassName: {{ quote $agent.priorityClassName }}
      securityContext:
        runAsNonRoot: true
        {{- with .Values.forwarder.runAsUser }}
        runAsUser: {{ int . }}
        runAsGroup: {{ int . }}
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: limits, configMap: { name: {{ $name }}-limits } }
        {{- if .Values.privateCa }}
        - { name: private-ca, configMap: { name: {{ include "fleetmend.name" . }}-ca } }
        {{- end }}
        {{- with $agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        - name: agent
          {{- include "fleetmend.image" . | nindent 10 }}
          args: [agent, --limits, /limits/limits.yaml, --namespace, {{ quote .Release.Namespace }}, --host, $(POD_IP), --port, '7483']
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            {{- include "fleetmend.backendEnv" . | nindent 12 }}
            - { name: FLEETMEND_AGENT_SECRET, value: {{ include "fleetmend.agentSecret" . | quote }} }
            - { name: FLEETMEND_FORWARDER_SECRET, value: {{ include "fleetmend.forwarderSecret" . | quote }} }
            {{- if $enrols }}
            - name: FLEETMEND_CLUSTER_NAME
              value: {{ required "To enrol, set agent.enrolment.clusterName." $enrolment.clusterName | quote }}
            # Optional, so that the Secret can be deleted once the cluster has enrolled.
            - name: FLEETMEND_ENROLMENT_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ $enrolment.existingSecret | default (print (include "fleetmend.name" .) "-enrolment") | quote }}, key: token, optional: true }
            {{- end }}
            {{- with $agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - { name: limits, mountPath: /limits, readOnly: true }
            {{- if .Values.privateCa }}
            - { name: private-ca, mountPath: /private-ca, readOnly: true }
            {{- end }}
            {{- with $agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 7483 }
          livenessProbe:
            httpGet: { path: /healthz, port: 7483 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 7483 }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $agent.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
{{- end }}
