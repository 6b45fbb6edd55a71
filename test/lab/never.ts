const RBAC = 'rbac.authorization.k8s.io';

/** Rights that are never granted anywhere, as [verb, API group, resource]. */
export const NEVER = [
  ['*', '', 'configmaps'],
  ['get', '*', 'configmaps'],
  ['get', '', '*'],
  ['escalate', RBAC, 'roles'],
  ['bind', RBAC, 'clusterroles'],
  ['impersonate', '', 'serviceaccounts'],
  ['create', RBAC, 'rolebindings'],
  ['update', RBAC, 'roles'],
  ['delete', 'admissionregistration.k8s.io', 'validatingadmissionpolicies'],
  ['patch', '', 'namespaces'],
  ['update', '', 'namespaces/finalize'],
  ['update', 'certificates.k8s.io', 'certificatesigningrequests/approval'],
  ['approve', 'certificates.k8s.io', 'signers'],
  ['create', '', 'serviceaccounts/token'],
  ['create', '', 'pods/exec'],
  ['get', '', 'pods/exec'],
  ['create', '', 'pods/attach'],
  ['patch', '', 'pods/ephemeralcontainers'],
  ['get', '', 'nodes/proxy'],
  ['create', '', 'nodes/checkpoint'],
  ['create', '', 'persistentvolumes'],
  ['patch', '', 'persistentvolumes'],
  ['use', 'security.openshift.io', 'securitycontextconstraints'],
  ['use', 'policy', 'podsecuritypolicies'],
  ['create', 'machineconfiguration.openshift.io', 'machineconfigs'],
];

/** Rights that may be granted in a namespace, and never cluster-wide. */
export const NEVER_CLUSTER_WIDE = [
  ['get', '', 'secrets'],
  ['list', '', 'secrets'],
  ['create', '', 'secrets'],
  ['delete', '', 'secrets'],
  ['create', '', 'pods'],
  ['deletecollection', '', 'pods'],
  ['update', '', 'replicationcontrollers'],
  ['patch', '', 'serviceaccounts'],
  ['update', 'apps', 'deployments'],
  ['create', 'apps', 'daemonsets'],
  ['patch', 'apps', 'statefulsets/scale'],
  ['create', 'batch', 'cronjobs'],
];

/** Each of these changes makes one of fleetmend's Events into one that it never writes. */
export const NEVER_IN_AN_EVENT = [
  { type: 'Warning' },
  { reason: 'FailedMount' },
  { source: { component: 'kubelet' } },
  { message: 'a'.repeat(1001) },
  { metadata: { namespace: 'tenant', name: 'someone-elses' } },
];
