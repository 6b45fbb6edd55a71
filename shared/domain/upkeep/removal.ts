import { collect, describeRef, type Kind } from '../../engine/kube';
import { ADOPTABLE_LABEL, MANAGED_BY } from '../../engine/plans/step';
import { messageOf } from '../../util/errors';
import { plain, some } from '../../util/text';
import { Problem } from '../errors';
import { type Cluster, clusterNamed, clusters, kubeOf, tokenOwners } from '../fleet/clusters';
import { clearHealthAlerts, healths } from '../fleet/health';
import { namedOf, removedClusters } from '../fleet/identity';
import { allIncidents } from '../incidents/queries';
import type { ClusterPorts } from '../ports';
import { audit } from '../store/audit';
import { requestRecheck } from '../store/recheck-requests';

const WRITTEN_KINDS: Kind[] = ['Secret', 'ServiceAccount', 'Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'];
const OWN_SELECTORS = [`${MANAGED_BY}=fleetmend`, `${ADOPTABLE_LABEL}=true`];

export interface Leftovers {
  left: string[];
  /** Why the list may be incomplete. */
  problems: string[];
}

async function labelledObjects(ports: ClusterPorts, cluster: Cluster): Promise<Leftovers> {
  const lists = await Promise.allSettled(
    WRITTEN_KINDS.map(async (kind) => {
      const kube = await kubeOf(ports, cluster);
      const lists = OWN_SELECTORS.map((labelSelector) => collect(kube.listMetadata(kind, { labelSelector })));
      return (await Promise.all(lists))
        .flat()
        .map(({ namespace, name }) => describeRef({ kind, namespace, name: plain(name) }));
    }),
  );
  return {
    left: lists.flatMap((list) => (list.status === 'fulfilled' ? list.value : [])),
    problems: [...new Set(lists.flatMap((list) => (list.status === 'rejected' ? [messageOf(list.reason)] : [])))],
  };
}

/** Forgets a cluster and its credentials. Nothing in the cluster is touched, because workloads rely on the repairs. */
export async function removeCluster(ports: ClusterPorts, name: string, force: boolean, by: string): Promise<Leftovers> {
  const cluster = await clusterNamed(ports, name);
  const own = await collect(allIncidents(ports, { cluster: name }));
  const running = own.filter(({ state }) => state === 'repairing').map(({ id }) => id);
  if (running.length > 0 && !force)
    throw new Problem(
      409,
      `A run is under way in ${name}: ${some(running)}. Wait for it, cancel it, or force the removal.`,
    );
  const { left, problems } = await labelledObjects(ports, cluster);
  const changed = own
    .flatMap(({ runs }) => runs.filter(({ phase }) => phase !== 'reverted').flatMap(({ plan }) => plan.steps))
    .flatMap((step) => {
      if (step.op === 'retypeSecret') return `${describeRef(step.ref)} (yours, recreated as ${step.to})`;
      return step.op === 'linkToken' ? `${describeRef(step.account)} (yours, linked to ${step.secret})` : [];
    });

  await audit(ports, { action: 'remove', by, cluster: name, detail: cluster.server });
  await removedClusters.update(ports, name, () => ({ ...namedOf(cluster), removedAt: ports.now() }));
  await clusters.update(ports, name, () => undefined);
  for (const { hash } of cluster.forwarderTokens) await tokenOwners.update(ports, hash, () => undefined);
  await healths.update(ports, name, () => undefined);
  await clearHealthAlerts(ports, name, 'The cluster was removed.');
  await requestRecheck(ports, name, true);
  return { left: [...left, ...new Set(changed)], problems };
}
