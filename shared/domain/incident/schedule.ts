import { digest } from '../../util/text';
import { DAY, MINUTE, SECOND } from '../../util/time';
import type { Incident } from './incident';

/** Many faults end within seconds, as a deployment goes on. */
const EARLY_RECHECKS = [5 * SECOND, 22 * SECOND];
/** An open incident waits for a pause or a budget, which may end with nothing to say so. */
const LONGEST_PAUSE_WHILE_OPEN = 8 * MINUTE;
const LONGEST_PAUSE = DAY;

/** The longer it has waited, the less often it is looked at. One cluster's rechecks fall together, to share their reads. */
export function nextRecheck({ state, cluster, openedAt, runs, fixMergedAt = 0 }: Incident, now: number): number {
  const waited = now - Math.max(openedAt, fixMergedAt, runs.at(-1)?.startedAt ?? 0);
  const early = EARLY_RECHECKS.find((age) => age > waited + SECOND);
  if (early) return now - waited + early;
  const doubled = MINUTE * 2 ** Math.max(0, Math.floor(Math.log2(waited / MINUTE)) - 1);
  const pause = Math.min(doubled, state === 'open' ? LONGEST_PAUSE_WHILE_OPEN : LONGEST_PAUSE);
  const offset = Number.parseInt(digest(cluster, 8), 36) % pause;
  return Math.ceil((now + Math.max(pause / 2, MINUTE - waited) - offset) / pause) * pause + offset;
}
