import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { type SqliteStore, sqliteStore } from '../../shared/adapters/sqlite';
import { messageOf } from '../../shared/util/errors';
import { FILES, keptSecret, readIfPresent } from '../data-folder';

const KEY_BYTES = 32;

interface Folder {
  store: SqliteStore;
  key: Buffer;
  /** Whether the key had to be made just now. */
  isKeyNew: boolean;
  adminToken: string;
  close(): void;
}

function privateFile(dataDir: string, name: string): string {
  writeFileSync(join(dataDir, name), '', { flag: 'a', mode: 0o600 });
  return join(dataDir, name);
}

/** SQLite's own file lock, because the kernel lets go of it however the process ends. */
function lock(dataDir: string, isExclusive: boolean): Database.Database {
  const holder = new Database(privateFile(dataDir, FILES.lock));
  try {
    holder.exec(`PRAGMA journal_mode = OFF; ${isExclusive ? 'BEGIN EXCLUSIVE' : 'BEGIN; SELECT * FROM sqlite_master'}`);
    return holder;
  } catch (error) {
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    const url = readIfPresent(dataDir, FILES.url);
    throw new Error(
      `another fleetmend is using it${url ? `, on ${url}` : ''}. Stop that one, or choose another --data-dir`,
    );
  }
}

/** `isExclusive` keeps every other back end out. Without it, only one that asks for that is kept out. */
export function openFolder(dataDir: string, isExclusive: boolean, givenToken: string | undefined): Folder {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    const holder = lock(dataDir, isExclusive);
    const store = sqliteStore(privateFile(dataDir, FILES.database));
    const stored = readIfPresent(dataDir, FILES.sealingKey);
    const key = Buffer.from(stored ?? keptSecret(dataDir, FILES.sealingKey), 'base64url');
    if (key.length !== KEY_BYTES)
      throw new Error(
        `its ${FILES.sealingKey} is damaged. Restore that from a backup, or delete it and register each cluster again`,
      );
    return {
      ...{ store, key, isKeyNew: stored === undefined },
      adminToken: givenToken?.trim() || keptSecret(dataDir, FILES.adminToken),
      close() {
        store.close();
        holder.close();
      },
    };
  } catch (error) {
    throw new Error(`Cannot use the data folder ${dataDir}: ${messageOf(error)}.`);
  }
}
