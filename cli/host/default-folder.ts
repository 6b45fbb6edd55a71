import { chosenUrl, isOwnUrl } from '../client';
import { warn } from '../output';
import { isFolderInUse } from './locks';

// The default data folder may be left from a trial, while the back end that the user means is somewhere else.

/** Call it when the user has named no folder. It throws or warns if the default one may be the wrong one to back up. */
export function checkDefaultForBackup(dataDir: string): void {
  if (isFolderInUse(dataDir)) {
    // The other address may be this back end's public one, so this is no reason to refuse.
    warnIfCommandsGoElsewhere(dataDir);
    return;
  }
  const unused = `${dataDir} does not seem to be in use`;
  // Even the folder's own address proves nothing, because a port-forward may have taken the same port.
  if (chosenUrl(dataDir))
    throw new Error(
      `No backup was made. FLEETMEND_URL or your sign-in names a back end, but this command copies only a folder on this machine, and ${unused}. Take the backup where that back end runs. If this is the right folder, name it with --data-dir.`,
    );
  warn(`${unused}. If your back end has another folder, name that one with --data-dir.`);
}

export function warnIfCommandsGoElsewhere(dataDir: string): void {
  const url = chosenUrl(dataDir);
  if (url && !isOwnUrl(dataDir, url))
    warn(
      `This command works only on the folder ${dataDir}. FLEETMEND_URL or your sign-in names another address. If that is a different back end, run this command where that one runs.`,
    );
}
