import { DAY, iso } from '../../util/time';
import type { CorePorts, Effect } from '../ports';
import { counterPart, partsUnder } from '../store/counters';
import { audienceKeyOf } from '../timeline/listing';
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
  const at = history.at(-1)?.at ?? openedAt;
  const amounts = { ...(isNew && { faults: 1 }), ...(hasEnded && { [state]: 1 }) };
  return [WHOLE_FLEET, ...(audience ? [audienceKeyOf(audience)] : [])].flatMap((key) =>
    counterPart(`${prefixOf(key)}${hourOf(at)}/`, id, PARTS, amounts, at + ACTIVITY_DAYS * DAY),
  );
}

/** The hours in which anything happened, oldest first. */
export async function activitySince(ports: CorePorts, audiences: string[], since: number): Promise<Activity[]> {
  const hours = new Map<string, Activity>();
  for (const prefix of audiences.map(prefixOf)) {
    for (const { id, counts = {} } of await partsUnder(ports, prefix, prefix + hourOf(since))) {
      const at = `${id.slice(prefix.length).split('/')[0]}:00:00.000Z`;
      const hour = hours.get(at) ?? { at, faults: 0, repaired: 0, failed: 0 };
      for (const kind of ['faults', 'repaired', 'failed'] as const) hour[kind] += counts[kind] ?? 0;
      hours.set(at, hour);
    }
  }
  return [...hours.values()].sort((a, b) => a.at.localeCompare(b.at));
}
