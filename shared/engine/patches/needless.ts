import { naming, type Words } from '../../util/words';
import { describeRef, isFinal, type KubeReader, pathOf } from '../kube';
import type { ResultOf } from '../protocol/messages';
import { kindOf, lastingStepsOf, refOfStep } from '../steps/plan';
import { isRetiring, type Run, standingsIn, wordsOfError } from '../steps/run';
import { journalOf, type RunContext } from '../steps/run-plan';
import { isGrant } from './coverage';

// The retirement of a patch that is no grant. Each kind of step says whether its work is still needed, and takes that
// back just as it does for an undo.

/** Any other patch ends only when its owner adopts it. */
export const canBeRetired = (run: Run): boolean =>
  isGrant(run) || lastingStepsOf(run.plan).every((step) => kindOf(step).canBeRetired?.(step));

/** Why a run must stay, if it must. Its standings must be fresh. */
export async function whyRunNeeded(run: Run, kube: KubeReader): Promise<Words | undefined> {
  for (const [at, step] of lastingStepsOf(run.plan).entries()) {
    const [ref, standing] = [refOfStep(step), standingsIn(run)[at]];
    if (standing === 'changed' || standing === 'adopted')
      return naming([ref.namespace], `Someone else has changed ${describeRef(ref)}, so it is theirs to delete.`);
    const why = await kindOf(step).whyStillNeeded?.(step, { kube, state: run.stepStates[at] ?? {} });
    if (why) return why;
  }
  return undefined;
}

/** It may be cut off anywhere, and called again. */
export async function retireSteps(run: Run, context: RunContext): Promise<ResultOf<'retire'>> {
  const { save, contextOf } = journalOf(run, context);
  const marking = (retiredFrom: string | undefined): Partial<Run> => ({
    stepStates: run.stepStates.with(0, { ...run.stepStates[0], retiredFrom }),
  });
  const refusal = await whyRunNeeded(run, context.kube);
  if (refusal) {
    if (isRetiring(run)) await save(marking(undefined));
    return { refusal };
  }
  if (!isRetiring(run)) await context.checkConsent(run);
  await save(marking(pathOf(context.target)));
  const steps = lastingStepsOf(run.plan);
  try {
    for (const [at, step] of [...steps.entries()].reverse()) await kindOf(step).revert?.(step, contextOf(at));
  } catch (error) {
    if (!isFinal(error)) throw error;
    await save(marking(undefined));
    return { refusal: wordsOfError(error, run) };
  }
  const undone = steps.map((step) => kindOf(step).describe(step)).join('. ');
  await save({ phase: 'reverted' }, `Retired, because nothing needs it any longer: ${undone}`);
  return {};
}
