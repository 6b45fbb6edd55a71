url: https://fleetmend.example.com
existingSecret: forwarder-token
protectedNamespaces:
  - vault
forwarder:
  statusKinds:
    - widgets.example.com
  maxLogStreams: 50
agent:
  enabled: true
  mode: enforce
  namespaces:
    - shop-*
  secretSources:
    - name: web-pair
      match:
        name: "{app}-pair"
      selfSigned:
        dnsNames:
          - "{app}.{namespace}"
        days: 9
    - name: login
      match:
        name: login
      copy:
        namespace: library
        sync: true
  replicas: 2
repairer:
  readNamespaces:
    - shop
  repairs:
    rbac:
      enabled: true
      escalate: true
    token:
      enabled: true
    secretType:
      enabled: true
    missingSecret:
      enabled: true
    serviceAccount:
      enabled: true
    imagePull:
      enabled: true
