import { canBeRetired } from '../../engine/patches/needless';
import { joined } from '../../util/words';
import { isAlertName } from '../alerts/alert';
import { Problem } from '../errors';
import { checkHealth } from '../fleet/checkup';
import { clusterAsEnforced, clusters, identityOf } from '../fleet/clusters';
import { changeHealth } from '../fleet/health';
import { pauseIn } from '../fleet/pauses';
import { placeOf, whyNoPullRequest } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { patchRunsOf } from '../incident/patch';
import { incidents } from '../incident/stored';
import type { Decision } from '../incident/transitions/on-decision';
import { transition } from '../incident/transitions/transition';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts, CorePorts } from '../ports';
import { changeTimeline, findIncident } from '../queries/incidents';
import { noSuchIncident } from '../queries/visibility';
import { conditionsOf, voidedApprovals, whyNoUpkeep } from '../reconcile/conditions';
import { indexRejection } from '../reconcile/rejection-index';
import { timelineOf } from '../timeline/timeline';

/** The one way in for the API, the command line and Slack. `guard` may throw, and sees the very record that is decided on. */
export async function decideIncident(
  ports: ClusterPorts,
  id: string,
  decision: Decision,
  guard?: (incident: Incident) => void,
): Promise<Incident> {
  const incident = await findIncident(ports, id);
  if (!incident) throw noSuchIncident(id);
  guard?.(incident);
  if (isAlertName(incident.repair)) {
    await changeTimeline(ports, incident, (current) =>
      timelineOf(transition(current, { type: 'decided', ...decision }, ports.now())),
    );
    return (await findIncident(ports, id)) ?? incident;
  }
  const { verb } = decision;
  const cluster = await clusterAsEnforced(ports, incident.cluster);
  if (verb === 'undo' && cluster?.mode !== 'enforce') {
    const why = cluster
      ? 'is in observe mode, so nothing is written there. Let fleetmend enforce there, and undo again'
      : 'was removed. Register it again, and undo again';
    throw new Problem(409, `Cannot undo ${id}. Its cluster, ${incident.cluster}, ${why}.`);
  }
  const pause = verb === 'approve' ? await pauseIn(ports, incident.cluster) : undefined;
  const voided = cluster && (await voidedApprovals(ports, incident, cluster, await currentPolicy(ports)));
  const decide = (current: Incident | undefined): Incident => {
    if (!current) throw noSuchIncident(id);
    guard?.(current);
    const pinned = transition(current, { type: 'pinned', cluster: cluster && identityOf(cluster) }, ports.now());
    return transition(pinned, { type: 'decided', ...decision, pause, voided }, ports.now());
  };
  await indexRejection(ports, decide(incident));
  return incidents.update(ports, id, decide);
}

/** Has an incident confirmed now, ahead of routine work. For an alert, its cluster is probed. */
export async function recheckNow(ports: ClusterPorts, id: string): Promise<Incident> {
  const found = await findIncident(ports, id);
  if (!found) throw noSuchIncident(id);
  if (isAlertName(found.repair)) {
    await changeHealth(ports, found.cluster, ({ api }) => ({ api: { ...api, probeAt: ports.now() } }));
    await checkHealth(ports, found.cluster);
    return (await findIncident(ports, id)) ?? found;
  }
  return incidents.update(ports, id, (current) => {
    if (!current) throw noSuchIncident(id);
    const reviewed = transition(current, { type: 'reviewRequested' }, ports.now());
    return transition(reviewed, { type: 'recheckRequested' }, ports.now());
  });
}

/** Has the lasting fix put in a pull request. That follows in the background. */
export async function askForPullRequest(
  ports: CorePorts,
  id: string,
  by: string,
  revision?: number,
  guard?: (incident: Incident) => void,
): Promise<Incident> {
  const [found, policy] = await Promise.all([findIncident(ports, id), currentPolicy(ports)]);
  if (!found) throw noSuchIncident(id);
  guard?.(found);
  const cluster = await clusters.get(ports, found.cluster);
  const place = cluster
    ? placeOf(policy, cluster, found)
    : { refusal: whyNoPullRequest(found) ?? 'Its cluster was removed.' };
  if ('refusal' in place) throw new Problem(409, joined(`Cannot open a pull request for ${id}.`, place.refusal));
  return incidents.update(ports, id, (current = found) =>
    transition(current, { type: 'pullRequestAsked', place, by, revision }, ports.now()),
  );
}

/** Has a patch reviewed now, and removed if it is no longer needed. */
export async function askForRetirement(ports: ClusterPorts, id: string, by: string): Promise<Incident> {
  const found = await incidents.get(ports, id);
  if (!found?.patch)
    throw new Problem(404, `There is no patch ${id}. "fleetmend patch list" shows those that are in place.`);
  const why = patchRunsOf(found).every(canBeRetired)
    ? whyNoUpkeep(found, await conditionsOf(ports, found))
    : 'A patch of this kind is not retired. It leaves the list by itself once its lasting fix has been deployed. Do not undo it for that, because an undo brings the fault back.';
  if (why) throw new Problem(409, joined(`Cannot retire ${id}.`, why));
  const events = [{ type: 'retirementRequested', by }, { type: 'recheckRequested' }] as const;
  return incidents.update(ports, id, (current = found) =>
    events.reduce((each, event) => transition(each, event, ports.now()), current),
  );
}
