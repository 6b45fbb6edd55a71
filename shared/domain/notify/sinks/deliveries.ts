import { DAY, earliest } from '../../../util/time';
import { type AlertKey, FLEET } from '../../alerts/alert';
import type { Sink } from '../../policy/sinks';
import { collection } from '../../store/collection';
import { countedDeliveries, withOutcome } from '../outcomes';
import { dueOf, type Outgoing } from '../paced-work';
import { queueCollection } from '../receiver-queues';
import type { Message, Page } from './sink-type';

/** A message that no attempt has got through in this time is given up, unless it is a page's last. */
export const KEPT_FOR = 7 * DAY;
/** In bytes of JSON, for one record. DynamoDB takes 400 KB. */
const MAX_PENDING = 300_000;

type SinkRef = Pick<Sink, 'type' | 'name'>;

/** A page that has been triggered, and not resolved. */
export interface Standing {
  page: Page;
  /** The conditions that it has told of and that still hold, each with the time at which its latest cause began. */
  told: Record<string, number>;
  sentAt: number;
}

/** What one sink is still to be sent about one subject, in order. */
export interface Delivery extends Outgoing {
  sink: SinkRef;
  /** An incident's id, or for a sink that takes pages, a fingerprint. */
  subject: string;
  pending: Message[];
  /** The last change that was taken, so that one which is announced twice is sent once. */
  taken?: { incident: string; firstSeen: number; sequence: number };
  /** When to compare the page with the fault's incidents next. */
  reviewAt?: number;
  standing?: Standing;
  /** A condition that was announced, kept in case it has passed by the time of the review. */
  sighting?: { condition: string; page: Page };
  /** When its sink was first found to be gone from the policy. */
  orphanedAt?: number;
  updatedAt: number;
}

export const queueOf = ({ type, name }: SinkRef): string => `${type}:${name}`;
export const deliveryId = (sink: SinkRef, subject: string): string => `${subject}:${queueOf(sink)}`;
export const alertOf = ({ name }: SinkRef): AlertKey => ({ name: 'sink', cluster: FLEET, variant: name });

export const sinkQueues = queueCollection('sink-lines');

const countsOf = (delivery: Delivery | undefined): object => ({
  ...delivery?.outcomes,
  pending: delivery?.pending.length,
});

export const deliveries = collection<Delivery>('deliveries', {
  due: dueOf,
  expiresAt: ({ dueAt, updatedAt }) => (dueAt ? undefined : updatedAt + DAY),
  counterIncrements: (before, after) => countedDeliveries(after.sink, after.subject, countsOf(before), countsOf(after)),
});

export const newDelivery = ({ type, name }: SinkRef, subject: string, now: number): Delivery => ({
  sink: { type, name },
  subject,
  pending: [],
  notBefore: 0,
  failures: 0,
  updatedAt: now,
});

/** Changes what a record has to do, and keeps its size and its due time right. */
export function changed(delivery: Delivery, changes: Partial<Delivery>, now: number): Delivery {
  const next = { ...delivery, ...changes };
  // A page's last message says whether it should be open, which is as true a week later.
  const last = next.pending.findLast(({ content }) => 'action' in content);
  let pending = next.pending.filter((message) => message.at > now - KEPT_FOR || message === last);
  while (Buffer.byteLength(JSON.stringify(pending)) > MAX_PENDING) pending = pending.slice(1);
  const dropped = next.pending.length - pending.length;
  return {
    ...next,
    pending,
    outcomes: dropped > 0 ? withOutcome(next.outcomes, 'dropped', dropped) : next.outcomes,
    dueAt: earliest(pending[0] && Math.min(pending[0].at, now), next.reviewAt),
    updatedAt: now,
  };
}
