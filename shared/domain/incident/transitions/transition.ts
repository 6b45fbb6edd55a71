import { LEASE, writesSettleAfter } from '../../../engine/kube/fence';
import type { JournalEntry } from '../../../engine/protocol/messages';
import type { Run } from '../../../engine/steps/run';
import { canonical } from '../../../util/text';
import { backoff, DAY, MINUTE, SECOND } from '../../../util/time';
import type { ClusterIdentity } from '../../fleet/clusters';
import type { Audience } from '../../timeline/listing';
import { move } from '../../timeline/timeline';
import type { Assessment, Clearance } from '../assessment';
import { type Incident, passDueAt } from '../incident';
import { onAssessment } from './on-assessment';
import { type Decision, onDecision } from './on-decision';
import type { Report } from './on-finding';
import { onFinding } from './on-finding';
import type { PatchEvent } from './on-patch';
import { onPatchEvent, patchSettled } from './on-patch';
import type { PullRequestEvent } from './on-pull-request';
import { onPullRequestEvent } from './on-pull-request';
import type { QueueEvent } from './on-queue';
import { onQueueEvent } from './on-queue';
import { onRegistration } from './on-registration';
import { finished, journalled, mirrored, runWithdrawn } from './on-run';

/** Passes in a row that may fail before people are told. */
const QUIET_ERRORS = 5;

interface Failure {
  message: string;
  /** A Secret is deleted, or may be, so people are told at once. */
  isSecretAbsent?: boolean;
  /** The API server asked for this wait, which is no fault of the incident's. */
  retryAfterMs?: number;
  /** Policy ignores the incident, so nobody is told. */
  isIgnored?: boolean;
}

export type IncidentEvent =
  | ({ type: 'reported' } & Report)
  | { type: 'recheckRequested'; isRoutine?: boolean }
  | { type: 'rerouted' }
  | { type: 'assigned'; audience?: Audience; readAt: number }
  | { type: 'withdrawn'; reason: string }
  | ({ type: 'decided' } & Decision)
  | QueueEvent
  | { type: 'claimed' | 'renewed'; owner: string }
  | { type: 'pinned'; cluster?: ClusterIdentity }
  | { type: 'assessed'; assessment: Assessment; clearance?: Clearance }
  | { type: 'journalled'; run: string; changes: Partial<Run>; wrote?: string }
  | { type: 'mirrored'; run: string; entries: JournalEntry[] }
  | { type: 'awaitsAgent'; task: string; lookAt: number }
  | { type: 'agentAnswered'; task: string }
  | { type: 'runWithdrawn'; run: string }
  | PatchEvent
  | PullRequestEvent
  | { type: 'finished' }
  | ({ type: 'errored' } & Failure)
  | { type: 'postponed'; until: number; reason?: string }
  | { type: 'released' };

function errored(
  incident: Incident,
  { message, isSecretAbsent, retryAfterMs = 0, isIgnored }: Failure,
  now: number,
): Incident {
  const { state, alarmed } = incident;
  const errors = incident.errors + 1;
  const pause = Math.max(
    Math.min(retryAfterMs, MINUTE),
    backoff(errors, state === 'repairing' ? 15 * SECOND : 5 * MINUTE),
  );
  const next = { ...incident, errors, lease: undefined, agentTurn: undefined, recheckAt: now + pause };
  if (state === 'repairing') {
    const alarm = isSecretAbsent ? 'secret-absent' : errors >= QUIET_ERRORS ? (alarmed ?? 'stalled') : alarmed;
    // People are told once, but whoever looks gets the latest cause.
    if (alarm === alarmed)
      return alarmed === 'stalled' || isSecretAbsent ? { ...next, reason: `Held up. ${message}` } : next;
    return move({ ...next, alarmed: alarm }, state, `Held up. ${message}`, now, { notifyLevel: 'alarm' });
  }
  if (state !== 'open') return next;
  const ignored = isIgnored ?? incident.ignored;
  return move(
    { ...next, ignored },
    errors < QUIET_ERRORS ? 'open' : 'needs-human',
    `It cannot be inspected. ${message}`,
    now,
  );
}

/** The cluster's own alert tells people, so its incidents wait in silence. */
function postponed(incident: Incident, until: number, reason: string | undefined, now: number): Incident {
  const next = { ...incident, postponed: true, lease: undefined, agentTurn: undefined, recheckAt: until };
  return reason && incident.state === 'open' ? move(next, 'open', reason, now) : next;
}

