import type { KubeReader, Ref } from '../kube';
import { KINDS, kindOf, refOfStep, type Step } from './plan';
import { isActive, type Run } from './run';
import type { Backup } from './step';

/** False for a step that a newer version has planned. */
export const isKnownStep = ({ op }: Step): boolean => Object.hasOwn(KINDS, op);

const backupsOfStep = ({ stepStates, withdrawn = false }: Run, step: Step, at: number): Backup[] =>
  (kindOf(step).backups?.(step, stepStates[at] ?? {}) ?? []).map((backup) => ({
    ...backup,
    isSpent: backup.isSpent || withdrawn,
  }));

export const backupsOf = (run: Run): Backup[] => run.plan.steps.flatMap((step, at) => backupsOfStep(run, step, at));

/** The step that has backed a Secret up in order to delete it, and has not yet recreated it. */
const deletingStepOf = (run: Run): Step | undefined =>
  run.plan.steps.find(
    (step, at) => isActive(run) && kindOf(step).deletes && backupsOfStep(run, step, at).some(({ isSpent }) => !isSpent),
  );

/** Whether the journal leaves open that a Secret is deleted at this moment. */
export const mayHaveDeleted = (run: Run): boolean => deletingStepOf(run) !== undefined;

/** The Secret that a run has left deleted or marked for deletion, if there is one. */
export async function deletedBy(run: Run, kube: KubeReader): Promise<Ref | undefined> {
  const step = deletingStepOf(run);
  if (!step) return undefined;
  const ref = refOfStep(step);
  const live = await kube.get(ref);
  return !live || live.metadata.deletionTimestamp ? ref : undefined;
}

/** A run that was stopped before it wrote. Any backup that it made is due to go. */
export const withdrawn = (run: Run, now: number): Run => ({
  ...run,
  phase: 'reverted',
  withdrawn: true,
  backupsExpireAt: backupsOf(run).length > 0 ? now : undefined,
});
