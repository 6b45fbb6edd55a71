import { typeOf } from '../shared/engine/clues/secrets';
import { Refusal } from '../shared/engine/errors';
import { API_VERSIONS, describeRef, type KubeReader, type Ref, secretRef } from '../shared/engine/kube';
import type { Outline } from '../shared/engine/protocol/questions';
import { BACKUP_LABEL, backupRefs, readBackup } from '../shared/engine/steps/backup';
import type { RetypeStep, Step } from '../shared/engine/steps/plan';
import { refOfStep } from '../shared/engine/steps/plan';
import type { Run } from '../shared/engine/steps/run';
import { BACKUP_RETENTION } from '../shared/engine/steps/run-plan';
import { isOwn, RUN_ANNOTATION, type StepState } from '../shared/engine/steps/step';
import { kindOf } from '../shared/engine/steps/step-kinds';
import { timeOf } from '../shared/util/time';
import { type Limits, toChange } from './limits';

// A run with no journal here was made directly, before the cluster had an agent. The back end outlines it, and each
// step must show the marks that fleetmend leaves. Such a run can only be taken back, or retired.

/** The repair that can take each kind of step, so that an outline cannot pass for another repair's. */
const STEPS_OF: Partial<Record<string, string[]>> = {
  rbac: ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
  token: ['Secret', 'linkToken'],
  'secret-type': ['retypeSecret'],
  'missing-secret': ['Secret'],
  'service-account': ['ServiceAccount'],
  'image-pull': ['attachPullSecret'],
};

export function runInOutline(id: string, { steps, ...progress }: Outline): Run {
  const whole = steps.map((step): Step => {
    if (step.op !== 'create') return step;
    const { kind, ...metadata } = step.ref;
    return { op: 'create', object: { apiVersion: API_VERSIONS[kind], kind, metadata } };
  });
  return { id, by: 'the back end', startedAt: 0, ...progress, plan: { hash: '', steps: whole, checks: [] } };
}

interface Proof {
  kube: KubeReader;
  limits: Limits;
  run: string;
}

/** What the cluster still shows of a step. */
interface Marks {
  isThere: boolean;
  backupMadeAt?: number;
}

const notOurs = (ref: Ref): Refusal =>
  new Refusal(`${describeRef(ref)} is left as it is: nothing shows that this run made it.`);

function requireTrust({ limits }: Proof, ref: Ref): void {
  if (limits.trustEarlierRuns) return;
  throw new Refusal(
    `${describeRef(ref)} is left as it is: it was repaired before the agent came, and nothing in the cluster shows that. ${toChange('agent.trustEarlierRuns', 'trustEarlierRuns')}`,
  );
}

/** A backup that is not there is struck from the state, so that the journal cannot come to mean another run's. */
async function proveRetype(proof: Proof, { ref, from, to }: RetypeStep, state: StepState): Promise<Marks> {
  const { kube, run } = proof;
  let backupMadeAt = 0;
  for (const key of ['applyBackup', 'undoBackup'] as const) {
    const name = state[key];
    if (name === undefined) continue;
    state[key] = undefined;
    for (const half of backupRefs(ref.namespace, name)) {
      if (!/^fleetmend-backup-[a-z0-9]{1,40}$/.test(name)) throw notOurs(half);
      const { annotations, creationTimestamp } = (await kube.get(half))?.metadata ?? {};
      if (!creationTimestamp) continue;
      if (annotations?.[RUN_ANNOTATION] !== run || annotations[BACKUP_LABEL] !== ref.name) throw notOurs(half);
      [state[key], backupMadeAt] = [name, Math.max(backupMadeAt, timeOf(creationTimestamp))];
    }
  }
  if ([from, to].some((type) => /token$/.test(type))) throw notOurs(ref);
  const original = state.applyBackup ? await readBackup(kube, ref, state.applyBackup) : undefined;
  if (original && typeOf(original) !== from) throw notOurs(ref);
  if (!original && state.applyUid) requireTrust(proof, ref);
  return { isThere: backupMadeAt > 0 || state.applyUid !== undefined, backupMadeAt };
}

async function proveStep(proof: Proof, step: Step, state: StepState): Promise<Marks> {
  const { kube } = proof;
  if (step.op === 'retypeSecret') return proveRetype(proof, step, state);
  if (step.op === 'create') {
    // The undo itself deletes only what names this run or its incident.
    const live = await kube.get(refOfStep(step));
    if (live && !isOwn(live.metadata)) throw notOurs(refOfStep(step));
    step.object.type = live && 'type' in live ? live.type : undefined;
    return { isThere: live !== undefined };
  }
  if (!(await kindOf(step).isInPlace(step, kube))) {
    delete state.linked;
    delete state.attached;
    return { isThere: false };
  }
  const token = step.op === 'linkToken' ? await kube.get(secretRef(step.account.namespace, step.secret)) : undefined;
  // A pull Secret's entry has no mark at all.
  if ((state.linked || state.attached) && !(token && isOwn(token.metadata))) requireTrust(proof, step.account);
  return { isThere: true };
}

/** The run that an outline describes, as far as the cluster bears it out. Otherwise it throws a `Refusal`. */
export async function provenRun(
  proof: Proof,
  repair: string,
  outline: Outline,
): Promise<{ run: Run; isThere: boolean }> {
  // Only the agent's own journal can say that a binding is to be put back.
  const stepStates = outline.steps.map((_, at): StepState => ({ ...outline.stepStates[at], retiredFrom: undefined }));
  const run = { ...runInOutline(proof.run, outline), stepStates };
  const marks: Marks[] = [];
  for (const [at, step] of run.plan.steps.entries()) {
    if (!STEPS_OF[repair]?.includes(step.op === 'create' ? step.object.kind : step.op)) throw notOurs(refOfStep(step));
    marks.push(await proveStep(proof, step, stepStates[at] ?? {}));
  }
  const backupsMadeAt = Math.max(0, ...marks.map(({ backupMadeAt = 0 }) => backupMadeAt));
  const progress: Partial<Run> =
    run.phase === 'applying'
      ? { phase: 'reverting', failure: 'Its run was taken back, because the agent has no journal of how it began.' }
      : { backupsExpireAt: backupsMadeAt > 0 ? backupsMadeAt + BACKUP_RETENTION : undefined };
  return { run: { ...run, ...progress }, isThere: marks.some(({ isThere }) => isThere) };
}
