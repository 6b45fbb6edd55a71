import type { CorePorts, Effect } from '../ports';
import { counterPart, sumUnder } from '../store/counters';

/** `limited` is a receiver's request to slow down, which is no failure. `dropped` is a message that was given up. */
export const OUTCOMES = ['delivered', 'limited', 'failed', 'dropped'] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type Outcomes = Partial<Record<Outcome, number>>;
type DeliveryCounts = Record<Outcome | 'pending', number>;

interface Receiver {
  type: string;
  name: string;
}

const PARTS = 4;
const BUCKETS = [...OUTCOMES, 'pending'] as const;

const prefixOf = ({ type, name }: Receiver): string => `deliveries/${type}/${name}/`;

export const withOutcome = (outcomes: Outcomes | undefined, outcome: Outcome, count = 1): Outcomes => ({
  ...outcomes,
  [outcome]: (outcomes?.[outcome] ?? 0) + count,
});

/** What a write of one record adds to its receiver's counter. */
export function countedDeliveries(
  receiver: Receiver,
  subject: string,
  before: Partial<DeliveryCounts> | undefined,
  after: Partial<DeliveryCounts> | undefined,
): Effect[] {
  const amounts = BUCKETS.map((bucket) => [bucket, (after?.[bucket] ?? 0) - (before?.[bucket] ?? 0)]);
  return counterPart(prefixOf(receiver), subject, PARTS, Object.fromEntries(amounts));
}

export async function deliveryCountsOf(ports: CorePorts, receiver: Receiver): Promise<DeliveryCounts> {
  const counts = await sumUnder(ports, prefixOf(receiver));
  return Object.fromEntries(BUCKETS.map((bucket) => [bucket, counts[bucket] ?? 0])) as DeliveryCounts;
}
