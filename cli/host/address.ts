import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILES } from '../data-folder';
import { type Lock, tryLock } from './locks';

interface Address {
  /** Writes the address, unless a back end that still runs has written its own. Call it again to take over from that one. */
  publish(): void;
  withdraw(): void;
}

/** Commands find a back end through a file in its data folder. Of several back ends, the one with the lock writes it. */
export function addressIn(dataDir: string, url: string): Address {
  let lock: Lock | undefined;
  let isWritten = false;
  return {
    publish() {
      lock ??= tryLock(dataDir, FILES.urlLock, true);
      if (!lock || isWritten) return;
      const file = join(dataDir, FILES.url);
      writeFileSync(`${file}.new`, `${url}\n`);
      renameSync(`${file}.new`, file);
      isWritten = true;
    },
    withdraw: () => lock?.release(),
  };
}
