import { earliest, MINUTE } from '../../util/time';
import type { Due } from '../ports';
import { CLOSED_RETENTION, HELD_RETENTION, unannouncedSince } from '../timeline/timeline';
import { type Incident, isHeld, isWaiting } from './incident';
import { nextLookAt, recoveryOf } from './parts/recovery';
import { renewAt } from './patch';

const FRESH_FOR = 15 * MINUTE;

/** A run, an approval, or the first minutes of a fault. Any other recheck is routine. */
const isUrgent = ({ state, consent, openedAt, schedule: { recheckAt = 0 } }: Incident): boolean =>
  state === 'repairing' || consent.is === 'granted' || (state === 'open' && recheckAt < openedAt + FRESH_FOR);

export function dueOf(incident: Incident): Due {
  const { work, schedule, runs, patch } = incident;
  const notify = earliest(unannouncedSince(incident), incident.hold.snooze?.until);
  // The holder of a lease goes undisturbed, and is presumed dead when it runs out.
  if (work.is === 'leased')
    return { remediate: work.claim.until, notify: notify && Math.max(notify, work.claim.until) };
  if (work.is === 'awaiting-agent') return { remediate: work.lookAt, notify };
  const { requestedAt, recheckAt, reviewAt } = schedule;
  const [urgent, routine] = isUrgent(incident) ? [recheckAt, undefined] : [undefined, recheckAt];
  if (work.is === 'backing-off' || work.is === 'awaiting-pods') return { remediate: urgent, recheck: routine, notify };
  const backups = runs.map((run) => (run.stranded ? undefined : run.backupsExpireAt));
  // A token does not wait for a backlog of routine work.
  const renewal = (renewAt(patch) ?? Infinity) <= (reviewAt ?? 0) ? reviewAt : undefined;
  const recovery = incident.abandoned ? undefined : recoveryOf(incident);
  const [soonLook, routineLook] = recovery?.is === 'awaited' ? [recovery.lookAt] : [undefined, nextLookAt(recovery)];
  return {
    remediate: earliest(requestedAt, urgent, renewal, soonLook),
    recheck: earliest(routine, renewal ? undefined : reviewAt, routineLook, ...backups),
    notify,
  };
}

/** When a pass over it is next due, for either worker. */
export function passDueAt(incident: Incident): number | undefined {
  const { remediate, recheck } = dueOf(incident);
  return earliest(remediate, recheck);
}

export const keptUntil = (incident: Incident): number =>
  Math.max(incident.since, incident.lastSeen, incident.patch?.changedAt ?? 0) +
  (isHeld(incident) || incident.hold.rejections.length > 0 ? HELD_RETENTION : CLOSED_RETENTION);

export function expiryOf(incident: Incident): number | undefined {
  const isDone = !isWaiting(incident) || incident.abandoned;
  return isDone && earliest(...Object.values(dueOf(incident))) === undefined ? keptUntil(incident) : undefined;
}
