import { canonical } from '../../util/text';
import { DAY } from '../../util/time';
import { shortened } from '../../util/words';
import { isKnownReason, type Reason } from './reasons';

export const CLOSED_RETENTION = 30 * DAY;
/** Longer, because once a rejection or an undo is forgotten, policy may repair the fault again. */
export const HELD_RETENTION = 365 * DAY;
const KEPT_CHANGES = 30;
const MAX_WORDS = 1000;

export const STATES = [
  'open',
  'observed',
  'awaiting-approval',
  'repairing',
  'repaired',
  'resolved',
  'needs-human',
  'rejected',
  'failed',
  'undone',
] as const;
export type State = (typeof STATES)[number];

/** One entry in the history. */
export interface Change {
  sequence: number;
  at: number;
  from?: State;
  to: State;
  reason: Reason;
  /** Set for a decision or a write, which go in the audit trail. */
  action?:
    | 'approve'
    | 'reject'
    | 'undo'
    | 'cancel'
    | 'start'
    | 'write'
    | 'finish'
    | 'retire'
    | 'pull-request'
    | 'snooze'
    | 'unsnooze';
  by?: string;
  planHash?: string;
  /** How much people should hear of it: nothing, an edit, an edit and a reply, or a reply in the channel too. */
  notifyLevel: 'silent' | 'edit' | 'reply' | 'alarm';
}

/** The state of an incident or an alert, how it got there, and what people have been told of that. */
export interface Timeline {
  state: State;
  /** Why it is in this state. */
  reason: Reason;
  /** When it entered this state. */
  since: number;
  /** Rises with each change of state, so that a decision can name the one that it was made on. */
  revision: number;
  history: Change[];
  /** The last entry of the history that `notify` has handled. */
  announced: number;
  /** Whether people have been told of it since it was opened. */
  notified?: boolean;
  /** The Slack channel that they were told in. */
  channel?: string;
}

/** False if it has a state or a reason that only a newer version knows. */
export const isKnownTimeline = ({ state, reason, history }: Timeline): boolean =>
  [{ to: state, reason }, ...history].every((each) => STATES.includes(each.to) && isKnownReason(each.reason));

export const isClosed = ({ state }: { state: State }): boolean => state === 'repaired' || state === 'resolved';

export function newTimeline(now: number): Timeline {
  const reason: Reason = { code: 'reported' };
  const history: Change[] = [{ sequence: 1, at: now, to: 'open', reason, notifyLevel: 'silent' }];
  return { state: 'open', reason, since: now, revision: 0, history, announced: 0 };
}

export function timelineOf(record: Timeline): Timeline {
  const { state, reason, since, revision, history, announced, notified, channel } = record;
  return { state, reason, since, revision, history, announced, notified, channel };
}

/** The time of its last change, if `notify` has not handled that. */
export function unannouncedSince({ history, announced }: Timeline): number | undefined {
  const last = history.at(-1);
  return last && last.sequence > announced ? last.at : undefined;
}

type Detail = Partial<Pick<Change, 'action' | 'by' | 'planHash' | 'notifyLevel'>>;

/** What opens and clears with nobody told stays silent. */
function notifyLevelOf(timeline: Timeline, to: State): Change['notifyLevel'] {
  if (to === 'open' || to === 'repairing' || to === 'resolved') {
    if (!timeline.notified) return 'silent';
    return to === 'resolved' ? 'reply' : 'edit';
  }
  return to === timeline.state ? 'edit' : 'reply';
}

/** Puts a record in a state, and notes it in the history unless nothing has changed. */
export function move<T extends Timeline>(timeline: T, to: State, reason: Reason, now: number, detail: Detail = {}): T {
  const { state: from, history, announced } = timeline;
  if (from === to && Object.keys(detail).length === 0 && canonical(reason) === canonical(timeline.reason))
    return timeline;
  const sequence = (history.at(-1)?.sequence ?? 0) + 1;
  const change: Change = {
    sequence,
    at: now,
    from,
    to,
    reason: reason.words ? { ...reason, words: shortened(reason.words, MAX_WORDS) } : reason,
    ...detail,
    notifyLevel: detail.notifyLevel ?? notifyLevelOf(timeline, to),
  };
  return {
    ...timeline,
    state: to,
    reason: detail.action === 'write' ? timeline.reason : reason,
    since: from === to ? timeline.since : now,
    revision: timeline.revision + (from === to ? 0 : 1),
    notified: timeline.notified || change.notifyLevel !== 'silent',
    history: [...history.filter((each) => each.sequence > Math.min(announced, sequence - KEPT_CHANGES)), change],
  };
}

/** Notes something in the history, and leaves the state and its reason as they are. */
export const noted = <T extends Timeline>(timeline: T, reason: Reason, now: number, detail: Detail): T => ({
  ...move(timeline, timeline.state, reason, now, detail),
  reason: timeline.reason,
});
