{{- if and .Values.repairer.enabled .Values.admissionPolicy.enabled }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "The admission policy needs Kubernetes 1.30. To go without it, so that only RBAC limits the repairer, set admissionPolicy.enabled=false." }}
{{- end }}
{{- $name := printf "%s-repairer" (include "fleetmend.name" .) }}
{{- $repairs := .Values.repairer.repairs }}
# What the API server refuses the repairer, whatever RBAC gives it and whoever holds its token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "fleetmend.labels" (list . "repairer") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['', events.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE, DELETE]
        resources: [secrets, configmaps, serviceaccounts, serviceaccounts/token, pods/eviction, events, roles, rolebindings, clusterroles, clusterrolebindings]
  matchConditions: {{- include "fleetmend.isRepairer" . | nindent 4 }}
    {{- if .Values.agent.enabled }}
    # In its own namespace, the agent may write its journals, and make the Secrets for its tokens.
    - name: not-the-agents-own
      expression: >-
        !(has(request.namespace) && request.namespace == '{{ .Release.Namespace }}' && has(request.name)
          && (request.kind.kind == 'ConfigMap' && request.name.startsWith('fleetmend-run-')
            || request.kind.kind == 'Secret' && request.operation == 'CREATE' && dyn(object).type == 'Opaque'
              && request.name in {{ list (include "fleetmend.agentSecret" .) (include "fleetmend.forwarderSecret" .) | toJson }}))
    {{- end }}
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
      expression: {{ printf "^(kube-.*|%s)$" (concat (list .Release.Namespace "fleetmend" "fleetmend-system") .Values.protectedNamespaces | uniq | join "|" | replace "*" ".*") | squote | quote }}
    - name: isRenewal
      expression: variables.kind == 'TokenRequest' && variables.place == '{{ .Release.Namespace }}' && request.name == '{{ $name }}'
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
    # While it replaces a Secret, fleetmend keeps it in place with a finalizer of its own.
    - name: hold
      expression: >-
        variables.kind == 'Secret' && ({{ include "fleetmend.isOn" $repairs.secretType }}) ? 'fleetmend.io/being-replaced' : ''
    - name: isCredential
      expression: >-
        variables.kind == 'Secret'
        && variables.it.type in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token']
    # Each value that changes is a chain of certificates, or changes only in its last few bytes. Values are in base64 here.
    - name: isMend
      expression: >-
        variables.kind == 'Secret' && request.operation == 'UPDATE' && ({{ include "fleetmend.isOn" $repairs.secretValue }})
        && !variables.isCredential && !variables.it.metadata.?labels[?'fleetmend.io/backup-of'].hasValue()
        && has(variables.it.data) && has(variables.was.data) && size(variables.it.data) == size(variables.was.data)
        && variables.it.data.all(key, key in variables.was.data
          && [[string(variables.it.data[key]), string(variables.was.data[key])]].all(pair,
            pair[0] == pair[1]
            || pair.all(value, value.startsWith('{{ b64enc "-----BEGIN CERTIFICATE-----" }}'))
            || [[0, 1], [1, 0]].exists(order, [pair[order[0]]].all(shorter, [pair[order[1]]].all(longer,
              size(shorter) >= 4 && size(longer) >= size(shorter) && size(longer) <= size(shorter) + 8
              && longer.startsWith(shorter.substring(0, size(shorter) - 4)))))))
    # Only the token is taken out of a token Secret, so that the control plane signs a new one.
    - name: isRefill
      expression: >-
        variables.kind == 'Secret' && request.operation == 'UPDATE' && variables.it.type == 'kubernetes.io/service-account-token'
        && ({{ include "fleetmend.isOn" $repairs.token }}) && ({{ include "fleetmend.isOn" $repairs.secretValue }})
        && has(variables.it.data) && has(variables.was.data) && !('token' in variables.it.data)
        && size(variables.it.data) + 1 == size(variables.was.data) && 'token' in variables.was.data
        && variables.it.data.all(key, key in variables.was.data && variables.it.data[key] == variables.was.data[key])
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
    {{- if not $repairs.rbac.escalate }}
    - message: A grant beyond recording Events needs the chart value repairer.repairs.rbac.escalate.
      expression: variables.rights.all(right, right.matches('^write (events.k8s.io)? events$'))
    {{- end }}
    - message: A binding gives its own role, of its own name, to one ServiceAccount outside the protected namespaces.
      expression: >-
        request.operation != 'CREATE' || !variables.kind.endsWith('RoleBinding')
        || (variables.it.roleRef.kind + 'Binding' == variables.kind
          && variables.it.roleRef.name == variables.it.metadata.name
          && size(variables.it.subjects) == 1
          && variables.it.subjects[0].kind == 'ServiceAccount'
          && !variables.it.subjects[0].namespace.matches(variables.protected))

    - message: A token Secret needs the chart value repairer.repairs.token.enabled. It is made empty, and only fleetmend's own are deleted. Having a token signed again also needs repairer.repairs.secretValue.enabled.
      expression: >-
        !variables.isCredential || variables.isRefill
        || (({{ include "fleetmend.isOn" $repairs.token }}) && variables.isOwn
          && variables.it.type == 'kubernetes.io/service-account-token'
          && (request.operation == 'DELETE' || !has(variables.it.data)))
    - message: Replacing someone else's Secret needs the chart value repairer.repairs.secretType.enabled, and mending one of its values needs repairer.repairs.secretValue.enabled.
      expression: variables.kind != 'Secret' || variables.isOwn || variables.isMend || variables.isRefill || ({{ include "fleetmend.isOn" $repairs.secretType }})
    # The other repairs may create Secrets too, because they make backups and tokens.
    - message: Supplying a Secret needs the chart value repairer.repairs.missingSecret.enabled.
      expression: >-
        variables.kind != 'Secret' || request.operation != 'CREATE' || !variables.isOwn || variables.isCredential
        || 'fleetmend.io/backup-of' in variables.it.metadata.labels || ({{ include "fleetmend.isOn" $repairs.missingSecret }})
    - message: A Secret with someone else's finalizers is never deleted.
      expression: >-
        variables.kind != 'Secret' || request.operation != 'DELETE'
        || variables.it.metadata.?finalizers.orValue([]).all(name, name == variables.hold)
    - message: Of a Secret, only managedFields, fleetmend's finalizer and values that fleetmend supplied or may mend may be changed, and of a ServiceAccount, only its lists of secrets.
      expression: >-
        request.operation != 'UPDATE' || !(variables.kind in ['Secret', 'ServiceAccount'])
        || ((variables.it.?data == variables.was.?data || variables.isMend || variables.isRefill
            || (variables.isOwn && !variables.isCredential && !('fleetmend.io/backup-of' in variables.it.metadata.labels)
              && ({{ include "fleetmend.isOn" $repairs.missingSecret }})))
          && variables.it.?immutable == variables.was.?immutable
          && variables.it.?automountServiceAccountToken == variables.was.?automountServiceAccountToken
          && variables.it.metadata.?labels == variables.was.metadata.?labels
          && variables.it.metadata.?annotations == variables.was.metadata.?annotations
          && variables.it.metadata.?ownerReferences == variables.was.metadata.?ownerReferences
          && variables.it.metadata.?finalizers.orValue([]).filter(name, name != variables.hold)
            == variables.was.metadata.?finalizers.orValue([]).filter(name, name != variables.hold))

    - message: Changing an account's pull Secrets needs the chart value repairer.repairs.imagePull.enabled.
      expression: >-
        request.operation != 'UPDATE' || variables.kind != 'ServiceAccount'
        || variables.it.?imagePullSecrets == variables.was.?imagePullSecrets
        || ({{ include "fleetmend.isOn" $repairs.imagePull }})
    - message: Only ServiceAccounts of fleetmend's own may be created or deleted, and a new one claims no cloud identity.
      expression: >-
        variables.kind != 'ServiceAccount' || request.operation == 'UPDATE'
        || (variables.isOwn && (request.operation == 'DELETE'
          || variables.it.metadata.?annotations.orValue({}).all(key,
            key.startsWith('fleetmend.io/') || key.startsWith('meta.helm.sh/'))))
    # A forwarder reads only Warnings, so the repairer cannot make up a report.
    - message: An Event is new, is no Warning, and is marked as fleetmend's own.
      expression: >-
        variables.kind != 'Event'
        || (request.operation == 'CREATE' && request.resource.group == '' && variables.it.metadata.name.startsWith('fleetmend.')
          && variables.it.?type.orValue('') == 'Normal' && variables.it.?source.?component.orValue('') == 'fleetmend'
          && variables.it.?reason.orValue('') in ['Diagnosed', 'Repaired', 'RepairUndone']
          && size(variables.it.?message.orValue('')) <= 1000)
    - message: Evicting a pod needs the chart value repairer.repairs.restart.enabled.
      expression: variables.kind != 'Eviction' || ({{ include "fleetmend.isOn" $repairs.restart }})
    - message: An eviction names its pod by UID, and leaves it its whole grace period.
      expression: >-
        variables.kind != 'Eviction'
        || (variables.it.?deleteOptions.?preconditions.?uid.hasValue() && !has(variables.it.deleteOptions.gracePeriodSeconds))
    - message: A token for this audience needs the chart value repairer.repairs.missingSecret.tokenAudiences.
      expression: >-
        variables.kind != 'TokenRequest' || variables.isRenewal
        || (variables.it.spec.?audiences.orValue(null) != null && size(variables.it.spec.audiences) > 0
          && variables.it.spec.audiences.all(audience,
            {{ toJson $repairs.missingSecret.tokenAudiences }}.exists(prefix, audience.startsWith(prefix))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fleetmend.labels" (list . "repairer") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
# A webhook may label a new ClusterRole. This is tried against each ClusterRole there is, to see whether one would take it in.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-aggregation
  labels: {{- include "fleetmend.labels" (list . "repairer") | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole }
  matchConstraints:
    resourceRules:
      - { apiGroups: [rbac.authorization.k8s.io], apiVersions: ['*'], operations: [CREATE], resources: [clusterroles] }
  matchConditions: {{- include "fleetmend.isRepairer" . | nindent 4 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-aggregation
  labels: {{- include "fleetmend.labels" (list . "repairer") | nindent 4 }}
spec:
  policyName: {{ $name }}-aggregation
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
  validationActions: [Deny]
{{- end }}
