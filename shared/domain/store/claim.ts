import { LeaseLost } from '../../engine/errors';
import { randomId } from '../../util/text';
import type { CorePorts, Effect } from '../ports';
import type { Collection } from './collection';

/** One worker's sole hold on a record. When it runs out, the worker is presumed dead and another may take over. */
export interface Claim {
  owner: string;
  until: number;
}

/** How one kind of record is claimed. While it has a claim, a record must not be due before that runs out. */
export interface Claiming<T> {
  records: Collection<T>;
  /** How long a claim lasts. It is renewed for as long as its worker lives. */
  lastsMs: number;
  /** The record as its new worker finds it. Nothing if no work is due. */
  take(record: T, now: number): T | undefined;
  claimOf(record: T): Claim | undefined;
  withClaim(record: T, claim: Claim): T;
}

/** For a record that keeps its claim in a field of that name. */
export const claimField = <T extends { claim?: Claim }>(): Pick<Claiming<T>, 'claimOf' | 'withClaim'> => ({
  claimOf: ({ claim }) => claim,
  withClaim: (record, claim) => ({ ...record, claim }),
});

export interface Held<T> {
  /** As it was just before it was claimed. If it had a claim then, its last worker died. */
  readonly before: T;
  /** As of the last save or refresh. */
  readonly record: T;
  /** Stores a change, along with `also`, and renews the claim. A change that removes the claim ends it. Throws `LeaseLost`. */
  save(change?: (current: T) => T, also?: Effect[]): Promise<void>;
  /** Reads what others have changed since. Throws `LeaseLost`. */
  refresh(): Promise<void>;
}

/** Does `work` as the only worker on a record. It does nothing if no work is due, or if another worker has the record. */
export async function whileClaimed<T extends object, R>(
  ports: CorePorts,
  { records, lastsMs, take, claimOf, withClaim }: Claiming<T>,
  id: string,
  work: (held: Held<T>) => Promise<R>,
): Promise<R | undefined> {
  const owner = randomId();
  const renewed = (record: T): T => withClaim(record, { owner, until: ports.now() + lastsMs });
  let before: T | undefined;
  const claimed = await records.update(ports, id, (current) => {
    const taken = current && (claimOf(current)?.until ?? 0) <= ports.now() ? take(current, ports.now()) : undefined;
    before = taken && current;
    return taken ? renewed(taken) : current;
  });
  if (!before || !claimed) return undefined;

  let record: T = claimed;
  let lastChange: Promise<unknown> = Promise.resolve();
  // Changes are made one at a time, so that a renewal never puts an older record in place of a newer one.
  function change(to: (current: T) => T, also?: Effect[]): Promise<void> {
    const changing = lastChange.then(async () => {
      const ifStillOwn = (current: T | undefined): T => {
        if (!current || claimOf(current)?.owner !== owner) throw new LeaseLost();
        return to(current);
      };
      record = await records.update(ports, id, ifStillOwn, undefined, also);
    });
    lastChange = changing.catch(() => {});
    return changing;
  }
  const held: Held<T> = {
    before,
    get record() {
      return record;
    },
    save: (to = (current) => current, also) => change((current) => to(renewed(current)), also),
    refresh: () => change((current) => current),
  };
  // If a renewal fails, the work finds out at its next save.
  const renewing = setInterval(() => held.save().catch(() => {}), lastsMs / 4).unref();
  try {
    return await work(held);
  } catch (error) {
    if (!(error instanceof LeaseLost)) throw error;
    ports.log.info('Another worker took over', { collection: records.name, id });
    return undefined;
  } finally {
    clearInterval(renewing);
  }
}
