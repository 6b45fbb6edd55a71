import { DAY } from '../../util/time';

export const LONGEST_SNOOZE = 30 * DAY;

/** A person's request to hear nothing of a fault for a while. It authorises nothing, and rejects nothing. */
export interface Snooze {
  by: string;
  at: number;
  until: number;
  comment?: string;
  /** The workloads that the fault had then, if they were known. */
  workloads?: string[];
}

/** What can end a snooze, apart from a person. */
export const SNOOZE_ENDINGS = {
  time: 'The snooze has run out, and the fault is still there.',
  cleared: 'The snooze has ended early, because the fault has cleared.',
  run: 'The snooze has ended early, because a run has started.',
  changed: 'The snooze has ended early, because this is now a different fault.',
  spread: 'The snooze has ended early, because the fault has broken another workload.',
};
export type SnoozeEnding = keyof typeof SNOOZE_ENDINGS;