function recheckRequested(before: Incident, isRoutine: boolean | undefined, now: number): Incident {
  const incident = before.agentTurn ? { ...before, agentTurn: { lookAt: now } } : before;
  if (incident.state === 'repairing') return { ...incident, recheckAt: now };
  const fresh = { ...incident, errors: 0, postponed: undefined };
  // A pass that is under way sets the next recheck when it ends, so only a request outlasts it.
  return isRoutine && !incident.lease && !incident.agentTurn
    ? { ...fresh, recheckAt: now, isOutdated: true }
    : { ...fresh, recheckRequestedAt: now };
}

/** The pass may have ended meanwhile, as when the agent was taken for absent. */
function agentAnswered(incident: Incident, task: string, now: number): Incident {
  const isAwaited = incident.agentTurn || incident.state === 'repairing';
  return { ...incident, answeredTask: task, agentTurn: isAwaited ? { lookAt: now } : undefined };
}

/** `readAt` is when the policy and the cluster were read, so that a slow worker does not put back what is outdated. */
function withAudience(incident: Incident, audience: Audience | undefined, readAt: number): Incident {
  const isNews = canonical(audience) !== canonical(incident.audience) && readAt >= (incident.audienceAt ?? 0);
  return isNews ? { ...incident, audience, audienceAt: readAt } : incident;
}

function claimed(incident: Incident, owner: string, now: number): Incident {
  if ((passDueAt(incident) ?? Infinity) > now) return incident;
  const news =
    incident.state === 'repairing' || incident.agentTurn
      ? {}
      : { recheckRequestedAt: undefined, isOutdated: undefined, inspectedAt: now };
  const writesSettleAt = incident.lease ? writesSettleAfter(incident.lease.until) : incident.writesSettleAt;
  return { ...incident, ...news, writesSettleAt, postponed: undefined, lease: { owner, until: now + LEASE } };
}

function released(incident: Incident, now: number): Incident {
  // Backups that are overdue and still here could not be deleted, because nothing may be written there for now.
  const runs = incident.runs.map((run) =>
    (run.backupsExpireAt ?? Infinity) <= now ? { ...run, backupsExpireAt: now + DAY } : run,
  );
  // A repeat that came while the agent looked was no news then.
  const mayHaveReturned =
    incident.agentTurn && incident.state === 'resolved' && incident.lastSeen > incident.inspectedAt;
  return {
    ...patchSettled(incident, now),
    runs,
    agentTurn: undefined,
    recheckRequestedAt: incident.recheckRequestedAt ?? (mayHaveReturned ? now : undefined),
    lease: undefined,
    writesSettleAt: undefined,
    errors: 0,
  };
}

/** What an event makes of an incident. It is pure, and returns its argument when an event changes nothing. */
export function transition(incident: Incident, event: IncidentEvent, now: number): Incident {
  switch (event.type) {
    case 'reported':
      return onFinding(incident, event, now);
    case 'recheckRequested':
      return recheckRequested(incident, event.isRoutine, now);
    case 'rerouted':
      return incident.notified
        ? move(incident, incident.state, incident.reason, now, { notifyLevel: 'edit' })
        : incident;
    case 'assigned':
      return withAudience(incident, event.audience, event.readAt);
    case 'withdrawn':
      return incident.approval
        ? move({ ...incident, approval: undefined, paused: undefined }, 'awaiting-approval', event.reason, now)
        : incident;
    case 'decided':
      return onDecision(incident, event, now);
    case 'queued':
    case 'dequeued':
    case 'turnRefused':
      return onQueueEvent(incident, event, now);
    case 'claimed':
      return claimed(incident, event.owner, now);
    case 'renewed':
      return { ...incident, lease: { owner: event.owner, until: now + LEASE } };
    case 'pinned':
      return onRegistration(incident, event.cluster, now);
    case 'assessed':
      return onAssessment(incident, event.assessment, event.clearance, now);
    case 'journalled':
      return journalled(incident, event.run, event.changes, event.wrote, now);
    case 'mirrored':
      return mirrored(incident, event.run, event.entries, now);
    case 'awaitsAgent':
      return {
        ...incident,
        lease: undefined,
        agentTurn: { lookAt: incident.answeredTask === event.task ? now : event.lookAt },
      };
    case 'agentAnswered':
      return agentAnswered(incident, event.task, now);
    case 'runWithdrawn':
      return runWithdrawn(incident, event.run, now);
    case 'reviewed':
    case 'retirementRequested':
    case 'retirementEnded':
    case 'renewalEnded':
      return onPatchEvent(incident, event, now);
    case 'pullRequestAsked':
    case 'pullRequestChanged':
      return onPullRequestEvent(incident, event, now);
    case 'finished':
      return finished(incident, now);
    case 'errored':
      return errored(incident, event, now);
    case 'postponed':
      return postponed(incident, event.until, event.reason, now);
    case 'released':
      return released(incident, now);
  }
}
