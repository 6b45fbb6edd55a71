url: https://fleetmend.example.com
existingSecret: forwarder-token
protectedNamespaces:
  - vault
forwarder:
  statusKinds:
    - widgets.example.com
  maxLogStreams: 50
repairer:
  groups:
    - fleetmend-repairers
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
