import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeReader } from '../../engine/kube';
import { isApplied } from '../../engine/plans/run';
import { removedStepsOf } from '../../engine/plans/step-kinds';
import { SECOND } from '../../util/time';
import { clusters, identityOf, kubeOf } from '../fleet/clusters';
import { healths } from '../fleet/health';
import type { ClusterPorts } from '../ports';
import type { Incident } from './incident';
import { isUnderstood } from './incident';
import { transition } from './transition';

const LOOK_TIMEOUT = 2 * SECOND;

/** For each repair of the incident, the steps that someone else has taken back. */
export async function removedFrom({ runs }: Incident, kube: KubeReader): Promise<Record<string, number[]>> {
  const entries = runs.filter(isApplied).map(async (run) => [run.id, await removedStepsOf(run, kube)]);
  return Object.fromEntries(await Promise.all(entries));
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
  const looking = kubeOf(ports, cluster)
    .then((kube) => removedFrom(incident, kube))
    .catch(() => undefined);
  const removed = await Promise.race([looking, sleep(LOOK_TIMEOUT, undefined, { ref: false })]);
  if (!removed) return incident;
  return { ...transition(incident, { type: 'inPlaceChecked', removed }, ports.now()), history: stored.history };
}
