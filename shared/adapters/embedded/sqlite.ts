import { randomUUID } from 'node:crypto';
import Database from 'libsql';
import { type Due, dueSetOf, type Effect, type Key, type Row, type Store, type Write } from '../../domain/ports';
import { earliest } from '../../util/time';

/** Each takes the file one version on. They are never changed, only added to. */
const MIGRATIONS = [
  `CREATE TABLE IF NOT EXISTS records (
     collection TEXT NOT NULL,
     id TEXT NOT NULL,
     version TEXT NOT NULL,
     value TEXT NOT NULL,
     due TEXT NOT NULL,
     due_at INTEGER,
     expires_at INTEGER,
     PRIMARY KEY (collection, id)
   );
   CREATE INDEX IF NOT EXISTS by_due ON records (due_at) WHERE due_at IS NOT NULL;
   CREATE INDEX IF NOT EXISTS by_expiry ON records (expires_at) WHERE expires_at IS NOT NULL;`,
  `ALTER TABLE records ADD COLUMN due_set TEXT NOT NULL DEFAULT 'unsorted';
   ALTER TABLE records ADD COLUMN counts TEXT;
   DROP INDEX by_due;
   CREATE INDEX by_due ON records (due_set, due_at) WHERE due_at IS NOT NULL;`,
];
const ALIVE = '(expires_at IS NULL OR expires_at > :now)';
const KEYED = `collection = :collection AND id = :id AND ${ALIVE}`;
const SELECT = 'SELECT id, version, value, due, counts FROM records';
const SET =
  'version = :version, value = :value, due = :due, due_at = :dueAt, due_set = :dueSet, expires_at = :expiresAt, counts = :counts';
const UPSERT = `INSERT INTO records (collection, id, version, value, due, due_at, due_set, expires_at, counts)
  VALUES (:collection, :id, :version, :value, :due, :dueAt, :dueSet, :expiresAt, :counts) ON CONFLICT DO UPDATE SET ${SET}`;

export interface SqliteStore extends Store {
  /** Frees the space of expired records, which already count as absent. */
  purge(): void;
  close(): void;
}

type StoredRow = Pick<Row, 'id' | 'version'> & { value: string; due: string; counts: string | null };

const toRow = ({ id, version, value, due, counts }: StoredRow): Row => ({
  id,
  version,
  value: JSON.parse(value),
  due: JSON.parse(due),
  ...(counts && { counts: JSON.parse(counts) }),
});

const fieldsOf = ({ collection, id, value, due = {}, expiresAt }: Write, counts?: Row['counts']): object => ({
  ...{ collection, id, version: randomUUID() },
  value: JSON.stringify(value ?? null),
  due: JSON.stringify(due),
  dueAt: earliest(...Object.values(due)) ?? null,
  dueSet: dueSetOf(due),
  expiresAt: expiresAt ?? null,
  counts: counts ? JSON.stringify(counts) : null,
});

function inTransaction<T>(db: Database.Database, work: () => T): T {
  db.exec('BEGIN IMMEDIATE');
  try {
    const result = work();
    db.exec('COMMIT');
    return result;
  } catch (error) {
    // A full disk has rolled it back already.
    if (db.inTransaction) db.exec('ROLLBACK');
    throw error;
  }
}

function migrate(db: Database.Database): void {
  const { user_version: found } = db.prepare('PRAGMA user_version').get() as { user_version: number };
  if (found > MIGRATIONS.length) throw new Error('it was written by a newer fleetmend');
  for (const migration of MIGRATIONS.slice(found)) db.exec(migration);
  if (found < MIGRATIONS.length) db.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
}

