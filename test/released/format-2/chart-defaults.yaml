url: ""
proxy:
  url: ""
  existingSecret: ""
  noProxy: ""
privateCa: ""
existingSecret: ""
clusterToken: ""
image:
  repository: fleetmend-forwarder
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  imageRegistry: ""
commonLabels: {}
serviceMonitor:
  enabled: false
  labels: {}
  interval: 60s
forwarder:
  logSelectors:
    - control-plane in (controller-manager,controller)
    - app.kubernetes.io/component in
      (operator,controller,manager,controller-manager),app.kubernetes.io/name
      notin
      (ingress-nginx,rke2-ingress-nginx,nginx-ingress,nginx-ingress-controller,haproxy-ingress)
    - name in (minio-operator,nats-operator)
  maxLogStreams: 100
  statusKinds: []
  wordings: []
  heartbeatSeconds: 300
  audit:
    file: ""
    webhook:
      existingSecret: ""
      clusterIP: ""
  resources:
    requests:
      cpu: 10m
      memory: 80Mi
    limits:
      cpu: "1"
      memory: 160Mi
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
agent:
  enabled: false
  mode: observe
  namespaces:
    - "*"
  secretSources: []
  trustEarlierRuns: false
  enrolment:
    clusterName: ""
    token: ""
    existingSecret: ""
  existingSecret: ""
  replicas: 1
  resources:
    requests:
      cpu: 10m
      memory: 96Mi
    limits:
      cpu: "1"
      memory: 256Mi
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
repairer:
  enabled: true
  groups: []
  readNamespaces: []
  ownerKinds:
    - natsserviceroles.nats.io
  repairs:
    rbac:
      enabled: false
      namespaces: []
      escalate: false
    token:
      enabled: false
      namespaces: []
    secretType:
      enabled: false
      namespaces: []
      ownerKinds: []
    missingSecret:
      enabled: false
      namespaces: []
      tokenAudiences:
        - nats://
    serviceAccount:
      enabled: false
      namespaces: []
    imagePull:
      enabled: false
      namespaces: []
protectedNamespaces: []
admissionPolicy:
  enabled: true
