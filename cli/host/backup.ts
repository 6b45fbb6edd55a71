import { randomUUID } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type Database from 'libsql';
import { readBytes } from '../../shared/adapters/files/text-file';
import { FLEET } from '../../shared/domain/alerts/alert';
import { pauses } from '../../shared/domain/fleet/pauses';
import { messageOf } from '../../shared/util/errors';
import { FILES } from '../data-folder';
import { checkPages, stateOfDatabase, using } from './database-file';
import { checkDefaultForBackup } from './default-folder';

/** Who the pause in a backup is by. A restored back end must not act on what people have since said no to. */
export const BACKUP = 'fleetmend backup';
const PAUSE_REASON = 'This data was restored, and knows of no later decision. Repeat those, and then resume';

interface Backup {
  /** The data folder that was copied. */
  from: string;
  folder: string;
  files: string[];
  records: number;
}

export function flush(path: string): void {
  const file = openSync(path, 'r');
  fsyncSync(file);
  closeSync(file);
}

export function pauseRestored(database: Database.Database): void {
  const pause = { cluster: FLEET, by: BACKUP, at: Date.now(), reason: PAUSE_REASON };
  database
    .prepare("INSERT OR REPLACE INTO records (collection, id, version, value, due) VALUES (?, ?, ?, ?, '{}')")
    .run(pauses.name, FLEET, randomUUID(), JSON.stringify({ format: 1, record: pause }));
}

/** Whether the database still has the pause that a backup is given. */
export const isBackup = (database: Database.Database): boolean =>
  database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'records'").all().length > 0 &&
  database
    .prepare("SELECT 1 FROM records WHERE collection = ? AND id = ? AND value ->> '$.record.by' = ?")
    .all(pauses.name, FLEET, BACKUP).length > 0;

/** Copies a folder's database and keys into an empty folder. Nothing is migrated, so any release's can be copied. */
export function copyData(from: string, to: string): Pick<Backup, 'files' | 'records'> {
  if (stateOfDatabase(from) === 'copied-over')
    throw new Error(
      `another database was copied over the one in ${from}, whose log is still there. Start a back end there first, to finish that restore`,
    );
  const file = join(to, FILES.database);
  writeFileSync(file, '', { mode: 0o600 });
  // One read transaction, which holds up no writer.
  using(join(from, FILES.database), (database) => database.exec(`VACUUM INTO '${file.replaceAll("'", "''")}'`));
  const records = using(file, (copy) => {
    checkPages(copy);
    pauseRestored(copy);
    return (copy.prepare('SELECT count(*) AS count FROM records').get() as { count: number }).count;
  });
  const keys = [FILES.sealingKey, ...(existsSync(join(from, FILES.adminToken)) ? [FILES.adminToken] : [])];
  for (const key of keys) writeFileSync(join(to, key), readBytes(join(from, key)), { mode: 0o600 });
  const files = [FILES.database, ...keys];
  for (const each of [...files, '.']) flush(join(to, each));
  return { files, records };
}

/** Makes a data folder that holds the store as it was at one moment. It appears whole or not at all. */
export function backUp(dataDir: string, destination: string, isDefaultFolder: boolean): Backup {
  const [from, folder] = [resolve(dataDir), resolve(destination)];
  if (!existsSync(join(dataDir, FILES.database)))
    throw new Error(`${from} holds no back end's data. Run this where "fleetmend serve" runs, with its --data-dir.`);
  if (isDefaultFolder) checkDefaultForBackup(dataDir);
  let draft: string | undefined;
  try {
    if (existsSync(folder) && readdirSync(folder).length > 0) throw new Error('it is not empty. Name a new folder');
    if (existsSync(folder) && statSync(folder).dev !== statSync(dirname(folder)).dev)
      throw new Error('it is a mount point. Name a new folder inside it');
    mkdirSync(dirname(folder), { recursive: true });
    draft = mkdtempSync(`${folder}.partial-`);
    const { files, records } = copyData(dataDir, draft);
    renameSync(draft, folder);
    flush(dirname(folder));
    return { from, folder, files, records };
  } catch (error) {
    if (draft) rmSync(draft, { recursive: true, force: true });
    throw new Error(`No backup was made in ${folder}: ${messageOf(error)}.`);
  }
}
