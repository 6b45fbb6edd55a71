import { digest } from '../../util/text';
import { DAY, iso } from '../../util/time';
import type { CorePorts, Effect } from '../ports';
import { audienceKeyOf, LISTING_COUNTERS } from '../store/listing';
import type { Incident } from './incident';

export const ACTIVITY_DAYS = 31;
export const WHOLE_FLEET = 'all';
const PARTS = 8;

export interface Activity {
  /** When the hour began. */
  at: string;
  faults: number;
  repaired: number;
  failed: number;
}

const prefixOf = (audience: string): string => `activity/${audience}/`;
const hourOf = (at: number): string => iso(at).slice(0, 13);

/** What a write adds to its hour. A fault counts when people would first hear of it, so one that clears at once does not. */
export function activityOf(before: Incident | undefined, after: Incident): Effect[] {
  const { id, state, notified, ignored, openedAt, audience, history } = after;
  const isNew = notified && !ignored && !(before?.notified && before.openedAt === openedAt);
  const hasEnded = before?.state === 'repairing' && (state === 'repaired' || state === 'failed');
  if (!isNew && !hasEnded) return [];
  const [at, part] = [history.at(-1)?.at ?? openedAt, Number.parseInt(digest(id, 4), 36) % PARTS];
  return [WHOLE_FLEET, ...(audience ? [audienceKeyOf(audience)] : [])].map((key) => ({
    count: {
      collection: LISTING_COUNTERS,
      id: `${prefixOf(key)}${hourOf(at)}/${part}`,
      expiresAt: at + ACTIVITY_DAYS * DAY,
    },
    amounts: { ...(isNew && { faults: 1 }), ...(hasEnded && { [state]: 1 }) },
    value: { format: 1, record: {} },
  }));
}

/** The hours in which anything happened, oldest first. */
export async function activitySince(ports: CorePorts, audiences: string[], since: number): Promise<Activity[]> {
  const hours = new Map<string, Activity>();
  for (const prefix of audiences.map(prefixOf)) {
    for (let after: string | undefined = prefix + hourOf(since); after; ) {
      const { items, next } = await ports.store.list(LISTING_COUNTERS, { prefix, after, limit: 2000 });
      for (const { id, counts = {} } of items) {
        const at = `${id.slice(prefix.length).split('/')[0]}:00:00.000Z`;
        const hour = hours.get(at) ?? { at, faults: 0, repaired: 0, failed: 0 };
        for (const kind of ['faults', 'repaired', 'failed'] as const) hour[kind] += counts[kind] ?? 0;
        hours.set(at, hour);
      }
      after = next;
    }
  }
  return [...hours.values()].sort((a, b) => a.at.localeCompare(b.at));
}
