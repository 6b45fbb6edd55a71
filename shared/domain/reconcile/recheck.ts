import { inspect } from '../../engine/inspect/inspect';
import { repairNamed } from '../../engine/repairs/registry';
import { HOUR } from '../../util/time';
import { hasAgent, identityOf } from '../fleet/clusters';
import { ClusterDown, reach, reachAgent } from '../fleet/reach';
import type { Incident } from '../incident/incident';
import { isUnderstood, passDueAt } from '../incident/incident';
import { nextRecheck } from '../incident/schedule';
import { incidents } from '../incident/stored';
import { transition } from '../incident/transitions/transition';
import type { ClusterPorts } from '../ports';
import { TooNew } from '../store/definition';
import { removeExpired } from '../timeline/listing';
import { askForRecheck } from './agent-recheck';
import { conditionsOf } from './conditions';
import { reconcile } from './reconcile';
import { ifUnchanged, isUndisturbed } from './unchanged';

/** Whether all that is due is a look at whether its fault is still there. */
function isOnlyWaiting(incident: Incident, now: number): boolean {
  const isOtherWorkDue = (passDueAt({ ...incident, recheckAt: undefined }) ?? Infinity) <= now;
  return (incident.recheckAt ?? Infinity) <= now && isUndisturbed(incident) && !isOtherWorkDue;
}

/** The incident with its next recheck set, if a look with shared reads finds everything as it was, or its agent will look. */
async function lookAgain(ports: ClusterPorts, incident: Incident): Promise<Incident | undefined> {
  const [repair, conditions] = [repairNamed(incident.repair), await conditionsOf(ports, incident)];
  if (!repair || !conditions) return undefined;
  const { cluster } = conditions;
  if (transition(incident, { type: 'pinned', cluster: identityOf(cluster) }, ports.now()) !== incident)
    return undefined;
  if (hasAgent(cluster)) {
    await reachAgent(ports, cluster);
    return askForRecheck(ports, incident, conditions);
  }
  const now = ports.now();
  const { reads } = await reach(ports, cluster, { sharedSince: Math.max(incident.inspectedAt, incident.since) });
  const rehearsedPlan = incident.state === 'observed' ? undefined : incident.plan?.hash;
  return ifUnchanged(ports, incident, conditions, now, (request) =>
    inspect(repair, incident, request.evidence, { ...request, rehearsedPlan, now, kube: reads.kube }),
  );
}

/** The cluster's own alert says that it is down, so the recheck is only put off. A whole pass records any other error. */
function ifClusterIsDown(incident: Incident, error: unknown, now: number): Incident | undefined {
  if (!(error instanceof ClusterDown) || incident.state === 'open') return undefined;
  const usual = incident.isOutdated ? now : Math.min(nextRecheck(incident, now), now + HOUR);
  return { ...incident, recheckAt: Math.max(error.retryAt, usual) };
}

/**
 * The routine work of an incident that is due. Most rechecks find nothing new, and take no lease and one write. Anything
 * else is left to a whole pass, which reads afresh.
 */
export async function recheck(ports: ClusterPorts, id: string): Promise<void> {
  const loaded = await incidents.load(ports, id);
  const { record: incident, row } = loaded;
  if (!incident) return removeExpired(ports, incidents, id, row);
  if (!isUnderstood(incident)) throw new TooNew(incidents.name, id);
  if ((passDueAt(incident) ?? Infinity) > ports.now()) return;
  const next =
    isOnlyWaiting(incident, ports.now()) &&
    (await lookAgain(ports, incident).catch((error) => ifClusterIsDown(incident, error, ports.now())));
  if (!next) return reconcile(ports, id, true);
  // If it has changed meanwhile it is still due, and is looked at again.
  await incidents.update(ports, id, (current) => (current === incident ? next : current), loaded);
}
