# Build it from infra/Dockerfile with --target backend, and push it where the cluster can pull it.
image:
  repository: fleetmend-backend
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  # Takes the place of any registry that image.repository names.
  imageRegistry: ""

# Where people reach the console. By default https:// and ingress.host.
publicUrl: ""

# A Secret whose keys become variables: FLEETMEND_TOKEN, SLACK_BOT_TOKEN, FLEETMEND_SINK_ONCALL and so on.
# "fleetmend serve --help" lists them. Restart the pod after you change it.
existingSecret: ""

# Applied at every start, in place of whatever was applied since. Leave it empty to manage policy through the API.
# Give its keys, or its text with --set-file policy=policy.yaml.
policy: null

# SQLite needs a block device or a local disk, and not NFS. The claim outlasts "helm uninstall".
persistence:
  existingClaim: ""
  size: 10Gi
  # The cluster's default if empty.
  storageClassName: ""

# A Secret of the type kubernetes.io/tls, for the pod to serve HTTPS itself. A renewed one is taken up with no restart.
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
  # If empty, the controller's default certificate is used.
  tlsSecret: ""
  # With tls.existingSecret, tell your controller here that the Service speaks HTTPS.
  annotations: {}

# For every call out: to clusters, Slack, sinks, forges and the identity provider.
proxy:
  url: ""
  noProxy: ""
# PEM certificates to trust, besides the public CAs.
privateCa: ""

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  # A Secret with a token of the scope read, under the key "token".
  tokenSecret: ""
  labels: {}
  interval: 60s
  # With tls.existingSecret: how Prometheus checks the certificate, such as { serverName: fleetmend.example.com }.
  tlsConfig: {}

resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }
# null where the platform chooses the user, as OpenShift does.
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
