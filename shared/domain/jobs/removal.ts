import { collect, describeRef } from '../../engine/kube';
import type { Leftovers } from '../../engine/steps/leftovers';
import { kindOf, refOfStep } from '../../engine/steps/plan';
import { MANAGED_BY } from '../../engine/steps/step';
import { messageOf } from '../../util/errors';
import { some } from '../../util/text';
import { SECOND } from '../../util/time';
import { forgetCredentials } from '../credentials/update';
import { Problem } from '../errors';
import { forgetAgent } from '../fleet/agent-tasks';
import { agents } from '../fleet/agents';
import { addressOf, clusterNamed, clusters, haveLabelsChanged, tokenOwners } from '../fleet/clusters';
import { engineOf } from '../fleet/engines';
import { clearHealthAlerts, healths } from '../fleet/health';
import { namedOf, removedClusters } from '../fleet/identity';
import { forgetScans } from '../fleet/scan-status';
import { requestRecheck } from '../policy/recheck-requests';
import type { ClusterPorts } from '../ports';
import { allIncidents } from '../queries/incidents';
import { audit } from '../timeline/audit';

/** A caller who will ask again is answered sooner. */
const AGENT_WAIT = { once: 20 * SECOND, repeated: 2 * SECOND };
/** A worker deletes the rest of a large cluster's credentials. */
const DELETE_FOR = 4 * SECOND;

interface Removal {
  by: string;
  /** Even while a run is under way. */
  force: boolean;
  /** Remove nothing until the cluster's agent has listed what is left there. */
  wait: boolean;
}

/** Forgets a cluster and its credentials. Nothing in the cluster is touched, because workloads rely on the repairs. */
export async function removeCluster(
  ports: ClusterPorts,
  name: string,
  { by, force, wait }: Removal,
): Promise<Leftovers & { pending?: true }> {
  const cluster = await clusterNamed(ports, name);
  const own = await collect(allIncidents(ports, { cluster: name }));
  const running = own.filter(({ state }) => state === 'repairing').map(({ id }) => id);
  if (running.length > 0 && !force)
    throw new Problem(
      409,
      `A run is under way in ${name}: ${some(running)}. Wait for it, cancel it, or force the removal with --force.`,
    );
  const listed = await engineOf(ports, cluster)
    .listOwnObjects(wait ? AGENT_WAIT.repeated : AGENT_WAIT.once)
    .catch((error): Leftovers => ({ left: [], problems: [messageOf(error)] }));
  const { left = [], problems = [`Its agent did not answer in time. Look for the label ${MANAGED_BY}=fleetmend.`] } =
    listed ?? {};
  if (!listed && wait) return { left, problems, pending: true };
  const changed = own
    .flatMap(({ runs }) => runs.filter(({ phase }) => phase !== 'reverted').flatMap(({ plan }) => plan.steps))
    .flatMap((step) => {
      const change = kindOf(step).describeLeftover?.(step);
      return change ? `${describeRef(refOfStep(step))} (yours, ${change})` : [];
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
  await forgetScans(ports, name);
  await forgetCredentials(ports, name, DELETE_FOR);
  await requestRecheck(ports, name, { withRuns: true, withTeams: haveLabelsChanged(cluster, undefined) });
  return { left: [...left, ...new Set(changed)], problems };
}
