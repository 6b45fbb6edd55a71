# The back end's URL. Required.
url: ""

# An HTTP or HTTPS proxy that allows CONNECT, for an https back end. If its URL holds a password, put that URL under the
# key "url" of a Secret.
proxy:
  url: ""
  existingSecret: ""
  # As NO_PROXY. The API server is always called directly.
  noProxy: ""
# PEM certificates to trust for the back end and the proxy, besides the public CAs.
privateCa: ""

# The forwarder's token, under the key "token" of a Secret. Name a Secret of your own, or give the token and the chart
# makes one. With neither, "fleetmend cluster add" makes it, and the pod waits until then.
existingSecret: ""
clusterToken: ""

# For the forwarder and the agent. Build it from infra/Dockerfile, and push it where the cluster can pull it.
image:
  repository: fleetmend-forwarder
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  # Takes the place of any registry that image.repository names.
  imageRegistry: ""

# On every object, pods included.
commonLabels: {}

# For the Prometheus Operator: a Service and a ServiceMonitor for each pod.
serviceMonitor:
  enabled: false
  # Those that your Prometheus selects ServiceMonitors by.
  labels: {}
  interval: 60s

forwarder:
  # Logs are followed for pods that match any of these, and for pods and namespaces labelled fleetmend.io/logs=true.
  logSelectors:
    - control-plane in (controller-manager,controller)
    # Proxies are left out, because their logs hold whatever a stranger put in a request.
    - app.kubernetes.io/component in (operator,controller,manager,controller-manager),app.kubernetes.io/name notin (ingress-nginx,rke2-ingress-nginx,nginx-ingress,nginx-ingress-controller,haproxy-ingress)
    - name in (minio-operator,nats-operator)
  maxLogStreams: 100
  # Other pods are looked at when they fail, and their logs are sampled while they run. The label fleetmend.io/logs=false
  # exempts one pod or namespace.
  sampleLogs: true
  # More CRDs whose status is read, such as widgets.example.com.
  statusKinds: []
  # Your own wordings, as docs/reference/diagnoses.md describes them: [{ text: "no login in {name}", kind: secret-missing }].
  wordings: []
  heartbeatSeconds: 300
  # The API server's audit log shows every denial, whatever its client prints. docs/reference/clusters.md sets each way up.
  audit:
    # The API server's --audit-log-path. The forwarder then runs on a control-plane node, as root, to read it.
    file: ""
    webhook:
      # A Secret with the keys token, tls.crt and tls.key. Naming one switches the webhook on.
      existingSecret: ""
      # For its Service. An API server seldom resolves the cluster's DNS names, so give it a fixed address.
      clusterIP: ""
  resources:
    requests: { cpu: 10m, memory: 80Mi }
    limits: { cpu: "1", memory: 160Mi }
  # null where the platform chooses the user, as OpenShift does. The agent runs as the same.
  runAsUser: 65532
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  affinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  hostNetwork: false

# Does the back end's inspections and repairs from inside the cluster. It only dials out, and the back end holds no
# credential for the cluster. Without it, the back end calls the API server itself.
agent:
  enabled: false
  # Its limits, which hold whatever the back end says. It makes only the repairs that are on under repairer.repairs.
  mode: observe
  # * matches anything. A cluster-wide grant needs "*" itself.
  namespaces: ["*"]
  # As in policy. A source in policy works only if one of these would give the same Secret.
  secretSources: []
  # Lets it undo a repair from before the agent of which the cluster shows no mark, such as a retype whose backup has expired.
  trustEarlierRuns: false
  # To register by itself: a token with the scope enrol, given here or under the key "token" of a Secret.
  enrolment:
    clusterName: ""
    token: ""
    existingSecret: ""
  # Its token, under the key "token" of a Secret. If this is empty, enrolment or "fleetmend cluster add" makes one.
  existingSecret: ""
  replicas: 1
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { cpu: "1", memory: 256Mi }
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  affinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  hostNetwork: false

# The rights of the agent's account, or with no agent, of the account that the back end uses. It writes nothing until a
# repair is switched on.
repairer:
  enabled: true
  # Groups that get the same rights and limits, such as that of an EKS access entry.
  groups: []
  # Where it may read Secrets, and list what they might own. Empty means everywhere.
  readNamespaces: []
  # Kinds that may own a Secret from another namespace, as plural.group. It may list them.
  ownerKinds: [natsserviceroles.nats.io]
  # The kinds that the policy adds under "kinds", as plural.group. It may list them.
  extraKinds: []
  # Empty "namespaces" means everywhere but the protected ones.
  repairs:
    rbac:
      enabled: false
      namespaces: []
      # Gives escalate and bind, which any grant beyond recording Events needs.
      escalate: false
    token:
      enabled: false
      namespaces: []
    secretType:
      enabled: false
      namespaces: []
      # Where the cluster guards owner references, as OpenShift does: the kinds that own Secrets, such as deployments.apps.
      ownerKinds: []
    missingSecret:
      enabled: false
      namespaces: []
      # It may request a ServiceAccount token only for audiences that begin with one of these.
      tokenAudiences: ["nats://"]
    serviceAccount:
      enabled: false
      namespaces: []
    imagePull:
      enabled: false
      namespaces: []
    # Takes a newline off the end of a value, and puts a chain of certificates in order.
    # With "token" on as well, it has a token that the API server refuses signed again.
    secretValue:
      enabled: false
      namespaces: []
    # Replaces pods through the Eviction API: those that a repair leaves stuck, and those that hold an old value.
    restart:
      enabled: false
      namespaces: []

# Never written to, besides kube-*, fleetmend, fleetmend-system and the chart's own namespace. * matches anything.
protectedNamespaces: []

# Makes the API server itself hold the repairer to its limits. Needs Kubernetes 1.30.
admissionPolicy:
  enabled: true
