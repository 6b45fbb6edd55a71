import { Refusal } from '../shared/engine/errors';
import { describeRef, type KubeReader, type Ref } from '../shared/engine/kube';
import type { Outline } from '../shared/engine/protocol/questions';
import { kindOf, type Step } from '../shared/engine/steps/plan';
import type { Run } from '../shared/engine/steps/run';
import { BACKUP_RETENTION } from '../shared/engine/steps/run-plan';
import { type Marks, notOurs, type StepState } from '../shared/engine/steps/step';
import { type Limits, toChange } from './limits';

// A run with no journal here was made directly, before the cluster had an agent. The back end outlines it, and each
// step must show the marks that fleetmend leaves. Such a run can only be taken back, or retired.

export function runInOutline(id: string, { steps, ...progress }: Outline): Run {
  // A kind with no outline of its own sends its steps whole.
  const whole = (steps as Step[]).map((step) => kindOf(step).outline?.toStep(step) ?? step);
  return { id, by: 'the back end', startedAt: 0, ...progress, plan: { hash: '', steps: whole, checks: [] } };
}

/** The run that an outline describes, as far as the cluster bears it out. Otherwise it throws a `Refusal`. */
export async function provenRun(
  { kube, limits, run: id }: { kube: KubeReader; limits: Limits; run: string },
  repair: string,
  outline: Outline,
): Promise<{ run: Run; isThere: boolean }> {
  function requireTrust(ref: Ref): void {
    if (limits.trustEarlierRuns) return;
    throw new Refusal(
      `${describeRef(ref)} is left as it is: it was repaired before the agent came, and nothing in the cluster shows that. ${toChange('agent.trustEarlierRuns', 'trustEarlierRuns')}`,
    );
  }
  // Only the agent's own journal can say that a binding is to be put back.
  const stepStates = outline.steps.map((_, at): StepState => ({ ...outline.stepStates[at], retiredFrom: undefined }));
  const run = { ...runInOutline(id, outline), stepStates };
  const marks: Marks[] = [];
  for (const [at, step] of run.plan.steps.entries()) {
    const kind = kindOf(step);
    if (!kind.prove) throw notOurs(kind.ref(step));
    marks.push(await kind.prove(step, stepStates[at] ?? {}, { kube, run: id, repair, requireTrust }));
  }
  const backupsMadeAt = Math.max(0, ...marks.map(({ backupMadeAt = 0 }) => backupMadeAt));
  const progress: Partial<Run> =
    run.phase === 'applying'
      ? { phase: 'reverting', failure: 'Its run was taken back, because the agent has no journal of how it began.' }
      : { backupsExpireAt: backupsMadeAt > 0 ? backupsMadeAt + BACKUP_RETENTION : undefined };
  return { run: { ...run, ...progress }, isThere: marks.some(({ isThere }) => isThere) };
}
