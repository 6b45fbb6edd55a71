import type { State } from '../timeline/timeline';

// The console imports this file, so it imports nothing but types.

export const TONES = ['bad', 'warn', 'busy', 'good', 'quiet'] as const;
export type Tone = (typeof TONES)[number];

/** How an incident stands, as people are told it. A state can have several of these. The most urgent comes first. */
export const STATUSES = {
  failed: ['Repair failed', 'bad'],
  'undo-failed': ['Not all taken back', 'bad'],
  'still-failing': ['Still failing', 'bad'],
  'needs-second-approval': ['Needs another approval', 'warn'],
  'needs-approval': ['Needs approval', 'warn'],
  'needs-person': ['Needs a person', 'warn'],
  'patch-changed': ['Patch deleted or changed', 'warn'],
  paused: ['Paused', 'warn'],
  'held-up': ['Held up', 'warn'],
  repairing: ['Repairing', 'busy'],
  undoing: ['Being taken back', 'busy'],
  approved: ['Approved', 'busy'],
  'waits-for-pods': ['Waits for its pods', 'busy'],
  'waits-for-wave': ['Waits for its wave', 'busy'],
  'waits-for-budget': ['Waits for a budget', 'busy'],
  'waits-for-pull-request': ['Waits for a pull request', 'busy'],
  confirming: ['Being confirmed', 'busy'],
  observed: ['Observed', 'quiet'],
  snoozed: ['Snoozed', 'quiet'],
  rejected: ['Rejected', 'quiet'],
  undone: ['Undone', 'quiet'],
  repaired: ['Repaired', 'good'],
  cleared: ['Cleared', 'good'],
} as const satisfies Record<string, [label: string, Tone]>;

export type Status = keyof typeof STATUSES;

export const BY_URGENCY = Object.keys(STATUSES) as Status[];

export const NEEDING_A_PERSON: Status[] = [
  'failed',
  'undo-failed',
  'still-failing',
  'needs-second-approval',
  'needs-approval',
  'needs-person',
];

/** The status of an incident in each state, when nothing more is known of it. */
export const USUAL_STATUS: Record<State, Status> = {
  open: 'confirming',
  observed: 'observed',
  'awaiting-approval': 'needs-approval',
  repairing: 'repairing',
  repaired: 'repaired',
  resolved: 'cleared',
  'needs-human': 'needs-person',
  rejected: 'rejected',
  failed: 'failed',
  undone: 'undone',
};
