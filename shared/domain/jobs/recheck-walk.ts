import pMap from 'p-map';
import { isAlertName } from '../alerts/alert';
import { clusterLookup, clusters } from '../fleet/clusters';
import { reassignInventory } from '../fleet/inventories';
import { requestScan } from '../fleet/scans';
import { applyEvent } from '../incident/apply-event';
import { type Incident, isPaused, isWaiting } from '../incident/incident';
import { approvalsIn, grantOf, queueOf } from '../incident/parts/consent';
import { incidents } from '../incident/stored';
import { transition } from '../incident/transitions/transition';
import { CHANNELS } from '../notify/announce';
import { reopenSink } from '../notify/sinks/try-out';
import { recheckRequests } from '../policy/recheck-requests';
import { currentPolicy } from '../policy/stored';
import { audienceOf } from '../policy/teams';
import type { CorePorts } from '../ports';
import { changeTimeline, incidentPage } from '../queries/incidents';
import { wakeRollout } from '../reconcile/wake-rollout';
import { dueAgain } from '../store/wake-ups';
import { isClosed, STATES, timelineOf } from '../timeline/timeline';

const BATCH_SIZE = 100;
const WRITES_AT_ONCE = 10;
const WAITING = STATES.filter((state) => isWaiting({ state }));
const UNENDED = STATES.filter((state) => !isClosed({ state }));

/** Passes a request for rechecks on to the next batch of the incidents that it is about. */
export async function advanceRecheckRequest(ports: CorePorts, id: string): Promise<void> {
  const request = await recheckRequests.get(ports, id);
  if (!request) return;
  const { cluster, withRuns, after } = request;
  const readAt = ports.now();
  const policy = await currentPolicy(ports);
  // A cluster's request may be due to a change of its labels.
  const withTeams = request.withTeams || (cluster !== undefined && policy.teams !== undefined);
  if ((request.withScans || request.onlyScans) && !after)
    await pMap(clusters.all(ports), ({ name }) => requestScan(ports, name), { concurrency: WRITES_AT_ONCE });
  if (request.onlyScans) return void (await recheckRequests.update(ports, id, () => undefined));
  if (request.withTeams && !after) {
    const concerned = cluster ? [{ name: cluster }] : clusters.all(ports);
    await pMap(concerned, ({ name }) => reassignInventory(ports, name), { concurrency: WRITES_AT_ONCE });
  }
  if (request.withSinks && !after) for (const sink of policy.sinks ?? []) await reopenSink(ports, sink);
  const withSinks = policy.sinks && (request.withSinks || withTeams || cluster !== undefined);
  const filter = { cluster, state: withRuns || withTeams ? undefined : withSinks ? UNENDED : WAITING, ignored: true };
  const { items, next } = await incidentPage(ports, filter, { after, limit: BATCH_SIZE });

  const lookUp = await clusterLookup(ports, withTeams ? items.map((each) => each.cluster) : []);

  async function assign(incident: Incident): Promise<void> {
    const audience = audienceOf(policy, lookUp(incident.cluster), incident);
    const event = { type: 'assigned', audience, readAt } as const;
    if (transition(incident, event, readAt) !== incident)
      await incidents.update(ports, incident.id, (current) => current && transition(current, event, readAt));
  }

  async function passOn(incident: Incident): Promise<void> {
    if (withTeams && !isAlertName(incident.repair)) await assign(incident);
    if (withSinks && !isClosed(incident))
      await pMap(CHANNELS, (channel) => channel.reconsider?.(ports, policy, incident));
    const moves = isWaiting(incident)
      ? await pMap(CHANNELS, (channel) => channel.isRerouted?.(ports, policy, incident))
      : [];
    if (moves.includes(true))
      await changeTimeline(ports, incident, (current) =>
        timelineOf(transition(current, { type: 'rerouted' }, ports.now())),
      );
    if (isAlertName(incident.repair) || !(isWaiting(incident) || (withRuns && incident.runs.length > 0))) return;
    // A whole fleet's rechecks must not hold up fresh faults.
    const event = { type: 'recheckRequested', isRoutine: !cluster && !grantOf(incident) } as const;
    await applyEvent(ports, incident.id, event);
    const { rollout } = queueOf(incident) ?? {};
    if (rollout && isPaused(incident)) await wakeRollout(ports, rollout);
  }
  const concerned = request.onlyApproved ? items.filter(({ consent }) => approvalsIn(consent).length > 0) : items;
  await pMap(concerned, passOn, { concurrency: WRITES_AT_ONCE });
  await recheckRequests.update(ports, id, (current) => {
    if (current?.after !== after) return current;
    return current && next ? { ...current, after: next, dueAt: dueAgain(current.dueAt, ports.now()) } : undefined;
  });
}
