import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { FILES } from '../data-folder';

// SQLite replays whichever log it finds beside a database, without checking that the two belong together. So after
// someone copies a backup over a data folder, the files must be looked at before SQLite opens them.

/** The parts of a database's header that are used here: https://sqlite.org/fileformat.html#the_database_header */
interface Header {
  /** True from a back end's start until its clean stop. False for a backup. */
  usesLog: boolean;
  /** How long the file should be. */
  bytes: number;
}

export function headerOf(descriptor: number): Header {
  const header = Buffer.alloc(32);
  readSync(descriptor, header, 0, header.length, 0);
  return { usesLog: header[18] === 2, bytes: header.readUInt16BE(16) * header.readUInt32BE(28) };
}

const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

export function using<T>(file: string, work: (database: Database.Database) => T): T {
  const database = new Database(file);
  try {
    database.exec('PRAGMA busy_timeout = 5000');
    return work(database);
  } finally {
    database.close();
  }
}

export function checkPages(database: Database.Database): void {
  const { quick_check: verdict } = database.prepare('PRAGMA quick_check').get() as { quick_check: string };
  if (verdict !== 'ok') throw new Error(`its ${FILES.database} is damaged (${verdict})`);
}

/**
 * How a folder's database stands. It throws if the file was only partly copied.
 * Call it before this process opens the database: closing a file drops the locks that SQLite holds on it.
 */
export function stateOfDatabase(folder: string): 'new' | 'closed' | 'open' | 'copied-over' {
  const file = join(folder, FILES.database);
  // A back end makes these after its database, so looking at them first is safe while one starts.
  const hasLog = sizeOf(join(folder, FILES.log)) > 0;
  const hasKey = existsSync(join(folder, FILES.sealingKey));
  const advice = 'as when a copy is cut short. Restore a whole backup with "fleetmend restore", or use a new folder';
  if (sizeOf(file) === 0) {
    if (hasLog || hasKey) throw new Error(`its ${FILES.database} is missing or empty, ${advice}`);
    return 'new';
  }
  const descriptor = openSync(file, 'r');
  const { usesLog, bytes } = headerOf(descriptor);
  closeSync(descriptor);
  if (usesLog) return 'open';
  if (sizeOf(file) < Math.max(bytes, 512))
    throw new Error(`its ${FILES.database} is incomplete or not a database, ${advice}`);
  return hasLog ? 'copied-over' : 'closed';
}
