import { setTimeout as sleep } from 'node:timers/promises';
import { earliest, MINUTE } from '../../util/time';
import type { CorePorts, Due, Effect, Key, Page, Range, Row } from '../ports';
import { type Definition, decode, type Envelope, effectsOf, encode, formatOf, TooNew } from './definition';
import { everyItem } from './every-item';
import { sendWakeUps, wakeUpsFor } from './wake-ups';

const MAX_ATTEMPTS = 30;
const PAGE = 200;

/** A record as it was read, from which an update can start without reading it again. */
export interface Loaded<T> {
  record?: T;
  row?: Row;
}

export interface Collection<T> {
  name: string;
  /** Throws `TooNew` for a record that a newer version wrote. Pages and `getMany` pass over those. */
  get(ports: CorePorts, id: string): Promise<T | undefined>;
  getMany(ports: CorePorts, ids: string[]): Promise<Map<string, Loaded<T>>>;
  load(ports: CorePorts, id: string): Promise<Loaded<T>>;
  /**
   * Reads, changes and writes a record, again if someone else wrote first, so `change` must be pure. It returns the
   * new record, its argument to write nothing, or undefined to delete. Whoever the write made due is woken.
   * `also` is stored in the same transaction.
   */
  update<R extends T | undefined>(
    ports: CorePorts,
    id: string,
    change: (current: T | undefined) => R,
    loaded?: Loaded<T>,
    also?: Effect[],
  ): Promise<R>;
  /** Like `update`, for some fields of a record that exists. If `change` gives none, nothing is written. */
  amend(ports: CorePorts, id: string, change: (current: T) => Partial<T> | false | undefined): Promise<T | undefined>;
  /** False if the id is taken. */
  create(ports: CorePorts, id: string, record: T): Promise<boolean>;
  /** Stores a row in today's format with its index entries, or deletes it if it has expired. Its content stays. */
  refresh(ports: CorePorts, row: Row | undefined): Promise<void>;
  page(ports: CorePorts, range: Range): Promise<Page<T>>;
  all(ports: CorePorts, prefix?: string, pageSize?: number): AsyncIterable<T>;
}

/** Typed records of one kind. */
export function collection<T extends object>(name: string, definition: Definition<T> = {}): Collection<T> {
  /** The store would drop a record without telling its counters, so the expiry of a counted one is due work. */
  function scheduleOf(record: T): { due: Due; expiresAt?: number } {
    const [due = {}, expiresAt] = [definition.due?.(record), definition.expiresAt?.(record)];
    return definition.tallies ? { due: { ...due, recheck: earliest(due.recheck, expiresAt) } } : { due, expiresAt };
  }

  const unlessExpired = (ports: CorePorts, record: T | undefined): T | undefined =>
    record && definition.tallies && (definition.expiresAt?.(record) ?? Infinity) <= ports.now() ? undefined : record;

  const open = (ports: CorePorts, row: Row): T | undefined => unlessExpired(ports, decode(definition, row));

  async function write(
    ports: CorePorts,
    id: string,
    changed: T | undefined,
    row?: Row,
    also: Effect[] = [],
  ): Promise<boolean> {
    const record = changed && (definition.beforeWrite?.(changed) ?? changed);
    const key = { collection: name, id };
    const before = row && decode(definition, row);
    const { due = {}, expiresAt } = record ? scheduleOf(record) : {};
    const indexed = (row?.value as Envelope | undefined)?.indexed ? before : undefined;
    const effects = effectsOf(definition, id, indexed, record, {
      value: { format: 1, record: { collection: name } },
      expiresAt,
    });
    effects.push(...also);
    if (!record) return !row || ports.store.remove(key, row.version, effects);
    effects.push(...(definition.counterIncrements?.(before, record) ?? []));
    const stored = { ...key, value: encode(definition, record), due, expiresAt };
    if (!(await ports.store.put(stored, row?.version, effects))) return false;
    await sendWakeUps(ports, wakeUpsFor(key, before && scheduleOf(before).due, due, ports.now()));
    return true;
  }

  const self: Collection<T> = {
    name,
    async load(ports, id) {
      const row = await ports.store.get({ collection: name, id });
      const record = row && decode(definition, row);
      if (row && !record) throw new TooNew(name, id);
      return { row, record: unlessExpired(ports, record) };
    },
    get: async (ports, id) => (await self.load(ports, id)).record,
    async getMany(ports, ids) {
      const rows = ids.length > 0 ? await ports.store.getMany(name, [...new Set(ids)]) : [];
      return new Map(rows.map((row) => [row.id, { row, record: open(ports, row) }]));
    },
    async update(ports, id, change, loaded, also) {
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const isLoaded = attempt === 0 && loaded && (loaded.record || !loaded.row);
        const { row, record } = isLoaded ? loaded : await self.load(ports, id);
        const next = change(record);
        if (next === record || (await write(ports, id, next, row, also))) return next;
        await sleep(Math.random() * 10 * attempt);
      }
      throw new Error(`${name}/${id} is being written too often to update`);
    },
    amend: (ports, id, change) =>
      self.update(ports, id, (current) => {
        const fields = current && change(current);
        return current && fields ? { ...current, ...fields } : current;
      }),
    create: (ports, id, record) => write(ports, id, record),
    // If another writer comes first, its write has done the same.
    async refresh(ports, row) {
      const stored = row && decode(definition, row);
      if (!row || !stored) return;
      const [record, { format, indexed }] = [unlessExpired(ports, stored), row.value as Envelope];
      if (!record || !indexed || format < formatOf(definition)) await write(ports, row.id, record, row);
    },
    async page(ports, range) {
      const { items, next } = await ports.store.list(name, range);
      return { items: items.flatMap((row) => open(ports, row) ?? []), next };
    },
    all: (ports, prefix, limit = PAGE) => everyItem((after) => self.page(ports, { prefix, after, limit })),
  };
  return self;
}

/** Puts off a record that this version cannot work on, and leaves what it holds exactly as it is. */
export async function putOff({ store, now }: CorePorts, key: Key): Promise<void> {
  const row = await store.get(key);
  if (!row) return;
  const due = Object.fromEntries(Object.entries(row.due).map(([worker, at]) => [worker, Math.max(at, now() + MINUTE)]));
  await store.put({ ...key, value: row.value, due }, row.version);
}
