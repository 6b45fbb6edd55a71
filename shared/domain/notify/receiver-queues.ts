import { DAY, SECOND } from '../../util/time';
import type { CorePorts } from '../ports';
import { type Collection, collection } from '../store/collection';
import { dueAgain } from '../store/wake-ups';

/** A turn that is not handed back within this time has been lost. */
const TURN = 10 * SECOND;
/** Records beyond these ask again by themselves. */
const MAX_WAITING = 500;
/** How many go at once where the receiver sets no pace. */
const UNPACED_BATCH = 10;

/** The receiver has failed or asked for a wait, and has taken nothing since. */
export interface Hold {
  since: number;
  until: number;
  /** How many times in a row. */
  count: number;
}

/** The records that wait for one receiver, such as a Slack channel or a sink. They share its pace and its `Retry-After`. */
export interface Line {
  spacingMs: number;
  /** No turn is given before this. */
  nextAt: number;
  hold?: Hold;
  waiting: string[];
  /** How many at the end of those have failed before. They let the others go first, in case they are the cause. */
  retries?: number;
}

export type Place = 'first' | 'next' | 'last';

export const lineCollection = (name: string): Collection<Line> =>
  collection<Line>(name, {
    due: ({ waiting, nextAt }) => ({ notify: waiting.length > 0 ? nextAt : undefined }),
    expiresAt: ({ waiting, nextAt }) => (waiting.length > 0 ? undefined : nextAt + DAY),
  });

const goesOneByOne = ({ spacingMs, hold }: Line): boolean => spacingMs > 0 || hold !== undefined;

/** One receiver's line. */
export class ReceiverQueue {
  constructor(
    private readonly ports: CorePorts,
    private readonly lines: Collection<Line>,
    private readonly id: string,
  ) {}

  /** `change` returns nothing to leave the line as it is. */
  private change(change: (line: Line, now: number) => Partial<Line> | undefined): Promise<Line | undefined> {
    return this.lines.update(this.ports, this.id, (current) => {
      const line = current ?? { spacingMs: 0, nextAt: 0, waiting: [] };
      const changes = change(line, this.ports.now());
      return changes ? { ...line, ...changes } : current;
    });
  }

  /** Whether the caller may send now. It must then call `release`. */
  async takeTurn(spacingMs: number, isUrgent: boolean): Promise<boolean> {
    let isTaken = false;
    await this.change((line, now) => {
      const isFree = !goesOneByOne({ ...line, spacingMs });
      isTaken = isFree || (line.nextAt <= now && (isUrgent || line.waiting.length === 0));
      return isTaken && !isFree ? { spacingMs, nextAt: now + TURN } : undefined;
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
    let called: string[] = [];
    await this.change((line, now) => {
      called = line.nextAt <= now ? line.waiting.slice(0, goesOneByOne(line) ? 1 : UNPACED_BATCH) : [];
      const nextAt = goesOneByOne(line) ? now + TURN : dueAgain(line.nextAt, now);
      const waiting = line.waiting.slice(called.length);
      return called.length > 0 ? { waiting, retries: Math.min(line.retries ?? 0, waiting.length), nextAt } : undefined;
    });
    return called;
  }

  async release(wasUsed: boolean): Promise<void> {
    await this.change((line, now) => {
      if (!goesOneByOne(line) || (line.hold?.until ?? 0) > now) return undefined;
      return wasUsed ? { hold: undefined, nextAt: now + line.spacingMs } : { nextAt: now };
    });
  }

  /** Gives no turn for a time. Calls that fail together count as one failure. */
  async hold(pauseAfter: (count: number) => number): Promise<Hold> {
    const line = await this.change(({ hold }, now) => {
      const count = (hold?.count ?? 0) + Number((hold?.until ?? 0) <= now);
      const until = Math.max(hold?.until ?? 0, now + Math.max(pauseAfter(count), SECOND));
      return { hold: { since: hold?.since ?? now, until, count }, nextAt: until };
    });
    return line?.hold as Hold;
  }

  /** Ends a hold, because someone has put its cause right. */
  async reopen(): Promise<void> {
    await this.change(({ hold, spacingMs }, now) => hold && { hold: undefined, nextAt: now + spacingMs });
  }
}
