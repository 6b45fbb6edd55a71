import { isRestarting } from '../../../engine/steps/run';
import { backoff, DAY, earliest, MINUTE, SECOND } from '../../../util/time';
import type { Words } from '../../../util/words';
import type { Reason } from '../../timeline/reasons';
import { move } from '../../timeline/timeline';
import type { Incident } from '../incident';
import { type EventAttempt, scheduled } from '../parts/schedule';
import {
  answered,
  awaitingAgent,
  awaitingPods,
  backingOff,
  IDLE,
  isMidPass,
  isUnderWay,
  withoutBackoff,
} from '../parts/work';
import { patchSettled } from './on-patch';

/** Passes in a row that may fail before people are told. */
const QUIET_ERRORS = 5;

interface Failure {
  message: Words;
  /** A Secret is deleted, or may be, so people are told at once. */
  isSecretAbsent?: boolean;
  /** The API server asked for this wait, which is no fault of the incident's. */
  retryAfterMs?: number;
  /** Policy ignores the incident, so nobody is told. */
  isIgnored?: boolean;
}

export type WorkEvent =
  | { type: 'recheckRequested'; isRoutine?: boolean }
  | { type: 'passBegan' }
  | { type: 'awaitsAgent'; task: string; lookAt: number }
  | { type: 'agentAnswered'; task: string }
  | ({ type: 'errored' } & Failure)
  | { type: 'postponed'; until: number; reason?: Reason }
  | { type: 'eventAttempted'; attempt?: EventAttempt }
  | { type: 'released' };

function errored(incident: Incident, failure: Failure, now: number): Incident {
  const { message: words, isSecretAbsent, retryAfterMs = 0, isIgnored = incident.ignored } = failure;
  const { state, activeRun, work } = incident;
  const errors = work.errors + 1;
  const longest = state === 'repairing' ? 15 * SECOND : 5 * MINUTE;
  const recheckAt = now + Math.max(Math.min(retryAfterMs, MINUTE), backoff(errors, longest));
  const next = scheduled({ ...incident, work: backingOff(work, errors) }, { recheckAt });
  if (state === 'open') {
    const to = errors < QUIET_ERRORS ? 'open' : 'needs-human';
    return move({ ...next, ignored: isIgnored }, to, { code: 'cannot-inspect', words }, now);
  }
  if (state !== 'repairing' || activeRun.is === 'none') return next;
  const alarm = isSecretAbsent ? 'secret-absent' : (activeRun.alarm ?? (errors < QUIET_ERRORS ? undefined : 'stalled'));
  const reason: Reason = { code: 'held-up', words };
  if (alarm !== activeRun.alarm)
    return move({ ...next, activeRun: { ...activeRun, alarm } }, state, reason, now, { notifyLevel: 'alarm' });
  // People are told once, but whoever looks gets the latest cause.
  return alarm === 'stalled' || isSecretAbsent ? { ...next, reason } : next;
}

/** The cluster's own alert tells people, so its incidents wait in silence. */
function postponed(incident: Incident, until: number, reason: Reason | undefined, now: number): Incident {
  const isAwaitingPods = !reason && until > now && incident.runs.some(isRestarting);
  const work = isAwaitingPods ? awaitingPods(incident.work) : backingOff(incident.work);
  const next = scheduled({ ...incident, work }, { recheckAt: until });
  return reason && incident.state === 'open' ? move(next, 'open', reason, now) : next;
}

function recheckRequested(incident: Incident, isRoutine: boolean | undefined, now: number): Incident {
  const work = incident.work.is === 'awaiting-agent' ? awaitingAgent(incident.work, now) : incident.work;
  if (incident.state === 'repairing') return scheduled({ ...incident, work }, { recheckAt: now });
  // A pass that is under way sets the next recheck when it ends, so only a request outlasts it.
  const changes = isRoutine && !isUnderWay(work) ? { recheckAt: now, isOutdated: true } : { requestedAt: now };
  return scheduled({ ...incident, work: withoutBackoff(work) }, changes);
}

/** A new pass answers every request for a recheck so far. One that only continues a run, or a question to its agent, does not. */
const passBegan = (incident: Incident, now: number): Incident =>
  incident.state === 'repairing' || isMidPass(incident.work)
    ? incident
    : scheduled(incident, { requestedAt: undefined, isOutdated: undefined, inspectedAt: now });

function released(incident: Incident, now: number): Incident {
  const { state, work, schedule, lastSeen } = incident;
  // Backups that are overdue and still here could not be deleted, because nothing may be written there for now.
  const runs = incident.runs.map((run) =>
    (run.backupsExpireAt ?? Infinity) <= now ? { ...run, backupsExpireAt: now + DAY } : run,
  );
  // A repeated report asks for no recheck while the fault stands. If one came while the agent looked, the fault may be back.
  const mayHaveReturned = isMidPass(work) && state === 'resolved' && lastSeen > schedule.inspectedAt;
  const requestedAt = schedule.requestedAt ?? (mayHaveReturned ? now : undefined);
  return scheduled({ ...patchSettled(incident, now), runs, work: IDLE }, { requestedAt });
}

/** An Event is renewed by a recheck, so that it is never renewed for a fault that has gone. */
function eventAttempted(incident: Incident, event: EventAttempt | undefined): Incident {
  const { recheckAt } = incident.schedule;
  return scheduled(incident, { event, recheckAt: recheckAt && earliest(recheckAt, event?.renewAt) });
}

export function onWorkEvent(incident: Incident, event: WorkEvent, now: number): Incident {
  const { work, state } = incident;
  switch (event.type) {
    case 'recheckRequested':
      return recheckRequested(incident, event.isRoutine, now);
    case 'passBegan':
      return passBegan(incident, now);
    case 'awaitsAgent':
      return { ...incident, work: awaitingAgent(work, work.answeredTask === event.task ? now : event.lookAt) };
    case 'agentAnswered':
      return { ...incident, work: answered(work, event.task, state === 'repairing', now) };
    case 'errored':
      return errored(incident, event, now);
    case 'postponed':
      return postponed(incident, event.until, event.reason, now);
    case 'eventAttempted':
      return eventAttempted(incident, event.attempt);
    case 'released':
      return released(incident, now);
  }
}
