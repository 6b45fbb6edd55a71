import { randomUUID } from 'node:crypto';
import Database from 'libsql';
import type { Due, Row, Store } from '../domain/ports';
import { earliest } from '../util/time';

const SCHEMA_VERSION = 1;
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS records (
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
  CREATE INDEX IF NOT EXISTS by_expiry ON records (expires_at) WHERE expires_at IS NOT NULL;
  PRAGMA user_version = ${SCHEMA_VERSION};
`;
const ALIVE = '(expires_at IS NULL OR expires_at > :now)';
const KEYED = `collection = :collection AND id = :id AND ${ALIVE}`;

export interface SqliteStore extends Store {
  /** Frees the space of expired records, which already count as absent. */
  purge(): void;
  close(): void;
}

type StoredRow = Omit<Row, 'value'> & { value: string };

const toRow = ({ id, version, value }: StoredRow): Row => ({ id, version, value: JSON.parse(value) });

export function sqliteStore(file: string, now: () => number = Date.now): SqliteStore {
  const db = new Database(file);
  // FULL, because the journal must outlive a power cut that comes just after a delete.
  db.exec('PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;');
  const { user_version: found } = db.prepare('PRAGMA user_version').get() as { user_version: number };
  if (found > SCHEMA_VERSION) throw new Error('it was written by a newer fleetmend');
  db.exec(SCHEMA);

  const set = 'version = :version, value = :value, due = :due, due_at = :dueAt, expires_at = :expiresAt';
  const get = db.prepare(`SELECT id, version, value FROM records WHERE ${KEYED}`);
  const update = db.prepare(`UPDATE records SET ${set} WHERE ${KEYED} AND version = :expected`);
  const insert = db.prepare(
    `INSERT INTO records VALUES (:collection, :id, :version, :value, :due, :dueAt, :expiresAt)
     ON CONFLICT DO UPDATE SET ${set} WHERE NOT ${ALIVE}`,
  );
  const remove = db.prepare(`DELETE FROM records WHERE ${KEYED} AND version = :expected`);
  const list = db.prepare(
    `SELECT id, version, value FROM records
     WHERE collection = :collection AND id >= :from AND id > :after AND id < :until AND ${ALIVE} ORDER BY id LIMIT :limit`,
  );
  const due = db.prepare(`SELECT collection, id, due FROM records WHERE due_at <= :now AND ${ALIVE} ORDER BY due_at`);
  const purge = db.prepare('DELETE FROM records WHERE expires_at <= :now');

  return {
    async get({ collection, id }) {
      const row = get.get({ collection, id, now: now() }) as StoredRow | undefined;
      return row && toRow(row);
    },
    async put({ collection, id, value, due = {}, expiresAt }, expected) {
      const fields = {
        ...{ collection, id, now: now(), version: randomUUID() },
        value: JSON.stringify(value),
        due: JSON.stringify(due),
        dueAt: earliest(...Object.values(due)) ?? null,
        expiresAt: expiresAt ?? null,
      };
      return (expected === undefined ? insert.run(fields) : update.run({ ...fields, expected })).changes > 0;
    },
    remove: async ({ collection, id }, expected) => remove.run({ collection, id, expected, now: now() }).changes > 0,
    async list(collection, { prefix = '', after = '', limit }) {
      const range = { from: prefix > after ? prefix : after, after, until: `${prefix}\uffff` };
      const rows = list.all({ collection, ...range, limit: limit + 1, now: now() }) as StoredRow[];
      return { items: rows.slice(0, limit).map(toRow), next: rows.length > limit ? rows[limit - 1]?.id : undefined };
    },
    async *due(at) {
      const rows = due.all({ now: at }) as { collection: string; id: string; due: string }[];
      for (const { collection, id, due } of rows) yield { collection, id, due: JSON.parse(due) as Due };
    },
    purge: () => void purge.run({ now: now() }),
    close: () => void db.close(),
  };
}
