import { setTimeout as sleep } from 'node:timers/promises';
import { isApplied } from '../../engine/steps/run';
import { SECOND } from '../../util/time';
import { clusters, identityOf } from '../fleet/clusters';
import { engineOf } from '../fleet/engines';
import { healths } from '../fleet/health';
import type { Incident } from '../incident/incident';
import { transition } from '../incident/transitions/transition';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts } from '../ports';

const LOOK_TIMEOUT = 2 * SECOND;

/** The incident with what is in place at this moment, for showing only. If its cluster is slow, as it was last known. */
export async function withLiveRepairs(ports: ClusterPorts, stored: Incident): Promise<Incident> {
  if (stored.state === 'repairing' || stored.runs.length === 0) return stored;
  const [cluster, health] = await Promise.all([
    clusters.get(ports, stored.cluster),
    healths.get(ports, stored.cluster),
  ]);
  const { runs } = transition(stored, { type: 'pinned', cluster: cluster && identityOf(cluster) }, ports.now());
  const incident = { ...stored, runs };
  if (!cluster || health?.api?.problem || !runs.some(isApplied)) return incident;
  const { secretSources } = await currentPolicy(ports);
  const looking = engineOf(ports, cluster)
    .review(incident, runs.filter(isApplied), secretSources, LOOK_TIMEOUT - SECOND / 2)
    .catch(() => undefined);
  const found = await Promise.race([looking, sleep(LOOK_TIMEOUT, undefined, { ref: false })]);
  if (!found) return incident;
  return { ...transition(incident, { type: 'reviewed', review: found }, ports.now()), history: stored.history };
}
