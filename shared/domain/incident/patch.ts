import type { Review } from '../../engine/patches/review';
import { isPatch, type Run } from '../../engine/steps/run';
import { DAY, dateOf, HOUR, iso, MINUTE, SECOND } from '../../util/time';
import type { Words } from '../../util/words';
import { partOf } from '../store/counters';
import type { Tally } from '../store/definition';

const SHORTEST_PAUSE = 10 * SECOND;
const RENEW_AT_SHARE = 2 / 3;
const LONGEST_PAUSE = { usual: DAY, sync: 10 * MINUTE, retry: HOUR };

/** What is known of an incident's repairs while they are in place. Its incident is kept for as long as they are. */
export interface Patch extends Pick<Review, 'neededBecause' | 'isCovered' | 'secret'> {
  since: number;
  /** When there was last news of it, such as a run, drift or a merge. Reviews slow down from here. */
  changedAt: number;
  reviewedAt?: number;
  renewedAt?: number;
  /** Why it could not be reviewed, retired or renewed. */
  problem?: Words;
  /** Who has asked for its retirement, until that has been tried. */
  retireBy?: string;
  /** Set once a retirement has failed, so that only a person starts another. */
  hasFailed?: boolean;
}

export const patchRunsOf = ({ runs }: { runs: Run[] }): Run[] => runs.filter(isPatch);

export const patchesIn = (cluster?: string): string => `patch/${cluster ? `cluster/${cluster}` : 'all'}/`;

/** Where the index of incidents has it, oldest first. */
export const patchKeysOf = ({ id, cluster, patch }: { id: string; cluster: string; patch?: Patch }): string[] =>
  patch ? [patchesIn(), patchesIn(cluster)].map((prefix) => `${prefix}${iso(patch.since)}/${id}`) : [];

export const PATCH_COUNTS = 'patches/';

/** Patches are counted by the day on which they were made, in one counter for each month. */
export function patchTalliesOf({ id, patch }: { id: string; patch?: Patch }): Tally[] {
  const day = patch && dateOf(patch.since);
  return day ? [{ id: `${PATCH_COUNTS}${day.slice(0, 7)}/${partOf(id, 4)}`, buckets: [day] }] : [];
}

export function renewAt(patch: Patch | undefined): number | undefined {
  const { lifetime, upkeep } = patch?.secret ?? {};
  if (upkeep !== 'renew' || !lifetime) return undefined;
  // By our own clock too, so that a cluster whose clock is behind is not renewed without end.
  return Math.ceil(Math.max(lifetime.from, patch?.renewedAt ?? 0) + (lifetime.until - lifetime.from) * RENEW_AT_SHARE);
}

export const isRenewalDue = (patch: Patch | undefined, now: number): boolean =>
  Boolean(patch?.secret?.isBehind) || (renewAt(patch) ?? Infinity) <= now;

export function nextReview(patch: Patch, now: number): number {
  const after = (pause: number, longest: number): number => now + Math.min(Math.max(pause, SHORTEST_PAUSE), longest);
  const renewal = renewAt(patch) ?? Infinity;
  if (renewal <= now) return after(Math.round((now - renewal) / 2), LONGEST_PAUSE.retry);
  const longest = LONGEST_PAUSE[patch.secret?.upkeep === 'sync' ? 'sync' : 'usual'];
  return Math.min(renewal, after(now - patch.changedAt, longest));
}
