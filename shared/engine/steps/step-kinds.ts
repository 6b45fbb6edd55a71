import type { KubeReader, Ref } from '../kube';
import { attachPullSecret } from './attach-pull-secret';
import { createObject } from './create-object';
import { linkToken } from './link-token';
import type { Step } from './plan';
import { retypeSecret } from './retype-secret';
import type { Run } from './run';
import { isActive } from './run';
import type { Backup, StepKind } from './step';

const KINDS = { create: createObject, retypeSecret, linkToken, attachPullSecret };
export const kindOf = (step: Step): StepKind<Step> => KINDS[step.op];

/** False for a step that a newer version has planned. */
export const isKnownStep = ({ op }: Step): boolean => op in KINDS;

export const backupsOf = ({ plan, stepStates, withdrawn = false }: Run): Backup[] =>
  plan.steps
    .flatMap((step, at) => (isKnownStep(step) ? kindOf(step) : undefined)?.backups?.(step, stepStates[at] ?? {}) ?? [])
    .map((backup) => ({ ...backup, isSpent: backup.isSpent || withdrawn }));

/** Whether the journal leaves open that a Secret is deleted at this moment. */
export const mayHaveDeleted = (run: Run): boolean => isActive(run) && backupsOf(run).some(({ isSpent }) => !isSpent);

/** The Secret that a run has left deleted or marked for deletion, if there is one. */
export async function deletedBy(run: Run, kube: KubeReader): Promise<Ref | undefined> {
  const ref = run.plan.steps.find((step) => step.op === 'retypeSecret')?.ref;
  if (!ref || !mayHaveDeleted(run)) return undefined;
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
