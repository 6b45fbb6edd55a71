import { randomUUID } from 'node:crypto';
import { selfSignedPair } from '../../shared/engine/steps/self-signed';
import { base64, decoded } from './kube-api';
import { eventually } from './processes';

export const TLS = 'kubernetes.io/tls';
export const PULL = 'kubernetes.io/dockerconfigjson';
export const TOKEN = 'kubernetes.io/service-account-token';
export const WANTS_TOKEN = { annotations: { 'fleetmend.io/token': 'true' } };
export const PULL_DATA = { '.dockerconfigjson': base64('{"auths":{"registry.example":{"auth":"dTpw"}}}') };

export async function tlsData(dnsNames = ['lab.example']) {
  const { certificate, privateKey } = await selfSignedPair(dnsNames, 1);
  return { 'tls.crt': base64(certificate), 'tls.key': base64(privateKey) };
}

export const rule = (apiGroup, resources, verbs) => ({
  apiGroups: [apiGroup],
  resources: resources.split(' '),
  verbs: verbs.split(' '),
});

export const typeError = (name, type = TLS) =>
  `Secret "${name}" is invalid: type: Invalid value: "${type}": field is immutable`;

/** The same, from a client that says which namespace it means. */
export const typeErrorIn = (namespace, name, type) =>
  `Failed to update Secret/${name} -n ${namespace}: ${typeError(name, type)}`;

export function denial(account, verb, resource, { apiGroup = '', namespace } = {}) {
  const scope = namespace ? `in the namespace "${namespace}"` : 'at the cluster scope';
  return `${resource} is forbidden: User "system:serviceaccount:${account.replace('/', ':')}" cannot ${verb} resource "${resource}" in API group "${apiGroup}" ${scope}`;
}

export const warning = (
  namespace,
  message,
  { involvedObject = { kind: 'Deployment', name: 'app' }, ...rest } = {},
) => ({
  kind: 'Event',
  metadata: { namespace, name: `lab.${randomUUID()}` },
  involvedObject: { ...involvedObject, namespace },
  type: 'Warning',
  reason: 'Failed',
  count: 1,
  message,
  ...rest,
});

export const BAD_SIGNATURE = 'c2lnbmVkLWVsc2V3aGVyZQ';

let namespaces = 0;
/** Every namespace that this suite has made. */
export const stagedNamespaces = new Set();

/** Short ways to put things in a cluster. */
export function stageOn({ admin }) {
  return {
    /** With no name, a fresh one. */
    async namespace(name = `team-${++namespaces}`, labels = {}) {
      await admin.create({ kind: 'Namespace', metadata: { name, labels } });
      stagedNamespaces.add(name);
      return name;
    },
    account: (namespace, name, metadata = {}, rest = {}) =>
      admin.create({ kind: 'ServiceAccount', metadata: { namespace, name, ...metadata }, ...rest }),
    secret: (namespace, name, data, metadata = {}, rest = {}) =>
      admin.create({ kind: 'Secret', metadata: { namespace, name, ...metadata }, data, ...rest }),
    tokenSecret: (namespace, name, account) =>
      admin.create({
        kind: 'Secret',
        metadata: { namespace, name, annotations: { 'kubernetes.io/service-account.name': account } },
        type: TOKEN,
      }),
    /** A token Secret whose token has a signature that the API server does not accept. Resolves to that token. */
    async refusedToken(namespace, name, account) {
      await this.tokenSecret(namespace, name, account);
      const signed = await eventually(async () => (await admin.get('Secret', namespace, name)).data?.token);
      const token = decoded(signed).replace(/[^.]+$/, BAD_SIGNATURE);
      await admin.patch('Secret', namespace, name, { data: { token: base64(token) } });
      return token;
    },
    warn: (...what) => admin.create(warning(...what)),
    /** In a namespace, or with none, cluster-wide. */
    async grant(account, namespace, rules) {
      const kind = namespace ? 'Role' : 'ClusterRole';
      const metadata = { namespace, name: `lab-${randomUUID()}` };
      const [home, name] = account.split('/');
      await admin.create({ kind, metadata, rules });
      await admin.create({
        kind: `${kind}Binding`,
        metadata,
        roleRef: { kind, name: metadata.name },
        subjects: [{ kind: 'ServiceAccount', namespace: home, name }],
      });
    },
    async quota(namespace, secrets) {
      await admin.create({
        kind: 'ResourceQuota',
        metadata: { namespace, name: 'cap' },
        spec: { hard: { secrets: String(secrets) } },
      });
      await eventually(
        async () => (await admin.get('ResourceQuota', namespace, 'cap')).status?.used?.secrets !== undefined,
      );
    },
    async allowed(account, resourceAttributes) {
      const spec = { user: `system:serviceaccount:${account.replace('/', ':')}`, resourceAttributes };
      return (await admin.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status.allowed;
    },
    /** What a forwarder puts in each batch, to show which cluster it is in. */
    clusterUid: async () => (await admin.get('Namespace', undefined, 'kube-system')).metadata.uid,
    secretNames: async (namespace) => (await admin.list('Secret', namespace)).map(({ metadata }) => metadata.name),
  };
}
