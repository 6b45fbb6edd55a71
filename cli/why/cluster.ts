import type { V1APIGroupList, V1APIResourceList } from '@kubernetes/client-node';
import pMap from 'p-map';
import { kubeClient } from '../../shared/adapters/kube/client';
import { apiPath, type Connection, call, groupPath, openAnswer, readUpTo } from '../../shared/adapters/kube/http';
import { fromKubeconfig } from '../../shared/adapters/kube/kubeconfig';
import { withOwnKinds } from '../../shared/engine/graph/served';
import { hasStatus, KubeError, type KubeReader } from '../../shared/engine/kube';
import type { ApiResource, Cluster, LogRequest } from '../../shared/engine/why/cluster';
import { kindsFileSchema } from '../../shared/graph/own-kinds';
import { MIB } from '../../shared/util/sizes';
import { SECOND } from '../../shared/util/time';

const LOG_LINES = 2000;
const MAX_LOG_BYTES = 4 * MIB;
const LOG_DEADLINE = 10 * SECOND;
const GROUPS_AT_ONCE = 16;

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  /** By default the context's own. */
  namespace?: string;
  /** A file with the fields of the user's own kinds that name Secrets. */
  kinds?: string;
}

async function readLog(connection: Connection, { namespace, pod, ...query }: LogRequest): Promise<string> {
  const request = {
    path: apiPath('v1', 'pods', namespace, pod, 'log'),
    query: { ...query, tailLines: LOG_LINES, limitBytes: MAX_LOG_BYTES, timestamps: true },
    accept: '*/*',
  };
  const response = await openAnswer(connection, request, LOG_DEADLINE);
  const { text, isWhole } = await readUpTo(response, MAX_LOG_BYTES, connection);
  if (!isWhole) response.destroy();
  return text;
}

async function resourcesOf(connection: Connection, apiVersion: string): Promise<ApiResource[]> {
  // One aggregated API that is down must not hide the others.
  const { resources } = await call<V1APIResourceList>(connection, { path: groupPath(apiVersion) }).catch((error) =>
    error instanceof KubeError && error.status >= 403 ? { resources: [] } : Promise.reject(error),
  );
  return resources
    .filter(({ name }) => !name.includes('/'))
    .map(({ kind, name, namespaced, shortNames = [] }) => ({
      ...{ kind, apiVersion, resource: name, isNamespaced: namespaced, shortNames },
      subresources: resources.flatMap((each) =>
        each.name.startsWith(`${name}/`) ? each.name.slice(name.length + 1) : [],
      ),
    }));
}

async function discover(connection: Connection, wanted?: string[]): Promise<ApiResource[]> {
  const { groups } = await call<V1APIGroupList>(connection, { path: '/apis' });
  const versions = [{ name: '', versions: [{ groupVersion: 'v1' }] }, ...groups]
    .filter(({ name }) => wanted?.includes(name) ?? true)
    .flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion));
  return (await pMap(versions, (each) => resourcesOf(connection, each), { concurrency: GROUPS_AT_ONCE })).flat();
}

/**
 * A tenant may not ask the API server about another user. But the role "edit" may act as the accounts of its namespace,
 * so the question is then put as "kubectl auth can-i --as" puts it.
 */
function askingAsAccounts(kube: KubeReader, connection: Connection): KubeReader {
  const as = (account: string): Connection => ({
    ...connection,
    async options() {
      const options = await connection.options();
      // A kubeconfig that acts as someone else must not get back the rights of its real user.
      if (Object.keys(options.headers ?? {}).some((header) => /^impersonate-/i.test(header)))
        throw new KubeError(403, 'The kubeconfig acts as another user already.');
      const user = `system:serviceaccount:${account.replace('/', ':')}`;
      return { ...options, headers: { ...options.headers, 'Impersonate-User': user } };
    },
  });
  return {
    ...kube,
    allows: (right, account) =>
      kube
        .allows(right, account)
        .catch((error) =>
          account && hasStatus(error, 403) ? kubeClient(as(account)).allows(right) : Promise.reject(error),
        ),
  };
}

export async function openCluster(options: ClusterOptions): Promise<{ cluster: Cluster; namespace: string }> {
  const { kubeconfig: file, context, kinds } = options;
  const ownKinds = kinds
    ? (await import('../../shared/adapters/files/yaml-file')).readYamlFile(kinds, 'kinds file', kindsFileSchema)
    : [];
  const { connection, namespace = 'default' } = fromKubeconfig({ file, path: process.env.KUBECONFIG, context });
  const cluster: Cluster = {
    kube: withOwnKinds(askingAsAccounts(kubeClient(connection), connection), ownKinds),
    readLog: (request) => readLog(connection, request),
    resources: (groups) => discover(connection, groups),
  };
  return { cluster, namespace: options.namespace ?? namespace };
}
