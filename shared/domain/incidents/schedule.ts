import { digest } from '../../util/text';
import { DAY, MINUTE, SECOND } from '../../util/time';
import type { Incident } from './incident';

const FIRST_PAUSE = 15 * SECOND;
/** An open incident waits for a pause or a budget, which may end with nothing to say so. */
const LONGEST_PAUSE_WHILE_OPEN = 8 * MINUTE;
const LONGEST_PAUSE = DAY;

/** The longer it has waited, the less often it is looked at. One cluster's rechecks fall together, to share their reads. */
export function nextRecheck({ state, cluster, openedAt, runs }: Incident, now: number): number {
  const waited = now - Math.max(openedAt, runs.at(-1)?.startedAt ?? 0);
  if (waited < FIRST_PAUSE) return now + FIRST_PAUSE;
  const doubled = MINUTE * 2 ** Math.max(0, Math.floor(Math.log2(waited / MINUTE)) - 1);
  const pause = Math.min(doubled, state === 'open' ? LONGEST_PAUSE_WHILE_OPEN : LONGEST_PAUSE);
  const offset = Number.parseInt(digest(cluster, 8), 36) % pause;
  return Math.ceil((now + pause / 2 - offset) / pause) * pause + offset;
}
