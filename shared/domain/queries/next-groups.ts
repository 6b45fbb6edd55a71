import { BY_URGENCY, type Status, USUAL_STATUS } from '../incident/statuses';
import type { CorePorts, Page, Range } from '../ports';
import { type Buckets, sumOf } from '../store/counters';
import { bucketOfStatus } from '../timeline/listing';
import { STATES } from '../timeline/timeline';
import { type Counts, type Group, groupPage } from './counts';
import type { Filter } from './filter';
import { type Held, heldByPause, withHeldAsPaused } from './held-by-pause';
import { type StatusCounts, type Summary, summaryOfCounts } from './next-status';

/** How many pages of groups are read to find the most urgent. */
const MOST_ROUNDS = 4;
const END_OF_TIME = 9_999_999_999_999;

export interface SummedGroup extends Group {
  next: Summary;
}

type Wanted = Filter & { search?: string; status?: Status[] };

/** Divides each state's count among the statuses. Only those that are not a state's usual one have a bucket. */
export function countsByStatus(states: Counts, buckets: Buckets): StatusCounts {
  const counts: StatusCounts = {};
  function add(status: Status, count: number): void {
    if (count > 0) counts[status] = (counts[status] ?? 0) + count;
  }
  for (const state of STATES) {
    let left = states[state] ?? 0;
    for (const status of BY_URGENCY) {
      const count = Math.min(left, Math.max(0, buckets[bucketOfStatus(state, status)] ?? 0));
      add(status, count);
      left -= count;
    }
    add(USUAL_STATUS[state], left);
  }
  return counts;
}

/** A group with only its incidents in the wanted statuses. Nothing if it has none. */
function summed(group: Group, held: Held, wanted: Status[] = BY_URGENCY): SummedGroup[] {
  const buckets = withHeldAsPaused(sumOf(group.parts), held, group.fingerprint);
  const wantedIn = (states: Counts): StatusCounts =>
    Object.fromEntries(
      Object.entries(countsByStatus(states, buckets)).filter(([status]) => wanted.includes(status as Status)),
    );
  const next = summaryOfCounts(wantedIn(group.states));
  if (next.counts.length === 0) return [];
  const states = Object.entries(group.states).flatMap(([state, all]) => {
    const count = Object.values(wantedIn({ [state]: all })).reduce((sum, each) => sum + each, 0);
    return count > 0 ? [[state, count]] : [];
  });
  return [{ ...group, next, states: Object.fromEntries(states) }];
}

async function summedPage(ports: CorePorts, wanted: Wanted, range: Range, held: Held): Promise<Page<SummedGroup>> {
  const { items, next } = await groupPage(ports, wanted, range);
  return { items: items.flatMap((group) => summed(group, held, wanted.status)), next };
}

export const groupsInOrderOfId = async (ports: CorePorts, wanted: Wanted, range: Range): Promise<Page<SummedGroup>> =>
  summedPage(ports, wanted, range, await heldByPause(ports, wanted));

/** It sorts by status, and then puts the newest first. */
const urgencyOf = ({ next, newestAt, fingerprint }: SummedGroup): string =>
  `${String(BY_URGENCY.indexOf(next.code)).padStart(2, '0')}/${END_OF_TIME - Math.floor(newestAt)}/${fingerprint}`;

/** `total` is absent if there were too many faults to read them all, so that a more urgent one may have been missed. */
export async function groupsByUrgency(
  ports: CorePorts,
  wanted: Wanted,
  { after = '', limit }: Range,
): Promise<Page<SummedGroup> & { total?: number }> {
  const all: { key: string; group: SummedGroup }[] = [];
  const held = await heldByPause(ports, wanted);
  let [cursor, rounds]: [string | undefined, number] = [undefined, 0];
  do {
    const page = await summedPage(ports, wanted, { after: cursor, limit: Infinity }, held);
    all.push(...page.items.map((group) => ({ key: urgencyOf(group), group })));
    cursor = page.next;
  } while (cursor && ++rounds < MOST_ROUNDS);
  const rest = all.filter(({ key }) => key > after).sort((a, b) => (a.key < b.key ? -1 : 1));
  return {
    items: rest.slice(0, limit).map(({ group }) => group),
    next: rest.length > limit ? rest[limit - 1]?.key : undefined,
    total: cursor ? undefined : all.length,
  };
}
