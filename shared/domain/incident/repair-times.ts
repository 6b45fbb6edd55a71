import { SECOND } from '../../util/time';
import type { CorePorts, Effect } from '../ports';
import { counterPart, sumUnder } from '../store/counters';
import type { Incident } from './incident';

const PREFIX = 'repair-times/';
const PARTS = 8;
/** In seconds. They are stored, so they can be added to but not changed. */
const BOUNDS = [1, 5, 15, 60, 120, 300, 900, 3600, 14_400, 86_400, 604_800, Infinity];

interface RepairTimes {
  repaired: number;
  failed: number;
  seconds: number;
  /** How many took no longer than each bound. */
  within: [seconds: number, count: number][];
}

/** What the end of a run adds to the count of repairs. A fault that came back is timed from its return. */
export function repairTimeOf(before: Incident | undefined, { id, repair, state, since, openedAt }: Incident): Effect[] {
  if (before?.state !== 'repairing' || (state !== 'repaired' && state !== 'failed')) return [];
  const ms = Math.max(0, Math.round(since - openedAt));
  const bound = BOUNDS.find((seconds) => ms <= seconds * SECOND);
  const amounts =
    state === 'failed' ? { [`${repair}:failed`]: 1 } : { [`${repair}:${bound}`]: 1, [`${repair}:ms`]: ms };
  return counterPart(PREFIX, id, PARTS, amounts);
}

/** Gives each repair's times, for as long as they have been counted. */
export async function repairTimes(ports: CorePorts): Promise<(repair: string) => RepairTimes> {
  const counts = await sumUnder(ports, PREFIX);
  return (repair) => {
    const countOf = (bucket: string | number): number => counts[`${repair}:${bucket}`] ?? 0;
    const upTo = (most: number): number => BOUNDS.reduce((sum, bound) => sum + (bound <= most ? countOf(bound) : 0), 0);
    return {
      repaired: upTo(Infinity),
      failed: countOf('failed'),
      seconds: countOf('ms') / SECOND,
      within: BOUNDS.map((bound) => [bound, upTo(bound)]),
    };
  };
}
