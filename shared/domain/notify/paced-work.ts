import { allEnded } from '../../util/promises';
import { HOUR, MINUTE, SECOND } from '../../util/time';
import type { Due, NotifyPorts } from '../ports';
import type { Collection } from '../store/collection';
import type { Channel } from './channel';
import type { Outcomes } from './outcomes';
import { type Hold, type Line, type Place, ReceiverQueue } from './receiver-queues';

/** Longer than the calls of one attempt can take. */
export const CLAIM = 25 * SECOND;

/** A record that has something to send. */
export interface Outgoing {
  dueAt?: number;
  /** No attempt starts before this: one is under way, the last one failed, or it waits in line. */
  notBefore: number;
  /** Set while its line may call it before `notBefore`. */
  isInLine?: boolean;
  failures: number;
  outcomes?: Outcomes;
}

export const dueOfOutgoing = ({ dueAt, notBefore }: Outgoing): Due => ({ notify: dueAt && Math.max(dueAt, notBefore) });

/** One worker's hold on a record. It ends when the worker saves a new `notBefore`, or is put in line. */
export interface Attempt<T> {
  save(change: (current: T) => Partial<T>): Promise<T | undefined>;
  /** False if the record has been put in line instead. */
  takeTurn(spacingMs: number, isUrgent: boolean): Promise<boolean>;
  /** Holds the whole line, and puts the record back in it. */
  holdLine(pauseAfter: (count: number) => number, place: Place): Promise<Hold>;
}

interface Work<T> {
  records: Collection<T>;
  lines: Collection<Line>;
  lineOf(record: T): string;
  attempt(ports: NotifyPorts, record: T, attempt: Attempt<T>): Promise<void>;
}

/** The jobs for records that go to their receivers in turn, and for their lines. */
export function pacedWork<T extends Outgoing>({ records, lines, lineOf, attempt }: Work<T>): Channel['deliveries'] {
  async function deliver(ports: NotifyPorts, id: string, calledBy?: ReceiverQueue): Promise<void> {
    let isClaimed = false;
    const record = await records.update(ports, id, (current) => {
      const due = calledBy && current?.isInLine ? current.dueAt : current && dueOfOutgoing(current).notify;
      isClaimed = (due ?? Infinity) <= ports.now();
      return current && isClaimed ? { ...current, isInLine: undefined, notBefore: ports.now() + CLAIM } : current;
    });
    if (!record || !isClaimed) return calledBy?.release(false);

    const line = calledBy ?? new ReceiverQueue(ports, lines, lineOf(record));
    let turn: 'none' | 'given' | 'used' = calledBy ? 'given' : 'none';
    const save: Attempt<T>['save'] = (change) =>
      records.update(ports, id, (current) => current && { ...current, ...change(current) });
    async function wait(place: Place): Promise<void> {
      // It also asks again by itself, ever less often, in case the line is full or its call is lost.
      const pause = Math.min(Math.max(ports.now() - (record?.dueAt ?? 0), MINUTE), HOUR);
      await save(() => ({ isInLine: true, notBefore: ports.now() + pause }) as Partial<T>);
      await line.join(id, place);
    }
    try {
      await attempt(ports, record, {
        save,
        async takeTurn(spacingMs, isUrgent) {
          if (turn === 'given' || (await line.takeTurn(spacingMs, isUrgent))) turn = 'used';
          else await wait(isUrgent ? 'first' : record.failures > 0 ? 'last' : 'next');
          return turn === 'used';
        },
        async holdLine(pauseAfter, place) {
          const hold = await line.hold(pauseAfter);
          turn = 'none';
          await wait(place);
          return hold;
        },
      });
    } finally {
      if (turn !== 'none') await line.release(turn !== 'given');
    }
  }

  return {
    [records.name]: (ports, id) => deliver(ports, id),
    async [lines.name](ports, id) {
      const line = new ReceiverQueue(ports, lines, id);
      await allEnded((await line.dequeue()).map((record) => deliver(ports, record, line)));
    },
  };
}
