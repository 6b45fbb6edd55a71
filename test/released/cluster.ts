import { apiVersionOf, base64 } from '../lab/kube-api';
import { eventually } from '../lab/processes';
import { TOKEN } from '../lab/stage';

/** The kinds that are frozen. Each comes after those that it depends on. */
export const CLUSTER_KINDS = ['Namespace', 'ServiceAccount', 'Secret', 'ConfigMap', 'Role', 'RoleBinding'];

/** Kubernetes puts these in every namespace by itself. */
export const isMadeByKubernetes = ({ metadata }) => ['default', 'kube-root-ca.crt'].includes(metadata.name);

const keyOf = ({ kind, metadata: { namespace, name } }) =>
  ['/registry', `${kind.toLowerCase()}s`, namespace, name].filter(Boolean).join('/');

async function callEtcd({ etcd }, action, request) {
  const answer = await fetch(`${etcd}/v3/kv/${action}`, { method: 'POST', body: JSON.stringify(request) });
  const said = await answer.text();
  if (!answer.ok) throw new Error(`etcd refused a ${action}: ${said}`);
}

const liveObjects = async ({ admin }) =>
  (
    await Promise.all(CLUSTER_KINDS.map(async (kind) => (await admin.list(kind)).map((each) => ({ kind, ...each }))))
  ).flat();

/**
 * Makes the frozen namespaces of a lab control plane hold the frozen objects, and nothing else.
 * Approvals, runs and journals are tied to UIDs, and the API server gives a new UID to whatever it creates. So the
 * objects go straight into the control plane's etcd, as they would when a cluster is restored from a backup.
 */
export async function restoreCluster(plane, objects) {
  for (const object of objects) {
    const stored = {
      ...object,
      apiVersion: apiVersionOf(object.kind),
      metadata: { ...object.metadata, resourceVersion: undefined },
      // This control plane signs tokens with another key. It fills an empty token Secret again.
      ...(object.type === TOKEN && { data: undefined }),
    };
    await callEtcd(plane, 'put', { key: base64(keyOf(object)), value: base64(JSON.stringify(stored)) });
  }
  const frozenKeys = new Set(objects.map(keyOf));
  const namespaces = new Set(objects.map(({ metadata }) => metadata.namespace ?? metadata.name));
  namespaces.delete('kube-system');
  for (const object of await liveObjects(plane)) {
    const isExtra = namespaces.has(object.metadata.namespace) && !frozenKeys.has(keyOf(object));
    if (isExtra && !isMadeByKubernetes(object)) await callEtcd(plane, 'deleterange', { key: base64(keyOf(object)) });
  }
  const tokens = objects.filter(({ type }) => type === TOKEN);
  for (const { metadata } of tokens)
    await eventually(async () => (await plane.admin.get('Secret', metadata.namespace, metadata.name)).data?.token);
}
