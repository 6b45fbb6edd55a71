import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { FILES, readIfPresent } from '../data-folder';

export interface Lock {
  release(): void;
}

export function privateFile(dataDir: string, name: string): string {
  writeFileSync(join(dataDir, name), '', { flag: 'a', mode: 0o600 });
  return join(dataDir, name);
}

/** Nothing if another process is in the way. It is SQLite's own file lock, which the kernel releases however we end. */
export function tryLock(dataDir: string, name: string, isExclusive: boolean): Lock | undefined {
  const holder = new Database(privateFile(dataDir, name));
  try {
    holder.exec(`PRAGMA journal_mode = OFF; ${isExclusive ? 'BEGIN EXCLUSIVE' : 'BEGIN; SELECT * FROM sqlite_master'}`);
    return { release: () => void holder.close() };
  } catch (error) {
    holder.close();
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}

export function isFolderInUse(dataDir: string): boolean {
  const lock = tryLock(dataDir, FILES.lock, true);
  lock?.release();
  return lock === undefined;
}

/** `isExclusive` keeps every other back end out. Without it, only one that asks for that is kept out. */
export function lockFolder(dataDir: string, isExclusive: boolean): Lock {
  const lock = tryLock(dataDir, FILES.lock, isExclusive);
  if (lock) return lock;
  const url = readIfPresent(dataDir, FILES.url);
  throw new Error(
    `another fleetmend is using it${url ? `, on ${url}` : ''}. Stop that one, or choose another --data-dir`,
  );
}
