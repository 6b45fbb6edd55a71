import { statfsSync } from 'node:fs';
import { Problem } from '../../shared/domain/errors';
import type { Store } from '../../shared/domain/ports';
import { messageOf } from '../../shared/util/errors';
import { MINUTE } from '../../shared/util/time';

/** About what one repair's journal takes before SQLite reuses the space. */
const LEAST_FREE_BYTES = 1024 * 1024;
const TRIAL = { collection: 'disk-trials', id: 'latest' };

interface WatchedStore {
  store: Store;
  /** Why nothing can be stored, if that is so. */
  problem(): Promise<string | undefined>;
}

/** A store whose failed writes say what is wrong with the disk, to their caller and to the readiness probe. */
export function watchedStore(store: Store, dataDir: string): WatchedStore {
  const describe = (cause: string): string =>
    `The data folder ${dataDir} cannot be written to (${cause}), so nothing is recorded or repaired. Check that its disk has room.`;
  let hasFailed = false;
  const put: Store['put'] = (...write) =>
    store.put(...write).catch((error) => {
      hasFailed = true;
      throw new Problem(503, describe(messageOf(error)));
    });

  async function problem(): Promise<string | undefined> {
    const { bavail, bsize } = statfsSync(dataDir);
    if (bavail * bsize < LEAST_FREE_BYTES) return describe('its disk is full');
    if (!hasFailed) return undefined;
    try {
      // A small write may fit where a record does not.
      const value = { format: 1, record: { filler: String(Math.random()).repeat(8192) } };
      await put({ ...TRIAL, value, expiresAt: Date.now() + MINUTE }, (await store.get(TRIAL))?.version);
      hasFailed = false;
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }
  return { store: { ...store, put }, problem };
}
