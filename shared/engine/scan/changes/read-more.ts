import type { Table } from '../../../graph/table';
import { releaseOf } from '../../clues/helm';
import { collect, type KubeReader, unlessForbidden } from '../../kube';
import { MANAGED_BY } from '../../steps/step';
import { type ReadOptions, readCluster } from '../read-cluster';
import type { Snapshot } from '../world';
import type { DeployedRelease } from './deployed';

// A scan of manifests reads only their namespaces. A removal, and its users, can be in others.

const GIVING_KINDS = ['Secret', 'ServiceAccount', 'Role', 'RoleBinding'];

/** The namespaces in which a Helm release has a Secret, an account or RBAC. A tenant's release has none elsewhere. */
export async function namespacesOfRelease(kube: KubeReader, { name, namespaces }: DeployedRelease): Promise<string[]> {
  const lists = GIVING_KINDS.map((kind) => {
    const list = collect(kube.listMetadata(kind, { labelSelector: `${MANAGED_BY}=Helm` }), (metadata) => {
      const release = releaseOf(metadata);
      return release?.name === name && namespaces.has(release.namespace);
    });
    return unlessForbidden(list, []);
  });
  return (await Promise.all(lists)).flat().flatMap(({ namespace }) => namespace ?? []);
}

/** The scans of one run share a client, and so they share this read. */
const wideReads = new WeakMap<KubeReader, Promise<Snapshot>>();

/** Every namespace, but for its Secrets. Those that a deploy can change have been read already. */
export function readEverywhere(kube: KubeReader, options: ReadOptions & { table: Table }): Promise<Snapshot> {
  const table = new Map([...options.table].filter(([, { kind }]) => kind !== 'Secret'));
  const read = wideReads.get(kube) ?? readCluster({ ...kube, table }, options);
  wideReads.set(kube, read);
  return read;
}
