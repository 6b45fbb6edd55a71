import type { Run } from '../../../engine/steps/run';
import { digest } from '../../../util/text';
import { DAY, HOUR, MINUTE, SECOND } from '../../../util/time';
import type { Snooze } from '../../timeline/snooze';
import type { State } from '../../timeline/timeline';

/** The last attempt to put its diagnosis on its workloads, as an Event. */
export interface EventAttempt {
  at: number;
  /** Of the text and the workloads. */
  digest: string;
  /** Unset if no Event was written. It is then tried again only when the incident is looked at anyway. */
  renewAt?: number;
}

/** An Event is kept up only for this long after the last report, so a fault that only waits costs nothing more. */
export const EVENT_KEPT_UP_FOR = 6 * HOUR;

/** When the incident was last looked at, and when it is to be looked at next. */
export interface Schedule {
  /** When the last inspection began. */
  inspectedAt: number;
  recheckAt?: number;
  /** When to look at a report or a decision that no inspection has seen. That is at once, or a moment later if more reports may follow. */
  requestedAt?: number;
  /** Set when policy or a pause has changed since the last inspection, and a routine recheck is to look at that. */
  isOutdated?: boolean;
  /** When to review its patch. */
  reviewAt?: number;
  event?: EventAttempt;
}

export const scheduled = <T extends { schedule: Schedule }>(incident: T, changes: Partial<Schedule>): T => ({
  ...incident,
  schedule: { ...incident.schedule, ...changes },
});

/** Many faults end within seconds, as a deployment goes on. */
const EARLY_RECHECKS = [5 * SECOND, 22 * SECOND];
/** An open incident waits for a pause or a budget, which may end with nothing to say so. */
const LONGEST_PAUSE_WHILE_OPEN = 8 * MINUTE;
/** A rejected or snoozed fault is looked at often after each report. If its end were missed, the next outage would look like this one. */
export const PAUSE_AFTER_REPORT = 4 * MINUTE;
const LONGEST_PAUSE = DAY;
/** So that nobody is paged, at the end of a snooze, for a fault that has gone. */
const LOOK_BEFORE_SNOOZE_ENDS = 5 * MINUTE;

interface Waiting {
  state: State;
  cluster: string;
  openedAt: number;
  lastSeen: number;
  runs: Run[];
  fixMergedAt?: number;
  hold?: { snooze?: Snooze };
  schedule?: Pick<Schedule, 'event'>;
}

function longestPause({ state, lastSeen, hold }: Waiting, now: number): number {
  if (state === 'open') return LONGEST_PAUSE_WHILE_OPEN;
  if (state !== 'rejected' && state !== 'undone' && !hold?.snooze) return LONGEST_PAUSE;
  return Math.min(Math.max(Math.round((now - lastSeen) / 4), PAUSE_AFTER_REPORT), LONGEST_PAUSE);
}

/** The longer it has waited, the less often it is looked at. One cluster's rechecks fall together, to share their reads. */
export function nextRecheck(incident: Waiting, now: number): number {
  const { cluster, openedAt, runs, fixMergedAt = 0 } = incident;
  const waited = now - Math.max(openedAt, fixMergedAt, runs.at(-1)?.startedAt ?? 0);
  const early = EARLY_RECHECKS.find((age) => age > waited + SECOND);
  if (early) return now - waited + early;
  const doubled = MINUTE * 2 ** Math.max(0, Math.floor(Math.log2(waited / MINUTE)) - 1);
  const pause = Math.min(doubled, longestPause(incident, now));
  const offset = Number.parseInt(digest(cluster, 8), 36) % pause;
  const usual = Math.ceil((now + Math.max(pause / 2, MINUTE - waited) - offset) / pause) * pause + offset;
  const lastLook = (incident.hold?.snooze?.until ?? 0) - LOOK_BEFORE_SNOOZE_ENDS;
  const { renewAt = 0 } = incident.schedule?.event ?? {};
  const renewal = renewAt < incident.lastSeen + EVENT_KEPT_UP_FOR ? renewAt : 0;
  return Math.min(usual, ...[lastLook, renewal].filter((at) => at > now));
}
