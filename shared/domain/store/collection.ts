import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../errors';
import { type CorePorts, type Due, type Page, type Row, WAKE_AHEAD_MS, type WakeUp, WORKERS } from '../ports';
import type { StoredKeys } from './stored-keys';
import { withKeys } from './stored-keys';

/** Written into every record. Raise it, and migrate in `open`, when a stored shape changes. */
const FORMAT = 1;
const MAX_ATTEMPTS = 30;
const PAGE = 200;

interface Schedule<T> {
  /** Fills in what an earlier version of the same format did not store. */
  upgrade?(record: T): T;
  storedKeys?: StoredKeys;
  due?(record: T): Due;
  expiresAt?(record: T): number | undefined;
}

export interface Collection<T> {
  name: string;
  get(ports: CorePorts, id: string): Promise<T | undefined>;
  /**
   * Reads, changes and writes a record, again if someone else wrote first, so `change` must be pure. It returns the
   * new record, its argument to write nothing, or undefined to delete. Whoever the write made due is rung.
   */
  update<R extends T | undefined>(ports: CorePorts, id: string, change: (current: T | undefined) => R): Promise<R>;
  /** False if the id is taken. */
  create(ports: CorePorts, id: string, record: T): Promise<boolean>;
  page(ports: CorePorts, range: { prefix?: string; after?: string; limit: number }): Promise<Page<T>>;
  all(ports: CorePorts, prefix?: string): AsyncIterable<T>;
}

/** Typed records of one kind. Their due times and expiry are derived at each write, so none can be forgotten. */
export function collection<T extends object>(name: string, schedule: Schedule<T> = {}): Collection<T> {
  function open(row: Row): T {
    const { format, record: stored } = row.value as { format: number; record: T };
    const record = withKeys(schedule.storedKeys ?? {}, stored, 'code') as T;
    if (format !== FORMAT) throw new Error(`${name}/${row.id} has format ${format}; upgrade fleetmend to read it`);
    return schedule.upgrade?.(record) ?? record;
  }

  async function write(ports: CorePorts, id: string, record: T, row?: Row): Promise<boolean> {
    const due = schedule.due?.(record) ?? {};
    const value = { format: FORMAT, record: withKeys(schedule.storedKeys ?? {}, record, 'stored') };
    const expiresAt = schedule.expiresAt?.(record);
    if (!(await ports.store.put({ collection: name, id, value, due, expiresAt }, row?.version))) return false;
    const before = row && schedule.due?.(open(row));
    const now = ports.now();
    const wakeUps = WORKERS.flatMap((worker): WakeUp[] => {
      const at = due[worker] ?? Infinity;
      if (at > now + WAKE_AHEAD_MS || at === before?.[worker]) return [];
      return [{ version: 1, worker, collection: name, id, ...(at > now && { at }) }];
    });
    if (wakeUps.length === 0) return true;
    await ports.bus
      .wake(wakeUps)
      .catch((error) =>
        ports.log.error('A wake-up was lost; the sweep will repeat it', { id, error: messageOf(error) }),
      );
    return true;
  }

  const self: Collection<T> = {
    name,
    async get(ports, id) {
      const row = await ports.store.get({ collection: name, id });
      return row && open(row);
    },
    async update(ports, id, change) {
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const row = await ports.store.get({ collection: name, id });
        const current = row && open(row);
        const next = change(current);
        if (next === current) return next;
        if (next && (await write(ports, id, next, row))) return next;
        if (!next && row && (await ports.store.remove({ collection: name, id }, row.version))) return next;
        await sleep(Math.random() * 10 * attempt);
      }
      throw new Error(`${name}/${id} is being written too often to update`);
    },
    create: (ports, id, record) => write(ports, id, record),
    async page(ports, range) {
      const { items, next } = await ports.store.list(name, range);
      return { items: items.map(open), next };
    },
    async *all(ports, prefix) {
      let after: string | undefined;
      do {
        const { items, next } = await self.page(ports, { prefix, after, limit: PAGE });
        yield* items;
        after = next;
      } while (after);
    },
  };
  return self;
}

/** One page of the records that `keep` accepts. It reads a bounded number, so a page may be short. */
export async function filteredPage<T>(
  records: Collection<T>,
  ports: CorePorts,
  range: { prefix?: string; after?: string; limit: number },
  idOf: (record: T) => string,
  keep: (record: T) => boolean,
): Promise<Page<T>> {
  const { items, next } = await records.page(ports, { ...range, limit: Math.max(range.limit, 1000) });
  const kept = items.filter(keep);
  const last = kept.length > range.limit ? kept[range.limit - 1] : undefined;
  return { items: kept.slice(0, range.limit), next: last ? idOf(last) : next };
}
