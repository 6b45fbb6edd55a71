publicUrl: https://fleetmend.example.com
existingSecret: settings
policy:
  graceSeconds: 600
  rules:
    - match:
        repair: missing-secret
      action: auto
  budgets:
    perClusterPerHour: 50
    perFleetPerHour: 500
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
  scan:
    intervalSeconds: 2592000
persistence:
  size: 20Gi
  storageClassName: fast
tls:
  existingSecret: tls
ingress:
  enabled: true
  host: fleetmend.example.com
  tlsSecret: tls
proxy:
  url: http://proxy.example
serviceMonitor:
  enabled: true
  tokenSecret: read
