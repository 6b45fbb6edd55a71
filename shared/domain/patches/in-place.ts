import { setTimeout as sleep } from 'node:timers/promises';
import { sharedReads } from '../../engine/kube/shared-reads';
import type { Review } from '../../engine/patches/review';
import { review } from '../../engine/patches/review';
import { isApplied } from '../../engine/steps/run';
import { SECOND } from '../../util/time';
import { askAndWait } from '../fleet/agent-tasks';
import { type Cluster, clusters, hasAgent, identityOf, kubeOf } from '../fleet/clusters';
import { healths } from '../fleet/health';
import type { Incident } from '../incident/incident';
import { isUnderstood } from '../incident/incident';
import { transition } from '../incident/transitions/transition';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts } from '../ports';
import { reviewOf } from '../reconcile/agent-executor';

const LOOK_TIMEOUT = 2 * SECOND;

async function reviewIn(ports: ClusterPorts, cluster: Cluster, incident: Incident): Promise<Review | undefined> {
  const [runs, policy] = [incident.runs.filter(isApplied), await currentPolicy(ports)];
  if (hasAgent(cluster))
    return askAndWait(
      ports,
      cluster,
      `review-${incident.id}`,
      reviewOf(incident, runs, { cluster, policy }),
      LOOK_TIMEOUT - SECOND / 2,
    );
  const kube = await kubeOf(ports, cluster);
  const lists = sharedReads(kube, ports.now() - SECOND / 10, ports.now).kube;
  return review(incident.target, runs, { kube, lists, secretSources: policy.secretSources });
}

/** The incident with what is in place at this moment, for showing only. If its cluster is slow, as it was last known. */
export async function withLiveRepairs(ports: ClusterPorts, stored: Incident): Promise<Incident> {
  if (stored.state === 'repairing' || stored.runs.length === 0 || !isUnderstood(stored)) return stored;
  const [cluster, health] = await Promise.all([
    clusters.get(ports, stored.cluster),
    healths.get(ports, stored.cluster),
  ]);
  const { runs } = transition(stored, { type: 'pinned', cluster: cluster && identityOf(cluster) }, ports.now());
  const incident = { ...stored, runs };
  if (!cluster || health?.api?.problem || !runs.some(isApplied)) return incident;
  const looking = reviewIn(ports, cluster, incident).catch(() => undefined);
  const found = await Promise.race([looking, sleep(LOOK_TIMEOUT, undefined, { ref: false })]);
  if (!found) return incident;
  return { ...transition(incident, { type: 'reviewed', review: found }, ports.now()), history: stored.history };
}
