graceSeconds: 3600
rules:
  - match:
      namespace: observed
    action: observe
  - match:
      repair: token
      namespace: ignored
      clusterLabels:
        env: dev
    action: ignore
budgets:
  perClusterPerHour: 50
  perFleetPerHour: 500
protectedNamespaces:
  - vault
secretSources:
  - name: web-pair
    match:
      name: "{app}-pair"
    selfSigned:
      dnsNames:
        - "{app}.{namespace}"
slack:
  channel: C0MAIN
  approvers:
    - U0ONCALL
  routes:
    - match:
        repair: rbac
      channel: C0RBAC
