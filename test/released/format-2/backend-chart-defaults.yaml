image:
  repository: fleetmend-backend
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  imageRegistry: ""
publicUrl: ""
existingSecret: ""
policy: null
persistence:
  existingClaim: ""
  size: 10Gi
  storageClassName: ""
tls:
  existingSecret: ""
service:
  type: ClusterIP
  port: 7480
  annotations: {}
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}
proxy:
  url: ""
  noProxy: ""
privateCa: ""
serviceMonitor:
  enabled: false
  tokenSecret: ""
  labels: {}
  interval: 60s
  tlsConfig: {}
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
runAsUser: 65532
commonLabels: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
hostNetwork: false
