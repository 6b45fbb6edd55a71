import { collect, describeRef } from '../../engine/kube';
import { type Leftovers, listOwnObjects } from '../../engine/leftovers';
import { MANAGED_BY } from '../../engine/plans/step';
import { messageOf } from '../../util/errors';
import { some } from '../../util/text';
import { SECOND } from '../../util/time';
import { Problem } from '../errors';
import { askAndWait, forgetAgent } from '../fleet/agent-tasks';
import { agents } from '../fleet/agents';
import {
  addressOf,
  type Cluster,
  clusterNamed,
  clusters,
  hasAgent,
  haveLabelsChanged,
  kubeOf,
  tokenOwners,
} from '../fleet/clusters';
import { clearHealthAlerts, healths } from '../fleet/health';
import { namedOf, removedClusters } from '../fleet/identity';
import { reachAgent } from '../fleet/reach';
import { allIncidents } from '../incidents/queries';
import type { ClusterPorts } from '../ports';
import { audit } from '../store/audit';
import { requestRecheck } from '../store/recheck-requests';

const AGENT_WAIT = 20 * SECOND;

async function ownObjectsIn(ports: ClusterPorts, cluster: Cluster): Promise<Leftovers> {
  try {
    if (!hasAgent(cluster)) return await listOwnObjects(await kubeOf(ports, cluster));
    await reachAgent(ports, cluster);
    const listed = await askAndWait(ports, cluster, { op: 'listOwn' }, AGENT_WAIT);
    return (
      listed ?? {
        left: [],
        problems: [`Its agent did not answer in time. Look for the label ${MANAGED_BY}=fleetmend.`],
      }
    );
  } catch (error) {
    return { left: [], problems: [messageOf(error)] };
  }
}

/** Forgets a cluster and its credentials. Nothing in the cluster is touched, because workloads rely on the repairs. */
export async function removeCluster(ports: ClusterPorts, name: string, force: boolean, by: string): Promise<Leftovers> {
  const cluster = await clusterNamed(ports, name);
  const own = await collect(allIncidents(ports, { cluster: name }));
  const running = own.filter(({ state }) => state === 'repairing').map(({ id }) => id);
  if (running.length > 0 && !force)
    throw new Problem(
      409,
      `A run is under way in ${name}: ${some(running)}. Wait for it, cancel it, or force the removal with --force.`,
    );
  const { left, problems } = await ownObjectsIn(ports, cluster);
  const changed = own
    .flatMap(({ runs }) => runs.filter(({ phase }) => phase !== 'reverted').flatMap(({ plan }) => plan.steps))
    .flatMap((step) => {
      if (step.op === 'retypeSecret') return `${describeRef(step.ref)} (yours, recreated as ${step.to})`;
      return step.op !== 'create' ? `${describeRef(step.account)} (yours, linked to ${step.secret})` : [];
    });

  await audit(ports, { action: 'remove', by, cluster: name, detail: addressOf(cluster) });
  const { tokens = [], broughtTokenHash } = (await agents.get(ports, name)) ?? {};
  // The agent may never have been given a rotated token.
  const agentTokenHashes = tokens.map(({ hash }) => hash).concat(broughtTokenHash ?? []);
  await removedClusters.update(ports, name, () => ({ ...namedOf(cluster), agentTokenHashes, removedAt: ports.now() }));
  await forgetAgent(ports, name);
  await clusters.update(ports, name, () => undefined);
  ports.store.scrub?.();
  for (const { hash } of cluster.forwarderTokens) await tokenOwners.update(ports, hash, () => undefined);
  await healths.update(ports, name, () => undefined);
  await clearHealthAlerts(ports, name, 'The cluster was removed.');
  await requestRecheck(ports, name, { withRuns: true, withTeams: haveLabelsChanged(cluster, undefined) });
  return { left: [...left, ...new Set(changed)], problems };
}
