import { HOUR } from '../../util/time';
import { isAlertName } from '../alerts/alert';
import { identityOf } from '../fleet/clusters';
import { ClusterDown } from '../fleet/reach';
import { passDueAt } from '../incident/due';
import type { Incident } from '../incident/incident';
import { nextRecheck, scheduled } from '../incident/parts/schedule';
import { incidents } from '../incident/stored';
import { transition } from '../incident/transitions/transition';
import type { ClusterPorts } from '../ports';
import { removeExpired } from '../timeline/listing';
import { conditionsOf } from './conditions';
import { connectionTo } from './connections';
import { dueDiagnosis } from './diagnosis-events';
import { reconcile } from './reconcile';
import { isUndisturbed } from './unchanged';

/** Whether all that is due is a look at whether its fault is still there. */
function isOnlyWaiting(incident: Incident, now: number): boolean {
  const isOtherWorkDue = (passDueAt(scheduled(incident, { recheckAt: undefined })) ?? Infinity) <= now;
  return (incident.schedule.recheckAt ?? Infinity) <= now && isUndisturbed(incident) && !isOtherWorkDue;
}

/** The incident with its next recheck set, if a look with shared reads finds everything as it was, or its agent will look. */
async function lookAgain(ports: ClusterPorts, incident: Incident): Promise<Incident | undefined> {
  const conditions = await conditionsOf(ports, incident);
  if (!conditions || isAlertName(incident.repair) || dueDiagnosis(incident, conditions, ports.now())) return undefined;
  const { cluster } = conditions;
  if (transition(incident, { type: 'pinned', cluster: identityOf(cluster) }, ports.now()) !== incident)
    return undefined;
  return connectionTo(ports, cluster).recheck(ports, incident, conditions);
}

/** The cluster's own alert says that it is down, so the recheck is only put off. A whole pass records any other error. */
function ifClusterIsDown(incident: Incident, error: unknown, now: number): Incident | undefined {
  if (!(error instanceof ClusterDown) || incident.state === 'open') return undefined;
  const usual = incident.schedule.isOutdated ? now : Math.min(nextRecheck(incident, now), now + HOUR);
  return scheduled(incident, { recheckAt: Math.max(error.retryAt, usual) });
}

/**
 * The routine work of an incident that is due. Most rechecks find nothing new, and take no lease and one write. Anything
 * else is left to a whole pass, which reads afresh.
 */
export async function recheck(ports: ClusterPorts, id: string): Promise<void> {
  const loaded = await incidents.load(ports, id);
  const { record: incident, row } = loaded;
  if (!incident) return removeExpired(ports, incidents, id, row);
  if ((passDueAt(incident) ?? Infinity) > ports.now()) return;
  const next =
    isOnlyWaiting(incident, ports.now()) &&
    (await lookAgain(ports, incident).catch((error) => ifClusterIsDown(incident, error, ports.now())));
  if (!next) return reconcile(ports, id, true);
  // If it has changed meanwhile it is still due, and is looked at again.
  await incidents.update(ports, id, (current) => (current === incident ? next : current), loaded);
}
