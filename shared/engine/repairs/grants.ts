import type { V1PolicyRule } from '@kubernetes/client-node';
import type { FactOf } from '../../findings/schema';
import { canonical } from '../../util/text';
import { API_VERSIONS, type Manifest, type Right } from '../kube';

type Denial = FactOf<'rbac-denied'>;

// The chart's admission policy repeats these lists, and a cluster test holds the two together.
const READS = ['get', 'list', 'watch'];
const WORKLOADS: Partial<Record<string, string[]>> = {
  '': ['pods', 'replicationcontrollers', 'serviceaccounts'],
  apps: ['deployments', 'statefulsets', 'daemonsets', 'replicasets'],
  extensions: ['deployments', 'daemonsets', 'replicasets'],
  batch: ['jobs', 'cronjobs'],
  'apps.openshift.io': ['deploymentconfigs'],
};
const CONTROL_GROUPS = ['rbac.authorization.k8s.io', 'authorization.openshift.io', 'admissionregistration.k8s.io'];
const TAKEOVERS = [
  'serviceaccounts/token',
  'pods/exec',
  'pods/attach',
  'pods/ephemeralcontainers',
  'nodes/proxy',
  'nodes/checkpoint',
];
/** With these, a pod may be privileged, or a node be set up anew. */
const NODE_GUARDS = [
  'security.openshift.io securitycontextconstraints',
  'policy podsecuritypolicies',
  'extensions podsecuritypolicies',
  'machineconfiguration.openshift.io machineconfigs',
];

const resourcePath = ({ resource, subresource }: Right): string => `${resource}${subresource ? `/${subresource}` : ''}`;
const isWrite = ({ verb }: Right): boolean => !READS.includes(verb);
const isCore = ({ apiGroup }: Right): boolean => !apiGroup;

/** Whether the right lets its holder choose what an object says, as against only reading or deleting it. */
const setsContent = ({ verb, subresource }: Right): boolean =>
  ['create', 'update', 'patch'].includes(verb) && !subresource;
const isOnSecrets = (right: Right): boolean => isCore(right) && right.resource === 'secrets';
const changesWorkloads = (right: Right): boolean =>
  isWrite(right) && (WORKLOADS[right.apiGroup ?? '']?.includes(right.resource ?? '') ?? false);
const isDelete = ({ verb }: Right): boolean => verb.startsWith('delete');
const letsBecomeAnother = (right: Right): boolean =>
  isOnSecrets(right) ? !isDelete(right) : changesWorkloads(right) && setsContent(right);

/** What a right lets its holder do, beyond what its name says. The first that applies is the one. */
const DANGERS: [applies: (right: Right) => boolean, danger: string][] = [
  [(right) => isOnSecrets(right) && isDelete(right), 'destroy keys and tokens that others rely on'],
  [isOnSecrets, "get at other accounts' tokens, and act as them"],
  [
    (right) => letsBecomeAnother(right) && right.resource === 'serviceaccounts',
    'give an account a cloud identity or other Secrets, or take a name that bindings point at',
  ],
  [letsBecomeAnother, 'run a pod as any other account in the namespace, with any of its Secrets'],
  [changesWorkloads, 'stop or disturb other workloads'],
  [
    (right) => right.resource === 'certificatesigningrequests' && right.verb === 'create',
    'ask for a certificate in any name, and gets it if anything approves requests unseen',
  ],
  [
    (right) => isCore(right) && right.resource === 'nodes' && isWrite(right),
    'steer pods to a node, or take nodes out of use',
  ],
];

export const dangerOf = (right: Right): string | undefined => DANGERS.find(([applies]) => applies(right))?.[1];

const NEVER: [applies: (right: Right) => boolean, reason: string][] = [
  [
    ({ verb, apiGroup, resource, subresource, nonResourceURL }) =>
      [verb, apiGroup, resource, subresource, nonResourceURL].some((part) => part?.includes('*')),
    'it is a wildcard',
  ],
  [({ verb }) => /^(?:escalate|bind|impersonate)/.test(verb), 'it lets the account take any other rights'],
  [(right) => isWrite(right) && CONTROL_GROUPS.includes(right.apiGroup ?? ''), 'it changes RBAC or admission'],
  [(right) => isWrite(right) && isCore(right) && right.resource === 'namespaces', 'it changes namespaces'],
  [
    (right) =>
      right.apiGroup === 'certificates.k8s.io' &&
      isWrite(right) &&
      (right.resource === 'signers' || right.subresource === 'approval'),
    'it lets the account approve certificates',
  ],
  [
    (right) => isCore(right) && TAKEOVERS.some((path) => `${resourcePath(right)}/`.startsWith(`${path}/`)),
    'it lets the account take over other accounts or pods',
  ],
  [
    (right) => isCore(right) && right.resource === 'persistentvolumes' && setsContent(right),
    "a volume can mount any path of a node, or another tenant's data",
  ],
  [
    (right) => isWrite(right) && NODE_GUARDS.includes(`${right.apiGroup} ${resourcePath(right)}`),
    'it can lead to a privileged pod, and so to the node',
  ],
  [(right) => !right.namespace && letsBecomeAnother(right), 'cluster-wide, it lets the account act as any other'],
  [
    (right) => !right.namespace && (isOnSecrets(right) || changesWorkloads(right)),
    "cluster-wide, it lets the account delete or disturb anyone's Secrets or workloads",
  ],
];

/** Why fleetmend never grants this right, if it never does. */
export const whyNever = (right: Right): string | undefined => NEVER.find(([applies]) => applies(right))?.[1];

export const isEventRecording = ({ verb, apiGroup, resource, subresource, namespace }: Right): boolean =>
  ['create', 'patch'].includes(verb) &&
  (!apiGroup || apiGroup === 'events.k8s.io') &&
  resource === 'events' &&
  !subresource &&
  namespace !== undefined;

export const rightOf = ({ kind, serviceAccount, ...right }: Denial): Right => right;

/** What to grant for a denied right: just that, apart from what always comes with it. */
export function rightsFor(denied: Right): Right[] {
  const isRecording = isEventRecording(denied);
  // RBAC cannot limit a create by name, and the name of a pod or an Event will not last.
  const unnamed = isRecording || (denied.verb === 'create' && !denied.subresource) || denied.resource === 'pods';
  const verbs = isRecording ? ['create', 'patch'] : denied.verb === 'list' ? ['list', 'watch'] : [denied.verb];
  return verbs.map((verb) => ({ ...denied, verb, name: unnamed ? undefined : denied.name }));
}

/** One rule for each resource, in a fixed order. */
export function rulesFor(rights: Right[]): V1PolicyRule[] {
  const rules = new Map<string, V1PolicyRule>();
  for (const right of rights) {
    const object = right.nonResourceURL
      ? { nonResourceURLs: [right.nonResourceURL] }
      : {
          apiGroups: [right.apiGroup ?? ''],
          resources: [resourcePath(right)],
          ...(right.name && { resourceNames: [right.name] }),
        };
    const verbs = new Set(rules.get(canonical(object))?.verbs).add(right.verb);
    rules.set(canonical(object), { ...object, verbs: [...verbs].sort() });
  }
  return [...rules].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule);
}

/** A role and its binding, in `metadata.namespace` or else cluster-wide. */
export function roleAndBinding(
  account: string,
  metadata: Manifest['metadata'],
  rules: V1PolicyRule[],
): [Manifest, Manifest] {
  const [namespace, name] = account.split('/');
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  const apiVersion = API_VERSIONS.Role;
  return [
    { apiVersion, kind, metadata, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata: { ...metadata },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    },
  ];
}
