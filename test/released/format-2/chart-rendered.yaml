---
# Source: fleetmend/templates/forwarder-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetmend-forwarder
  namespace: "fleetmend"
  labels:
    app.kubernetes.io/component: forwarder
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetmend-repairer
  namespace: "fleetmend"
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
automountServiceAccountToken: false
---
# Source: fleetmend/templates/forwarder-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-forwarder
  labels:
    app.kubernetes.io/component: forwarder
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [events, namespaces, serviceaccounts], verbs: [list, watch] }
  # It asks only for the type and metadata of Secrets, but RBAC has no narrower right than this.
  - { apiGroups: [''], resources: [pods, secrets], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [pods/log], verbs: [get] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch] }
  - { apiGroups: ["argoproj.io"], resources: ["applications"], verbs: ["list","watch"] }
  - { apiGroups: ["core.arlon.io"], resources: ["callhomeconfigs"], verbs: ["list","watch"] }
  - { apiGroups: ["cert-manager.io"], resources: ["certificates"], verbs: ["list","watch"] }
  - { apiGroups: ["config.openshift.io"], resources: ["clusteroperators"], verbs: ["list","watch"] }
  - { apiGroups: ["external-secrets.io"], resources: ["clustersecretstores"], verbs: ["list","watch"] }
  - { apiGroups: ["external-secrets.io"], resources: ["externalsecrets"], verbs: ["list","watch"] }
  - { apiGroups: ["source.toolkit.fluxcd.io"], resources: ["gitrepositories"], verbs: ["list","watch"] }
  - { apiGroups: ["helm.toolkit.fluxcd.io"], resources: ["helmreleases"], verbs: ["list","watch"] }
  - { apiGroups: ["cert-manager.io"], resources: ["issuers"], verbs: ["list","watch"] }
  - { apiGroups: ["kustomize.toolkit.fluxcd.io"], resources: ["kustomizations"], verbs: ["list","watch"] }
  - { apiGroups: ["bitnami.com"], resources: ["sealedsecrets"], verbs: ["list","watch"] }
  - { apiGroups: ["external-secrets.io"], resources: ["secretstores"], verbs: ["list","watch"] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-inspect
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  - { apiGroups: [''], resources: [serviceaccounts, resourcequotas], verbs: [get, list] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [get, list] }
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list] }
  # To tell whether a challenge's Secret belongs in its own namespace or in cert-manager's.
  - { apiGroups: [acme.cert-manager.io], resources: [challenges], verbs: [get] }
  # To name what should have made a Secret.
  - { apiGroups: [external-secrets.io], resources: [externalsecrets, secretstores, clustersecretstores], verbs: [get, list] }
  - { apiGroups: [cert-manager.io], resources: [certificates, issuers, clusterissuers], verbs: [get, list] }
  - { apiGroups: [bitnami.com], resources: [sealedsecrets], verbs: [list] }
  - { apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list] }
  # Reviews are questions. Nothing is stored.
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: ["nats.io"], resources: ["natsserviceroles"], verbs: ["list"] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-read-secrets
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [secrets, pods], verbs: [get, list] }
  # To find what a Secret owns before it is deleted.
  - { apiGroups: [''], resources: [configmaps, services, persistentvolumeclaims], verbs: [list] }
  - { apiGroups: [apps], resources: [deployments], verbs: [list] }
  # To find who deploys a pod, and why a workload has none.
  - { apiGroups: [apps], resources: [statefulsets, replicasets, daemonsets], verbs: [get, list] }
  - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get, list] }
  # For the scheduled scan.
  - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list] }
  - { apiGroups: [batch], resources: [cronjobs], verbs: [list] }
  # To tell whether a report comes from a Helm hook.
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-renew
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [serviceaccounts/token], resourceNames: [fleetmend-repairer], verbs: [create] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-image-pull
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [serviceaccounts], verbs: [patch] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-missing-secret
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  # It patches only Secrets that it made: to renew them, and so that Helm can take one over.
  - { apiGroups: [''], resources: [secrets], verbs: [create, delete, patch] }
  - { apiGroups: [''], resources: [serviceaccounts/token], verbs: [create] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-rbac
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create, delete] }
  # Without escalate, it can grant only what it holds.
  - { apiGroups: ['', events.k8s.io], resources: [events], verbs: [create, patch] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate, bind] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [create, delete, escalate, bind] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [create, delete] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-secret-type
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [secrets], verbs: [create, delete, patch] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-service-account
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [serviceaccounts], verbs: [create, delete] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetmend-repairer-token
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
rules:
  - { apiGroups: [''], resources: [secrets], verbs: [create, delete] }
  - { apiGroups: [''], resources: [serviceaccounts], verbs: [patch] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
# Source: fleetmend/templates/forwarder-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-forwarder
  labels:
    app.kubernetes.io/component: forwarder
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-forwarder }
subjects:
  - { kind: ServiceAccount, name: fleetmend-forwarder, namespace: "fleetmend" }

