import { DAY, SECOND } from '../../util/time';
import type { CorePorts } from '../ports';
import { type Collection, collection } from '../store/collection';
import { dueAgain } from '../store/wake-ups';

/** The next call waits for the one that is under way, but no longer than this. */
const LONGEST_CALL = 10 * SECOND;
/** Records that do not fit in the queue ask again by themselves. */
const MAX_WAITING = 500;
/** How many records go at once if the receiver sets no pace. */
const UNPACED_BATCH = 10;

/** The receiver has failed or asked for a wait, and has taken nothing since. */
export interface Hold {
  since: number;
  until: number;
  /** How many times in a row. */
  count: number;
}

/** The records that wait for one receiver, such as a Slack channel or a sink. They share its pace and its `Retry-After`. */
export interface Queue {
  spacingMs: number;
  /** No call starts before this. It only sets the pace, and is not a claim: no worker owns a queue. */
  nextAt: number;
  hold?: Hold;
  waiting: string[];
  /** How many records at the end have failed before. They let the others go first, in case they are the cause. */
  retries?: number;
}

export type Place = 'first' | 'next' | 'last';

export const queueCollection = (name: string): Collection<Queue> =>
  collection<Queue>(name, {
    due: ({ waiting, nextAt }) => ({ notify: waiting.length > 0 ? nextAt : undefined }),
    expiresAt: ({ waiting, nextAt }) => (waiting.length > 0 ? undefined : nextAt + DAY),
  });

const goesOneByOne = ({ spacingMs, hold }: Queue): boolean => spacingMs > 0 || hold !== undefined;

export class ReceiverQueue {
  constructor(
    private readonly ports: CorePorts,
    private readonly queues: Collection<Queue>,
    private readonly id: string,
  ) {}

  /** `change` returns nothing to leave the queue as it is. */
  private change(change: (queue: Queue, now: number) => Partial<Queue> | undefined): Promise<Queue | undefined> {
    return this.queues.update(this.ports, this.id, (current) => {
      const queue = current ?? { spacingMs: 0, nextAt: 0, waiting: [] };
      const changes = change(queue, this.ports.now());
      return changes ? { ...queue, ...changes } : current;
    });
  }

  /** Whether the caller may send now. It must then call `release`. */
  async takeTurn(spacingMs: number, isUrgent: boolean): Promise<boolean> {
    let isTaken = false;
    await this.change((queue, now) => {
      const isPaced = goesOneByOne({ ...queue, spacingMs });
      isTaken = !isPaced || (queue.nextAt <= now && (isUrgent || queue.waiting.length === 0));
      return isTaken && isPaced ? { spacingMs, nextAt: now + LONGEST_CALL } : undefined;
    });
    return isTaken;
  }

  async join(record: string, place: Place): Promise<void> {
    await this.change(({ waiting, retries = 0 }) => {
      if (waiting.includes(record) && place !== 'first') return undefined;
      const others = waiting.filter((each) => each !== record);
      const at = { first: 0, next: Math.max(others.length - retries, 0), last: others.length }[place];
      if (at >= MAX_WAITING) return undefined;
      const joined = others.toSpliced(at, 0, record);
      const crowdedOut = Math.max(joined.length - MAX_WAITING, 0);
      return {
        waiting: joined.slice(0, MAX_WAITING),
        retries: Math.max(retries + Number(place === 'last') - crowdedOut, 0),
      };
    });
  }

  /** The records whose turn has come. */
  async dequeue(): Promise<string[]> {
    let next: string[] = [];
    await this.change((queue, now) => {
      next = queue.nextAt <= now ? queue.waiting.slice(0, goesOneByOne(queue) ? 1 : UNPACED_BATCH) : [];
      const nextAt = goesOneByOne(queue) ? now + LONGEST_CALL : dueAgain(queue.nextAt, now);
      const waiting = queue.waiting.slice(next.length);
      return next.length > 0 ? { waiting, retries: Math.min(queue.retries ?? 0, waiting.length), nextAt } : undefined;
    });
    return next;
  }

  async release(wasUsed: boolean): Promise<void> {
    await this.change((queue, now) => {
      if (!goesOneByOne(queue) || (queue.hold?.until ?? 0) > now) return undefined;
      return wasUsed ? { hold: undefined, nextAt: now + queue.spacingMs } : { nextAt: now };
    });
  }

  /** Stops all calls for a time. Calls that fail together count as one failure. */
  async hold(pauseAfter: (count: number) => number): Promise<Hold> {
    const queue = await this.change(({ hold }, now) => {
      const count = (hold?.count ?? 0) + Number((hold?.until ?? 0) <= now);
      const until = Math.max(hold?.until ?? 0, now + Math.max(pauseAfter(count), SECOND));
      return { hold: { since: hold?.since ?? now, until, count }, nextAt: until };
    });
    return queue?.hold as Hold;
  }

  /** Ends a hold, because someone has put its cause right. */
  async reopen(): Promise<void> {
    await this.change(({ hold, spacingMs }, now) => hold && { hold: undefined, nextAt: now + spacingMs });
  }
}
