import { type JsonPatch, type Live, patchUnchanged, type Ref, type Right, retryIfChanged, secretRef } from '../kube';
import { backupNameFor, discardBackup, readBackup, saveBackup } from './backup';
import type { Backup, StepContext } from './step';

// For the steps that write over a value in a Secret of someone else's.

/** `backup` is named before it is made. `written` is set once the Secret is known to have been changed. */
export type OverwriteState = { backup?: string; written?: string };
export type OverwriteContext = StepContext<OverwriteState>;

/** Backs the Secret up, and then changes it in one write, unless someone else has changed it since it was read. */
export async function overwrite(context: OverwriteContext, live: Live<'Secret'>, patch: JsonPatch): Promise<void> {
  const { kube, run, state } = context;
  const ref = secretRef(live.metadata.namespace, live.metadata.name);
  const backup = backupNameFor(run, live);
  // An earlier attempt backed up a version that has been written over since, and not by this step.
  if (state.backup && state.backup !== backup) await discardBackup(context, ref.namespace, state.backup);
  await context.saveState({ backup });
  await saveBackup(context, backup, live);
  await context.checkConsent();
  await patchUnchanged(kube, ref, live.metadata, ...patch).catch(retryIfChanged(ref, 'while it was being mended'));
}

/** The Secret as the step found it. Nothing if no backup was finished, and so nothing was written. */
export const originalOf = async (
  ref: Ref<'Secret'>,
  { kube, state }: OverwriteContext,
): Promise<Live<'Secret'> | undefined> => (state.backup ? readBackup(kube, ref, state.backup) : undefined);

export const backupsOfOverwrite = ({ ref: { namespace } }: { ref: Ref }, { backup }: OverwriteState): Backup[] =>
  backup ? [{ namespace, name: backup, isSpent: true }] : [];

export const rightsToOverwrite = ({ ref: { namespace } }: { ref: Ref }): Right[] =>
  ['create', 'delete', 'patch'].map((verb) => ({ verb, resource: 'secrets', namespace }));
