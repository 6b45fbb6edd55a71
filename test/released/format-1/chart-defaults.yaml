url: ""
existingSecret: ""
clusterToken: ""
image:
  repository: fleetmend-forwarder
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
forwarder:
  logSelectors:
    - control-plane in (controller-manager,controller)
    - app.kubernetes.io/component in
      (operator,controller,manager,controller-manager)
    - name in (minio-operator,nats-operator)
  maxLogStreams: 100
  statusKinds: []
  heartbeatSeconds: 300
  resources:
    requests:
      cpu: 10m
      memory: 80Mi
    limits:
      cpu: "1"
      memory: 160Mi
  runAsUser: 65532
  extraEnv: []
  podAnnotations: {}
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
protectedNamespaces: []
admissionPolicy:
  enabled: true
