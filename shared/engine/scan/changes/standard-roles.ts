import type { V1PolicyRule } from '@kubernetes/client-node';
import type { Details } from './details';

// Every cluster has these four roles, and no repository holds them. These are their rules for the common resources.

const READ = ['get', 'list', 'watch'];
const WRITE = ['create', 'update', 'patch', 'delete', 'deletecollection'];

const COMMON = {
  '': 'pods services configmaps persistentvolumeclaims serviceaccounts events replicationcontrollers',
  apps: 'deployments deployments/scale statefulsets statefulsets/scale replicasets replicasets/scale daemonsets',
  batch: 'jobs cronjobs',
  autoscaling: 'horizontalpodautoscalers',
  policy: 'poddisruptionbudgets',
  'networking.k8s.io': 'ingresses networkpolicies',
};

const rules = (verbs: string[], resources: Record<string, string>): V1PolicyRule[] =>
  Object.entries(resources).map(([group, names]) => ({ apiGroups: [group], resources: names.split(' '), verbs }));

const VIEW = [
  ...rules(READ, COMMON),
  ...rules(READ, {
    '': 'endpoints namespaces pods/log pods/status limitranges resourcequotas',
    apps: 'controllerrevisions',
    'discovery.k8s.io': 'endpointslices',
  }),
];
const EDIT = [
  ...VIEW,
  ...rules(WRITE, COMMON),
  ...rules([...READ, ...WRITE], {
    '': 'secrets pods/exec pods/attach pods/portforward',
    'coordination.k8s.io': 'leases',
  }),
];
const ADMIN = [...EDIT, ...rules([...READ, ...WRITE], { 'rbac.authorization.k8s.io': 'roles rolebindings' })];

export const EVERYTHING: V1PolicyRule = { apiGroups: ['*'], resources: ['*'], verbs: ['*'] };

const gathering = (...roles: string[]): Details['aggregates'] =>
  roles.map((role) => ({ matchLabels: { [`rbac.authorization.k8s.io/aggregate-to-${role}`]: 'true' } }));

export const STANDARD_ROLE_DETAILS = new Map<string, Details>([
  ['view', { rules: VIEW, aggregates: gathering('view') }],
  ['edit', { rules: EDIT, aggregates: gathering('view', 'edit') }],
  ['admin', { rules: ADMIN, aggregates: gathering('view', 'edit', 'admin') }],
  ['cluster-admin', { rules: [EVERYTHING, { nonResourceURLs: ['*'], verbs: ['*'] }] }],
]);
