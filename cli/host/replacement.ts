import { fstatSync, openSync, statSync, writeSync } from 'node:fs';
import type { SqliteStore } from '../../shared/adapters/embedded/sqlite';
import { printable } from '../../shared/util/printable';
import { headerOf } from './database-file';

/**
 * A store that ends the process if its file is replaced while it is open, as when someone copies a backup over it.
 * One more write could mix pages of the old database into the new one.
 */
export function stoppingIfReplaced(store: SqliteStore, file: string): SqliteStore {
  // This is never closed, because that would drop the locks that SQLite holds on the file.
  const descriptor = openSync(file, 'r');
  const { ino } = fstatSync(descriptor);

  function stopIfReplaced(): void {
    if (statSync(file, { throwIfNoEntry: false })?.ino === ino && headerOf(descriptor).usesLog) return;
    const why = `fleetmend: ${file} was replaced or removed while this back end was using it, so it stops now. If that was a restore, start it again once the copy is complete.`;
    try {
      writeSync(process.stderr.fd, `${printable(why)}\n`);
    } finally {
      // An ordinary exit closes the database, and SQLite would then write the old log into the new file.
      process.kill(process.pid, 'SIGKILL');
    }
  }

  const guarded =
    <A extends unknown[], R>(method: (...args: A) => R) =>
    (...args: A): R => {
      stopIfReplaced();
      return method(...args);
    };
  return {
    ...store,
    put: guarded(store.put),
    remove: guarded(store.remove),
    // The sweep calls this twice a second, so an idle back end notices too.
    due: guarded(store.due),
    scrub: store.scrub && guarded(store.scrub),
    purge: guarded(store.purge),
    close: guarded(store.close),
  };
}
