import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type SqliteStore, sqliteStore } from '../../shared/adapters/embedded/sqlite';
import { messageOf } from '../../shared/util/errors';
import { FILES, keptSecret, keyFrom, readIfPresent } from '../data-folder';
import { isBackup } from './backup';
import { checkPages, stateOfDatabase, using } from './database-file';
import { lockFolder, privateFile } from './locks';
import { stoppingIfReplaced } from './replacement';
import { finishCopiedRestore } from './restore';

interface Folder {
  store: SqliteStore;
  key: Buffer;
  /** Whether the key had to be made just now. */
  isKeyNew: boolean;
  /** Where the old database's log was put, if a backup had been copied over that database. */
  oldLogIn?: string;
  adminToken: string;
  close(): void;
}

/** `isExclusive` keeps every other back end out. Without it, only one that asks for that is kept out. */
export function openFolder(dataDir: string, isExclusive: boolean, givenToken: string | undefined): Folder {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    const oldLogIn = stateOfDatabase(dataDir) === 'copied-over' ? finishCopiedRestore(dataDir) : undefined;
    const lock = lockFolder(dataDir, isExclusive);
    const file = join(dataDir, FILES.database);
    // Reading every page takes a while, so only a backup is checked, before its first start writes to it.
    if (!oldLogIn && stateOfDatabase(dataDir) === 'closed')
      using(file, (database) => isBackup(database) && checkPages(database));
    const store = stoppingIfReplaced(sqliteStore(privateFile(dataDir, FILES.database)), file);
    const stored = readIfPresent(dataDir, FILES.sealingKey);
    return {
      ...{ store, oldLogIn, isKeyNew: stored === undefined },
      key: keyFrom(stored ?? keptSecret(dataDir, FILES.sealingKey)),
      adminToken: givenToken?.trim() || keptSecret(dataDir, FILES.adminToken),
      close() {
        store.close();
        lock.release();
      },
    };
  } catch (error) {
    throw new Error(`Cannot use the data folder ${dataDir}: ${messageOf(error)}.`);
  }
}
