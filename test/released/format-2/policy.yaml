graceSeconds: 600
rules:
  - match:
      namespace: observed
    action: observe
  - match:
      repair: token
      namespace: ignored
      clusterLabels:
        env: staging
    action: ignore
  - name: two-people
    match:
      namespace:
        - one-of-two
        - two-of-two
    action: approve
    approvals: 2
  - name: to-git
    match:
      namespace: pull-*
    action: pull-request
  - match:
      namespace: latched
    action: auto
  - match:
      namespace: fix-forbidden
      verbs: list
      resources:
        - pods
      scope: namespace
    action: never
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
protectedNamespaces:
  - vault
git:
  - provider: github
    url: http://127.0.0.1:1
    repository: ops/clusters-1
    path: fixes/{cluster}
slack:
  channel: C0MAIN
  approvers:
    - U0ONCALL
  routes:
    - match:
        repair: rbac
      channel: C0RBAC
sinks:
  - name: audit
    type: webhook
    url: http://127.0.0.1:1/audit
    match:
      namespace:
        - granted
        - undelivered
  - name: on-call
    type: pagerduty
    url: http://127.0.0.1:1/on-call
    match:
      repair: rbac
    states:
      - failed
teams:
  - name: shop
    namespaces:
      - shop-*
    clusterLabels:
      env: staging
    groups:
      - shop-developers
    scope: approve
    slack:
      channel: C0PROD
      approvers:
        - U0SHOP
access:
  - groups:
      - approvers
    scope: approve
rollout:
  waves:
    - name: staging
      clusterLabels:
        env: staging
    - name: prod
      clusterLabels:
        env: prod
  soakSeconds: 3600