export function sqliteStore(file: string, now: () => number = Date.now): SqliteStore {
  const db = new Database(file);
  // FULL, because the journal must outlive a power cut that comes just after a delete.
  db.exec(
    'PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;',
  );
  inTransaction(db, () => migrate(db));

  const get = db.prepare(`${SELECT} WHERE ${KEYED}`);
  const getMany = db.prepare(
    `${SELECT} WHERE collection = :collection AND id IN (SELECT value FROM json_each(:ids)) AND ${ALIVE}`,
  );
  const update = db.prepare(`UPDATE records SET ${SET} WHERE ${KEYED} AND version = :expected`);
  const insert = db.prepare(`${UPSERT} WHERE NOT ${ALIVE}`);
  const upsert = db.prepare(UPSERT);
  const remove = db.prepare(`DELETE FROM records WHERE ${KEYED} AND version = :expected`);
  const drop = db.prepare('DELETE FROM records WHERE collection = :collection AND id = :id');
  const list = db.prepare(
    `${SELECT} WHERE collection = :collection AND id >= :from AND id <> :after AND id < :until AND ${ALIVE} ORDER BY id LIMIT :limit`,
  );
  const listReversed = db.prepare(
    `${SELECT} WHERE collection = :collection AND id >= :from AND id < :until AND ${ALIVE} ORDER BY id DESC LIMIT :limit`,
  );
  const due = db.prepare(
    `SELECT collection, id, due FROM records WHERE due_set = :dueSet AND due_at <= :now AND ${ALIVE} ORDER BY due_at LIMIT :limit`,
  );
  const purge = db.prepare('DELETE FROM records WHERE expires_at <= :now');

  function read({ collection, id }: Key): Row | undefined {
    const row = get.get({ collection, id, now: now() }) as StoredRow | undefined;
    return row && toRow(row);
  }

  function apply(effect: Effect): void {
    if ('put' in effect) upsert.run(fieldsOf(effect.put));
    else if ('remove' in effect) drop.run(effect.remove);
    else {
      const { value, counts = {} } = read(effect.count) ?? {};
      for (const [bucket, amount] of Object.entries(effect.amounts)) counts[bucket] = (counts[bucket] ?? 0) + amount;
      upsert.run(fieldsOf({ ...effect.count, value: effect.value ?? value }, counts));
    }
  }

  function withEffects(effects: Effect[], write: () => { changes: number }): boolean {
    if (effects.length === 0) return write().changes > 0;
    return inTransaction(db, () => {
      if (write().changes === 0) return false;
      for (const effect of effects) apply(effect);
      return true;
    });
  }

  return {
    get: async (key) => read(key),
    getMany: async (collection, ids) =>
      (getMany.all({ collection, ids: JSON.stringify(ids), now: now() }) as StoredRow[]).map(toRow),
    async put(write, expected, effects = []) {
      const fields = { ...fieldsOf(write), now: now() };
      return withEffects(effects, () =>
        expected === undefined ? insert.run(fields) : update.run({ ...fields, expected }),
      );
    },
    remove: async ({ collection, id }, expected, effects = []) =>
      withEffects(effects, () => remove.run({ collection, id, expected, now: now() })),
    async list(collection, { prefix = '', after = '', limit, isReversed }) {
      const end = `${prefix}\uffff`;
      const range = isReversed
        ? { from: prefix, until: after && after < end ? after : end }
        : { from: prefix > after ? prefix : after, after, until: end };
      const rows = (isReversed ? listReversed : list).all({
        collection,
        ...range,
        limit: limit + 1,
        now: now(),
      }) as StoredRow[];
      return { items: rows.slice(0, limit).map(toRow), next: rows.length > limit ? rows[limit - 1]?.id : undefined };
    },
    async due(dueSet, at, limit) {
      const rows = due.all({ dueSet, now: at, limit }) as (Key & { due: string })[];
      return rows.map(({ collection, id, due }) => ({ collection, id, due: JSON.parse(due) as Due }));
    },
    scrub: () => void db.exec('PRAGMA wal_checkpoint(TRUNCATE)'),
    purge: () => void purge.run({ now: now() }),
    close() {
      try {
        // This moves the log into the file, and marks the file as one that has no log.
        db.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE');
      } catch {
        // Another process has it open, or the disk is full. The log stays, and nothing is lost.
      }
      db.close();
    },
  };
}
