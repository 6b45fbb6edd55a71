import { MAX_WORKLOADS, type WorkloadState } from '../../../engine/clues/workloads';
import { earliest } from '../../../util/time';
import { Problem } from '../../errors';
import type { Reason } from '../../timeline/reasons';
import type { Snooze, SnoozeEnding } from '../../timeline/snooze';
import { type Change, isClosed, noted } from '../../timeline/timeline';
import type { Incident } from '../incident';
import { recoveryOf } from '../parts/recovery';
import { nextRecheck, scheduled } from '../parts/schedule';

/** What a person asks for. Without `until`, it is to end the snooze. */
export interface SnoozeRequest {
  by: string;
  /** When they asked. A group's request reaches each incident a little later. */
  at: number;
  until?: number;
  comment?: string;
}

export type SnoozeEvent = ({ type: 'snoozeAsked' } & SnoozeRequest) | { type: 'snoozeDue' };

export const isSnoozed = ({ hold }: Incident): boolean => hold.snooze !== undefined;

/** A repaired fault is not over while its workloads are known to fail. */
const isOver = (incident: Incident): boolean => isClosed(incident) && recoveryOf(incident)?.is !== 'overdue';

export function whyNoSnooze(incident: Incident): string | undefined {
  if (incident.state === 'repairing') return 'A run is under way, and people must hear how it ends.';
  return isOver(incident) ? `It is ${incident.state} already.` : undefined;
}

const withSnooze = (incident: Incident, snooze: Snooze | undefined): Incident => ({
  ...incident,
  hold: { ...incident.hold, snooze },
});

const keyOf = ({ kind, name }: WorkloadState): string => `${kind}/${name}`;

/** Nothing if the list may have been cut short. */
const workloadsOf = ({ description: { workloads } }: Incident): string[] | undefined =>
  workloads && workloads.length < MAX_WORKLOADS ? workloads.map(keyOf) : undefined;

function hasSpread({ hold, description }: Incident): boolean {
  const [known, workloads = []] = [hold.snooze?.workloads, description.workloads];
  return known !== undefined && workloads.some((each) => each.trouble && !known.includes(keyOf(each)));
}

function snoozed(incident: Incident, snooze: Snooze, now: number): Incident {
  const { by, at, until, comment } = snooze;
  // A group's request can be delivered twice, or after a later one.
  const standing = incident.hold.snooze;
  if (standing && (standing.at > at || (standing.at === at && standing.until === until))) return incident;
  const refusal = whyNoSnooze(incident) ?? (incident.openedAt > at ? 'The fault has come back since.' : undefined);
  if (refusal) throw new Problem(409, `Cannot snooze ${incident.id}. ${refusal}`);
  const next = withSnooze(incident, { ...snooze, workloads: workloadsOf(incident) });
  const { recheckAt } = incident.schedule;
  const watched = scheduled(next, { recheckAt: recheckAt && earliest(recheckAt, nextRecheck(next, now)) });
  const notifyLevel = incident.notified ? 'edit' : 'silent';
  return noted(watched, { code: 'snoozed', by, until, comment }, now, { action: 'snooze', by, notifyLevel });
}

/** How loudly people are told that a fault is still there. */
function levelOfReminder({ notified, state, abandoned }: Incident): Change['notifyLevel'] {
  if (!notified) return 'silent';
  if (abandoned || state === 'rejected' || state === 'undone') return 'edit';
  // No sink takes the state "repaired" for trouble, so its failing workloads need an alarm again.
  return state === 'repaired' ? 'alarm' : 'reply';
}

const ended = (incident: Incident, reason: Reason, by: string, level: Change['notifyLevel'], now: number): Incident =>
  noted(withSnooze(incident, undefined), reason, now, { action: 'unsnooze', by, notifyLevel: level });

function endedBy(because: SnoozeEnding, incident: Incident, now: number): Incident {
  const level = because === 'cleared' || because === 'run' ? 'silent' : levelOfReminder(incident);
  return ended(incident, { code: 'snooze-ended', because }, 'fleetmend', level, now);
}

export function onSnoozeEvent(incident: Incident, event: SnoozeEvent, now: number): Incident {
  const { snooze } = incident.hold;
  if (event.type === 'snoozeDue') return snooze && snooze.until <= now ? endedBy('time', incident, now) : incident;
  const { by, at, until, comment } = event;
  if (until !== undefined) return snoozed(incident, { by, at, until, comment }, now);
  if (!snooze || snooze.at > at) return incident;
  return ended(incident, { code: 'unsnoozed', by, comment }, by, levelOfReminder(incident), now);
}

function earlyEndingOf(before: Incident, after: Incident): SnoozeEnding | undefined {
  if (after.state === 'repairing') return 'run';
  if (isOver(after)) return 'cleared';
  const { code } = before.description;
  const isAnother = after.openedAt !== before.openedAt || (code !== undefined && code !== after.description.code);
  if (isAnother) return 'changed';
  return hasSpread(after) ? 'spread' : undefined;
}

/** A snooze is for the fault that the person saw. It ends with any change that people would want to hear of. */
export function withoutOutdatedSnooze(before: Incident, after: Incident, now: number): Incident {
  const ending = isSnoozed(before) && earlyEndingOf(before, after);
  return ending ? endedBy(ending, after, now) : after;
}
