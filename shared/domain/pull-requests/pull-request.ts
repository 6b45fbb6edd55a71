import { earliest } from '../../util/time';
import type { Failing } from '../alerts/failed-delivery';
import { withOwnedClaim } from '../migrations/pull-requests';
import type { CorePorts } from '../ports';
import type { Claim } from '../store/claim';
import { collection } from '../store/collection';
import { HELD_RETENTION } from '../timeline/timeline';

/** A file of the repository that a branch edits. */
export interface EditedFile {
  path: string;
  /** A commit that has it as it was before. */
  from: string;
  /** A commit that has it as fleetmend last wrote it. */
  own?: string;
}

/** One fault's pull request in one repository. What it holds is derived from the incidents that link to it. */
export interface PullRequest extends Failing {
  /** The fault's fingerprint, and the key of its destination. */
  id: string;
  /** Chosen before the forge is called, so that a retry finds what an earlier try made. */
  branch?: string;
  number?: number;
  /** The commit that the branch began at. */
  startedAt?: string;
  /** The branch's last commit, for as long as all of them are fleetmend's. */
  ownHead?: string;
  edited?: EditedFile[];
  /** The head at which the forge last said that it has conflicts. It may say so while it is still finding out. */
  conflictAt?: string;
  /** Whether fleetmend is closing it, which is no rejection. If this is unset, a note in its description tells. */
  isClosing?: boolean;
  /** The number of the last pull request whose end has been dealt with. */
  lastEnded?: number;
  /** The address of the last one, if a person closed that. Policy alone then opens no other. */
  rejectedIn?: string;

  /** When an incident last had news for it. */
  changedAt: number;
  /** Set until a turn has taken that news in. */
  isOutdated?: boolean;
  /** When to see next whether it has been merged or closed. */
  pollAt?: number;
  /** Set while some news waits for a pause to end or for the budget. It is tried again at each poll. */
  isWaiting?: boolean;
  /** A paused cluster that it waits for, and when to see next whether that has been resumed. */
  pause?: { cluster: string; checkAt: number };
  claim?: Claim;
  retryAt?: number;
}

const dueAt = ({ claim, retryAt, isOutdated, changedAt, pollAt, pause }: PullRequest): number | undefined =>
  claim?.until ?? retryAt ?? (isOutdated ? changedAt : earliest(pollAt, pause?.checkAt));

export const isDue = (record: PullRequest, now: number): boolean => (dueAt(record) ?? Infinity) <= now;

export const pullRequests = collection<PullRequest>('pull-requests', {
  migrations: [withOwnedClaim],
  due: (record) => ({ notify: dueAt(record) }),
  expiresAt: (record) => (dueAt(record) ? undefined : record.changedAt + HELD_RETENTION),
});

/** Has the pull request looked at, and brought up to date. */
export async function wakePullRequest(ports: CorePorts, id: string): Promise<void> {
  await pullRequests.update(ports, id, (current = { id, changedAt: 0, failures: 0 }) =>
    current.isOutdated ? current : { ...current, isOutdated: true, changedAt: ports.now() },
  );
}
