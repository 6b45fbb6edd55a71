import { allEnded } from '../../util/promises';
import { HOUR, MINUTE, SECOND } from '../../util/time';
import type { Failing } from '../alerts/failed-delivery';
import type { Due, NotifyPorts } from '../ports';
import { type Claim, claimField, whileClaimed } from '../store/claim';
import type { Collection } from '../store/collection';
import type { Channel } from './channel';
import type { Outcomes } from './outcomes';
import { type Hold, type Place, type Queue, ReceiverQueue } from './receiver-queues';

export const CLAIM_MS = 25 * SECOND;

/** A record that has something to send. */
export interface Outgoing extends Failing {
  dueAt?: number;
  claim?: Claim;
  /** No attempt starts before this, unless the record's queue reaches it first. */
  notBefore: number;
  /** Set while it waits in its receiver's queue. */
  isInLine?: boolean;
  outcomes?: Outcomes;
}

export const dueOf = ({ dueAt, notBefore, claim }: Outgoing): Due => ({
  notify: dueAt && Math.max(dueAt, notBefore, claim?.until ?? 0),
});

type Change<T> = (current: T) => Partial<T>;

/** One worker's attempt to send a record. It ends with `finish` or `requeue`, which give up the claim. */
export interface Attempt<T> {
  save(change: Change<T>): Promise<T>;
  finish(change: Change<T>): Promise<void>;
  requeue(place: Place, change?: Change<T>): Promise<void>;
  /** Whether the receiver may be called now. If not, the record has been requeued. */
  takeTurn(spacingMs: number, isUrgent: boolean): Promise<boolean>;
  holdQueue(pauseAfter: (count: number) => number): Promise<Hold>;
}

interface Work<T> {
  records: Collection<T>;
  queues: Collection<Queue>;
  queueOf(record: T): string;
  attempt(ports: NotifyPorts, record: T, attempt: Attempt<T>): Promise<void>;
}

/** The jobs for records that go to their receivers in turn, and for their queues. */
export function pacedWork<T extends Outgoing>({ records, queues, queueOf, attempt }: Work<T>): Channel['deliveries'] {
  async function deliver(ports: NotifyPorts, id: string, dequeuedFrom?: ReceiverQueue): Promise<void> {
    function take(record: T, now: number): T | undefined {
      const due = dequeuedFrom && record.isInLine ? record.dueAt : dueOf(record).notify;
      return (due ?? Infinity) <= now ? { ...record, isInLine: undefined, notBefore: now } : undefined;
    }
    let turnIn = dequeuedFrom;
    let isTurnUsed = false;
    await whileClaimed(ports, { records, lastsMs: CLAIM_MS, take, ...claimField<T>() }, id, (held) => {
      const { record } = held;
      const queue = new ReceiverQueue(ports, queues, queueOf(record));
      const finish = (change: Change<T>): Promise<void> =>
        held.save((current) => ({ ...current, ...change(current), claim: undefined }));
      async function requeue(place: Place, change: Change<T> = () => ({})): Promise<void> {
        // The record also asks again by itself, ever less often, in case the queue is full or loses it.
        const pause = Math.min(Math.max(ports.now() - (record.dueAt ?? 0), MINUTE), HOUR);
        await finish((current) => ({ ...change(current), isInLine: true, notBefore: ports.now() + pause }));
        await queue.join(id, place);
      }
      return attempt(ports, record, {
        save: (change) => held.save((current) => ({ ...current, ...change(current) })).then(() => held.record),
        finish,
        requeue,
        async takeTurn(spacingMs, isUrgent) {
          isTurnUsed = turnIn !== undefined || (await queue.takeTurn(spacingMs, isUrgent));
          if (isTurnUsed) turnIn = queue;
          else await requeue(isUrgent ? 'first' : record.failures > 0 ? 'last' : 'next');
          return isTurnUsed;
        },
        holdQueue(pauseAfter) {
          turnIn = undefined;
          return queue.hold(pauseAfter);
        },
      });
    }).finally(() => turnIn?.release(isTurnUsed));
  }

  return {
    [records.name]: (ports, id) => deliver(ports, id),
    async [queues.name](ports, id) {
      const queue = new ReceiverQueue(ports, queues, id);
      await allEnded((await queue.dequeue()).map((record) => deliver(ports, record, queue)));
    },
  };
}