---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-inspect
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-inspect }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-read-secrets
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-read-secrets }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-image-pull
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-image-pull }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-missing-secret
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-missing-secret }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-rbac
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-rbac }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-secret-type
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-secret-type }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-service-account
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-service-account }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetmend-repairer-token
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-token }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }

---
# Source: fleetmend/templates/repairer.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetmend-repairer-renew
  namespace: "fleetmend"
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetmend-repairer-renew }
subjects:
  - { kind: ServiceAccount, name: fleetmend-repairer, namespace: "fleetmend" }
---
# Source: fleetmend/templates/forwarder.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetmend-forwarder
  namespace: "fleetmend"
  labels:
    app.kubernetes.io/component: forwarder
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 1
  # Two at once would count everything twice.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetmend
      app.kubernetes.io/instance: "fleetmend"
      app.kubernetes.io/component: forwarder
  template:
    metadata:
      labels:
        app.kubernetes.io/component: forwarder
        app.kubernetes.io/instance: fleetmend
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: fleetmend
        app.kubernetes.io/version: 0.1.0
      annotations:
        checksum/token: "3c9cf704bc1a"
    spec:
      serviceAccountName: fleetmend-forwarder
      enableServiceLinks: false
      hostNetwork: false
      dnsPolicy: ClusterFirst
      imagePullSecrets: []
      nodeSelector: {}
      tolerations: []
      priorityClassName: ""
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      volumes:
      containers:
        - name: forwarder
          image: "fleetmend-forwarder:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [--host, $(POD_IP), --port, '7481']
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: FLEETMEND_URL
              value: "https://fleetmend.example.com"
            - name: FLEETMEND_CLUSTER_TOKEN
              valueFrom: { secretKeyRef: { name: "fleetmend-forwarder", key: token } }
            - name: FLEETMEND_LOG_SELECTORS
              value: "control-plane in (controller-manager,controller);app.kubernetes.io/component in (operator,controller,manager,controller-manager),app.kubernetes.io/name notin (ingress-nginx,rke2-ingress-nginx,nginx-ingress,nginx-ingress-controller,haproxy-ingress);name in (minio-operator,nats-operator)"
            - name: FLEETMEND_MAX_LOG_STREAMS
              value: "100"
            - name: FLEETMEND_STATUS_KINDS
              value: ""
            - name: FLEETMEND_HEARTBEAT_SECONDS
              value: "300"
          ports:
            - { name: metrics, containerPort: 7481 }
          volumeMounts:
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {"limits":{"cpu":"1","memory":"160Mi"},"requests":{"cpu":"10m","memory":"80Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }

---
# Source: fleetmend/templates/admission-policy.yaml
# What the API server refuses the repairer, whatever RBAC gives it and whoever holds its token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleetmend-repairer
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['', events.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE, DELETE]
        resources: [secrets, configmaps, serviceaccounts, serviceaccounts/token, events, roles, rolebindings, clusterroles, clusterrolebindings]
  matchConditions:
    - name: is-repairer
      expression: >-
        request.userInfo.username == 'system:serviceaccount:fleetmend:fleetmend-repairer'
  variables:
    - name: it
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
    - name: was
      expression: dyn(oldObject)
    - name: kind
      expression: request.kind.kind
    - name: place
      expression: "has(request.namespace) ? request.namespace : ''"
    - name: protected
      expression: "'^(kube-.*|fleetmend|fleetmend-system)$'"
    - name: isRenewal
      expression: variables.kind == 'TokenRequest' && variables.place == 'fleetmend' && request.name == 'fleetmend-repairer'
    - name: isOwn
      expression: >-
        variables.it.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'fleetmend'
        || variables.it.metadata.?labels[?'fleetmend.io/adoptable'].orValue('') == 'true'
    - name: isNewRole
      expression: request.operation == 'CREATE' && variables.kind in ['Role', 'ClusterRole']
    - name: rules
      expression: "variables.isNewRole && has(variables.it.rules) && variables.it.rules != null ? variables.it.rules : []"
    # Each rule on a resource as "<read or write> <API group> <resource>".
    - name: rights
      expression: >-
        variables.rules.filter(rule, has(rule.resources)).map(rule,
          (rule.verbs.all(verb, verb in ['get', 'list', 'watch']) ? 'read ' : 'write ')
          + string(rule.apiGroups[0]) + ' ' + string(rule.resources[0]))
    - name: isCredential
      expression: >-
        variables.kind == 'Secret'
        && variables.it.type in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token']
  validations:
    - message: The namespace is protected. See the chart value protectedNamespaces.
      expression: variables.isRenewal || !variables.place.matches(variables.protected)

    - message: Only roles and bindings of fleetmend's own may be created or deleted, and none may be changed.
      expression: >-
        request.resource.group != 'rbac.authorization.k8s.io'
        || (request.operation != 'UPDATE' && variables.isOwn && variables.it.metadata.name.startsWith('fleetmend:'))
    - message: A role may not aggregate others, or carry a label that asks for it to be aggregated.
      expression: >-
        !variables.isNewRole || variables.kind == 'Role'
        || (!has(variables.it.aggregationRule) && !variables.it.metadata.labels.exists(key, key.contains('aggregate')))
    - message: Each rule names one resource, with no wildcard, and never escalate, bind or impersonate.
      expression: >-
        variables.rules.all(rule,
          rule.verbs.all(verb, verb.matches('^[a-z][a-z:-]*$') && !verb.matches('^(escalate|bind|impersonate)'))
          && (has(rule.resources)
            ? size(rule.resources) == 1 && size(rule.apiGroups) == 1
            : rule.nonResourceURLs.all(url, !url.contains('*'))))
        && variables.rights.all(right, right.matches('^(read|write) [a-z0-9.-]* [a-z][a-z0-9./:-]*$'))
    - message: This right is never granted.
      expression: >-
        !variables.rights.exists(right,
          right.matches('^write (rbac.authorization.k8s.io|authorization.openshift.io|admissionregistration.k8s.io) ')
          || right.matches('^write  namespaces(/|$)')
          || right.matches('^write (security.openshift.io securitycontextconstraints|(policy|extensions) podsecuritypolicies)$')
          || right.matches('^write machineconfiguration.openshift.io machineconfigs$')
          || right.matches('^write certificates.k8s.io (signers|[a-z]+/approval)(/|$)')
          || right.matches('  (serviceaccounts/token|pods/(exec|attach|ephemeralcontainers)|nodes/(proxy|checkpoint))(/|$)'))
        && !variables.rules.exists(rule,
          has(rule.resources) && rule.apiGroups[0] == '' && rule.resources[0] == 'persistentvolumes'
          && rule.verbs.exists(verb, verb in ['create', 'update', 'patch']))
    - message: This right is never granted cluster-wide.
      expression: >-
        variables.kind != 'ClusterRole' || !variables.rights.exists(right,
          right.matches('  secrets(/|$)')
          || right.matches('^write  (pods|replicationcontrollers|serviceaccounts)(/|$)')
          || right.matches('^write (apps|extensions) (deployments|statefulsets|daemonsets|replicasets)(/|$)')
          || right.matches('^write (batch (jobs|cronjobs)|apps.openshift.io deploymentconfigs)(/|$)'))
    - message: A binding gives its own role, of its own name, to one ServiceAccount outside the protected namespaces.
      expression: >-
        request.operation != 'CREATE' || !variables.kind.endsWith('RoleBinding')
        || (variables.it.roleRef.kind + 'Binding' == variables.kind
          && variables.it.roleRef.name == variables.it.metadata.name
          && size(variables.it.subjects) == 1
          && variables.it.subjects[0].kind == 'ServiceAccount'
          && !variables.it.subjects[0].namespace.matches(variables.protected))

    - message: A token Secret needs the chart value repairer.repairs.token.enabled. It is made empty, and only fleetmend's own are deleted.
      expression: >-
        !variables.isCredential
        || ((true) && variables.isOwn
          && variables.it.type == 'kubernetes.io/service-account-token'
          && (request.operation == 'DELETE' || !has(variables.it.data)))
    - message: Replacing someone else's Secret needs the chart value repairer.repairs.secretType.enabled.
      expression: variables.kind != 'Secret' || variables.isOwn || (true)
    - message: A Secret with finalizers is never deleted.
      expression: variables.kind != 'Secret' || request.operation != 'DELETE' || !has(variables.it.metadata.finalizers)
    - message: Of a Secret, only managedFields and values that fleetmend supplied may be changed, and of a ServiceAccount, only its lists of secrets.
      expression: >-
        request.operation != 'UPDATE' || !(variables.kind in ['Secret', 'ServiceAccount'])
        || ((variables.it.?data == variables.was.?data
            || (variables.isOwn && !variables.isCredential && !('fleetmend.io/backup-of' in variables.it.metadata.labels)
              && (true)))
          && variables.it.?immutable == variables.was.?immutable
          && variables.it.?automountServiceAccountToken == variables.was.?automountServiceAccountToken
          && variables.it.metadata.?labels == variables.was.metadata.?labels
          && variables.it.metadata.?annotations == variables.was.metadata.?annotations
          && variables.it.metadata.?ownerReferences == variables.was.metadata.?ownerReferences
          && variables.it.metadata.?finalizers == variables.was.metadata.?finalizers)

    - message: Changing an account's pull Secrets needs the chart value repairer.repairs.imagePull.enabled.
      expression: >-
        request.operation != 'UPDATE' || variables.kind != 'ServiceAccount'
        || variables.it.?imagePullSecrets == variables.was.?imagePullSecrets
        || (true)
    - message: Only ServiceAccounts of fleetmend's own may be created or deleted, and a new one claims no cloud identity.
      expression: >-
        variables.kind != 'ServiceAccount' || request.operation == 'UPDATE'
        || (variables.isOwn && (request.operation == 'DELETE'
          || variables.it.metadata.?annotations.orValue({}).all(key,
            key.startsWith('fleetmend.io/') || key.startsWith('meta.helm.sh/'))))
    - message: A token for this audience needs the chart value repairer.repairs.missingSecret.tokenAudiences.
      expression: >-
        variables.kind != 'TokenRequest' || variables.isRenewal
        || (variables.it.spec.?audiences.orValue(null) != null && size(variables.it.spec.audiences) > 0
          && variables.it.spec.audiences.all(audience,
            ["nats://"].exists(prefix, audience.startsWith(prefix))))
---
# Source: fleetmend/templates/admission-policy.yaml
# A webhook may label a new ClusterRole. This is tried against each ClusterRole there is, to see whether one would take it in.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleetmend-repairer-aggregation
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  paramKind: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole }
  matchConstraints:
    resourceRules:
      - { apiGroups: [rbac.authorization.k8s.io], apiVersions: ['*'], operations: [CREATE], resources: [clusterroles] }
  matchConditions:
    - name: is-repairer
      expression: >-
        request.userInfo.username == 'system:serviceaccount:fleetmend:fleetmend-repairer'
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
  validations:
    - message: The role has a label by which another ClusterRole would aggregate it, and so hand its rights to others.
      expression: >-
        !params.?aggregationRule.?clusterRoleSelectors.orValue([]).exists(selector,
          selector.?matchLabels.orValue({}).all(key, key in variables.labels && variables.labels[key] == selector.matchLabels[key])
          && selector.?matchExpressions.orValue([]).all(term,
            (term.operator in ['In', 'Exists'])
            == (term.key in variables.labels && (!(term.operator in ['In', 'NotIn']) || variables.labels[term.key] in term.values))))
---
# Source: fleetmend/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleetmend-repairer
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: fleetmend-repairer
  validationActions: [Deny]
---
# Source: fleetmend/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleetmend-repairer-aggregation
  labels:
    app.kubernetes.io/component: repairer
    app.kubernetes.io/instance: fleetmend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: fleetmend
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: fleetmend-repairer-aggregation
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
  validationActions: [Deny]
