import { randomUUID } from 'node:crypto';
import {
  closeSync,
  copyFileSync,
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
import Database from 'libsql';
import { FLEET } from '../../shared/domain/alerts/alert';
import { pauses } from '../../shared/domain/fleet/pauses';
import { messageOf } from '../../shared/util/errors';
import { FILES } from '../data-folder';

/** Who the pause in a backup is by. A restored back end must not act on what people have since said no to. */
export const BACKUP = 'fleetmend backup';
const PAUSE_REASON = 'This data was restored, and knows of no later decision. Repeat those, and then resume';

interface Backup {
  folder: string;
  files: string[];
  records: number;
}

function flush(path: string): void {
  const file = openSync(path, 'r');
  fsyncSync(file);
  closeSync(file);
}

function using<T>(file: string, work: (database: Database.Database) => T): T {
  const database = new Database(file);
  try {
    return work(database);
  } finally {
    database.close();
  }
}

/** Returns how many records the copy has. The database is not migrated, so any release's can be copied. */
function copyDatabase(from: string, to: string): number {
  writeFileSync(to, '', { mode: 0o600 });
  // One read transaction, which holds up no writer.
  using(from, (database) => database.exec(`PRAGMA busy_timeout = 5000; VACUUM INTO '${to.replaceAll("'", "''")}'`));
  return using(to, (copy) => {
    const { quick_check: verdict } = copy.prepare('PRAGMA quick_check').get() as { quick_check: string };
    if (verdict !== 'ok') throw new Error(`the copy is damaged (${verdict})`);
    const pause = { cluster: FLEET, by: BACKUP, at: Date.now(), reason: PAUSE_REASON };
    copy
      .prepare("INSERT OR REPLACE INTO records (collection, id, version, value, due) VALUES (?, ?, ?, ?, '{}')")
      .run(pauses.name, FLEET, randomUUID(), JSON.stringify({ format: 1, record: pause }));
    return (copy.prepare('SELECT count(*) AS count FROM records').get() as { count: number }).count;
  });
}

/** Makes a data folder that holds the store as it was at one moment. It appears whole or not at all. */
export function backUp(dataDir: string, destination: string): Backup {
  const folder = resolve(destination);
  if (!existsSync(join(dataDir, FILES.database)))
    throw new Error(`${dataDir} holds no back end's data. Run this where "fleetmend serve" runs, with its --data-dir.`);
  let draft: string | undefined;
  try {
    if (existsSync(folder) && readdirSync(folder).length > 0) throw new Error('it is not empty. Name a new folder');
    if (existsSync(folder) && statSync(folder).dev !== statSync(dirname(folder)).dev)
      throw new Error('it is a mount point. Name a new folder inside it');
    mkdirSync(dirname(folder), { recursive: true });
    draft = mkdtempSync(`${folder}.partial-`);
    const records = copyDatabase(join(dataDir, FILES.database), join(draft, FILES.database));
    const keys = [FILES.sealingKey, ...(existsSync(join(dataDir, FILES.adminToken)) ? [FILES.adminToken] : [])];
    for (const file of keys) copyFileSync(join(dataDir, file), join(draft, file));
    const files = [FILES.database, ...keys];
    for (const file of [...files, '.']) flush(join(draft, file));
    renameSync(draft, folder);
    flush(dirname(folder));
    return { folder, files, records };
  } catch (error) {
    if (draft) rmSync(draft, { recursive: true, force: true });
    throw new Error(`No backup was made in ${destination}: ${messageOf(error)}.`);
  }
}
