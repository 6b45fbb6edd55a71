import { LeaseLost } from '../shared/engine/errors';
import { describeRef } from '../shared/engine/kube';
import { standingsOf } from '../shared/engine/patches/standing';
import { isStillThere, isUnfinished } from '../shared/engine/steps/run';
import { restoreDeletedSecret } from '../shared/engine/steps/run-plan';
import { backupsOf, deletedBy } from '../shared/engine/steps/step-kinds';
import { allEnded } from '../shared/util/promises';
import { DAY } from '../shared/util/time';
import type { Journal, Stored } from './journals';
import { contextOf, type Site } from './runs';

const KEPT_AT_LEAST = 30 * DAY;

/** Puts back each Secret that a run left deleted. It needs no back end, and no limit holds it back. */
export async function restoreDeletedSecrets(
  { kube, journals, now }: Site,
  log: (message: string) => void,
): Promise<void> {
  async function restore(stored: Stored): Promise<void> {
    const { run } = stored.journal;
    const ref = await deletedBy(run, kube);
    if (!ref) return;
    try {
      await journals.hold(stored, (hold) => restoreDeletedSecret(run, contextOf(hold, now)));
      if (await kube.get(ref)) log(`Put back ${describeRef(ref)}, which the run ${run.id} had left deleted.`);
    } catch (error) {
      if (!(error instanceof LeaseLost)) throw error;
    }
  }
  await allEnded((await journals.list('open')).map(restore));
}

async function isNeeded({ kube, now }: Site, { run }: Journal): Promise<boolean> {
  if (run.startedAt > now() - KEPT_AT_LEAST || run.backupsExpireAt) return true;
  if (isUnfinished(run) && backupsOf(run).length > 0) return true;
  return run.phase !== 'reverted' && (await standingsOf(run, kube)).some(isStillThere);
}

/** Deletes old journals of which nothing is left to take back. */
export async function pruneJournals(site: Site): Promise<void> {
  for (const state of ['ended', 'open'] as const) {
    for (const stored of await site.journals.list(state))
      if (!(await isNeeded(site, stored.journal))) await site.journals.delete(stored);
  }
}
