import { linkSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';
import { cannotRead, decodeText, readBytes } from '../shared/adapters/files/text-file';
import { newSecret } from '../shared/util/tokens';

const KEY_BYTES = 32;

export const FILES = {
  database: 'fleetmend.db',
  /** SQLite's write-ahead log, which holds the latest changes, and its index. */
  log: 'fleetmend.db-wal',
  logIndex: 'fleetmend.db-shm',
  sealingKey: 'sealing-key',
  adminToken: 'admin-token',
  url: 'url',
  lock: 'lock',
  urlLock: 'url-lock',
  logins: 'logins.json',
};

export const dataDirOption = (): Option =>
  new Option('--data-dir <folder>', "the embedded back end's folder")
    .env('FLEETMEND_DATA_DIR')
    .default(
      join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'fleetmend'),
      '~/.local/state/fleetmend',
    );

export function readIfPresent(folder: string, file: string): string | undefined {
  try {
    return decodeText(readBytes(join(folder, file))).trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw cannotRead(error, join(folder, file));
  }
}

/** A random 256-bit secret, made on first use. It appears whole or not at all, and is never replaced. */
export function keptSecret(folder: string, file: string): string {
  const kept = readIfPresent(folder, file);
  if (kept) return kept;
  const secret = newSecret();
  const draft = join(folder, `${file}.${process.pid}`);
  writeFileSync(draft, `${secret}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, join(folder, file));
  } finally {
    rmSync(draft);
  }
  return secret;
}

export function keyFrom(text: string): Buffer {
  const key = Buffer.from(text, 'base64url');
  if (key.length === KEY_BYTES) return key;
  throw new Error(
    `its ${FILES.sealingKey} is damaged. Restore that from a backup, or delete it and register each cluster again`,
  );
}
