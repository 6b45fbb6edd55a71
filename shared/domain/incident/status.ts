import { standingsIn } from '../../engine/steps/run';
import { bucketOfStatus } from '../timeline/listing';
import { type Incident, isPaused } from './incident';
import { takerOf } from './parts/active-run';
import { grantOf, queueOf } from './parts/consent';
import { recoveryOf } from './parts/recovery';
import { patchRunsOf } from './patch';
import { type Status, USUAL_STATUS } from './statuses';

function whileOpen(incident: Incident): Status {
  const { code } = incident.reason;
  if (isPaused(incident)) return 'paused';
  if (code === 'cluster-down' || code === 'cannot-inspect') return 'held-up';
  if (code === 'budget-spent') return 'waits-for-budget';
  return grantOf(incident) ? 'approved' : 'confirming';
}

function whileAwaitingApproval(incident: Incident): Status {
  const queued = queueOf(incident);
  if (queued) return queued.reason.code === 'waits-for-resume' ? 'paused' : 'waits-for-wave';
  return incident.consent.is === 'collecting' ? 'needs-second-approval' : 'needs-approval';
}

function whileRepaired(incident: Incident): Status {
  const recovery = recoveryOf(incident)?.is;
  if (recovery === 'overdue') return 'still-failing';
  const standings = patchRunsOf(incident).flatMap(standingsIn);
  if (standings.includes('deleted') || standings.includes('changed')) return 'patch-changed';
  return recovery === 'awaited' ? 'waits-for-pods' : 'repaired';
}

/** The status that an incident would have with no snooze. */
export function statusIfAwake(incident: Incident): Status {
  const { state, reason } = incident;
  if (state === 'open') return whileOpen(incident);
  if (state === 'awaiting-approval') return whileAwaitingApproval(incident);
  if (state === 'repaired') return whileRepaired(incident);
  if (state === 'failed' && incident.runs.some(({ leftovers, failure }) => leftovers?.length && !failure))
    return 'undo-failed';
  if (state === 'repairing' && reason.code === 'held-up') return 'held-up';
  if (state === 'repairing' && takerOf(incident)) return 'undoing';
  if (state === 'observed' && reason.code === 'left-to-git') return 'waits-for-pull-request';
  return USUAL_STATUS[state];
}

/** How an incident stands, from its record alone. It does not change with each pass, because the counters follow it. */
export const statusOf = (incident: Incident): Status => (incident.hold.snooze ? 'snoozed' : statusIfAwake(incident));

/** The incident with the bucket that counts its status. One that has its state's usual status needs none. */
export function withStatusBucket(incident: Incident): Incident {
  const [status, { state, ignored }] = [statusOf(incident), incident];
  const statusBucket = ignored || status === USUAL_STATUS[state] ? undefined : bucketOfStatus(state, status);
  return statusBucket === incident.statusBucket ? incident : { ...incident, statusBucket };
}
