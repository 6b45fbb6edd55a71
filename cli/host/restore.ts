import { copyFileSync, existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../shared/util/errors';
import { iso } from '../../shared/util/time';
import { FILES, keyFrom, readIfPresent } from '../data-folder';
import { copyData, flush, pauseRestored } from './backup';
import { checkPages, using } from './database-file';
import { lockFolder } from './locks';

interface Restored {
  records: number;
  /** The folder that keeps the data that was replaced, if there was any. */
  replaced?: string;
}

/** Moves or copies those of the files that exist to a new folder inside the data folder, and returns that. */
function setAside(dataDir: string, moved: string[], copied: string[] = []): string | undefined {
  const present = (files: string[]): string[] => files.filter((file) => existsSync(join(dataDir, file)));
  if (present([...moved, ...copied]).length === 0) return undefined;
  const aside = mkdtempSync(join(dataDir, `replaced-${iso(Date.now()).slice(0, 19).replaceAll(':', '')}-`));
  for (const file of present(copied)) {
    copyFileSync(join(dataDir, file), join(aside, file));
    flush(join(aside, file));
  }
  for (const file of present(moved)) renameSync(join(dataDir, file), join(aside, file));
  for (const folder of [aside, dataDir]) flush(folder);
  return aside;
}

/** Finishes a restore that someone began by copying files. Returns the folder that keeps the old database's log. */
export function finishCopiedRestore(dataDir: string): string | undefined {
  const lock = lockFolder(dataDir, true);
  try {
    const aside = setAside(dataDir, [FILES.logIndex, FILES.log]);
    using(join(dataDir, FILES.database), (database) => {
      checkPages(database);
      // A backup has this pause already, but a plain copy of a stopped back end's folder does not.
      pauseRestored(database);
    });
    return aside;
  } finally {
    lock.release();
  }
}

/** Makes a backup the data of a back end that is stopped. It checks the backup first, and keeps what it replaces. */
export function restore(backup: string, dataDir: string): Restored {
  const cleanUps: (() => void)[] = [];
  try {
    const missing = [FILES.database, FILES.sealingKey].find((file) => !existsSync(join(backup, file)));
    if (missing) throw new Error(`${backup} has no ${missing}, so it is not a whole backup`);
    keyFrom(readIfPresent(backup, FILES.sealingKey) ?? '');
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    if (realpathSync(backup) === realpathSync(dataDir)) throw new Error('that is the same folder');
    cleanUps.push(lockFolder(dataDir, true).release);
    const draft = mkdtempSync(join(dataDir, 'restoring-'));
    cleanUps.push(() => rmSync(draft, { recursive: true, force: true }));
    const { files, records } = copyData(backup, draft);
    // The database leaves first and arrives last. If this is cut off, a back end finds a key alone, and does not start.
    const databaseFiles = [FILES.database, FILES.log, FILES.logIndex, `${FILES.database}-journal`];
    const replaced = setAside(dataDir, databaseFiles, [FILES.sealingKey, FILES.adminToken]);
    for (const file of files.toReversed()) renameSync(join(draft, file), join(dataDir, file));
    flush(dataDir);
    return { records, replaced };
  } catch (error) {
    throw new Error(`Cannot restore ${backup} to ${dataDir}: ${messageOf(error)}.`);
  } finally {
    for (const cleanUp of cleanUps.reverse()) cleanUp();
  }
}
