import { messageOf } from '../../util/errors';
import { DAY } from '../../util/time';
import { Interrupted, LeaseLost, Refusal } from '../errors';
import { apiVersionOf, describeRef, isFinal, type Kube, KubeError, type Ref } from '../kube';
import type { Target } from '../repairs/repair';
import { Adopted } from './adopted';
import { backupRefs } from './backup';
import { runChecks } from './checks';
import { ownEvent } from './own-event';
import { describeStep, isRestartOnly, kindOf, lastingStepsOf, refOfStep, restartOf, restartsOf } from './plan';
import type { Run } from './run';
import type { StepContext, StepState } from './step';
import { backupsOf } from './step-kinds';

export const BACKUP_RETENTION = 7 * DAY;

export interface RunContext {
  kube: Kube;
  incident: string;
  target: Target;
  /** False only for a run that this worker has just confirmed and started. */
  resumed: boolean;
  /** Set while a person's undo takes back all of the incident's repairs. */
  isUndo: boolean;
  /** Why no more pods may be replaced, if that is so. */
  stopBecause?: string;
  now(): number;
  /** Throws `Interrupted` if the run may not make its next write. */
  checkConsent(run: Run): Promise<void>;
  /** Stores changes to a run. `wrote` says what changed in the cluster, for the audit trail. */
  journal(run: string, changes: Partial<Run>, wrote?: string): Promise<void>;
}

export interface Journal {
  run: Run;
  save(changes: Partial<Run>, wrote?: string): Promise<void>;
  contextOf(step: number): StepContext;
}

const spentBackupsOf = (run: Run): Ref[] =>
  backupsOf(run).flatMap(({ namespace, name, isSpent }) => (isSpent ? backupRefs(namespace, name) : []));

/** A run as it is being written, with the context that each of its steps works in. */
export function journalOf(stored: Run, context: RunContext): Journal {
  const journal: Journal = {
    run: stored,
    async save(changes, wrote) {
      await context.journal(stored.id, changes, wrote);
      journal.run = { ...journal.run, ...changes };
    },
    contextOf: (at) => ({
      kube: context.kube,
      incident: context.incident,
      run: stored.id,
      resumed: context.resumed || journal.run.phase === 'reverting',
      isUndo: context.isUndo,
      hasRestarts: restartsOf(stored.plan).length > 0,
      stopBecause: context.stopBecause,
      now: context.now,
      checkConsent: async () => (journal.run.phase === 'applying' ? context.checkConsent(journal.run) : undefined),
      get state() {
        return journal.run.stepStates[at] ?? {};
      },
      saveState: (entries, wrote) =>
        journal.save(
          { stepStates: journal.run.stepStates.with(at, { ...journal.run.stepStates[at], ...entries }) },
          wrote,
        ),
    }),
  };
  return journal;
}

/** Tells whoever runs `kubectl describe`. The repair stands without it. */
async function leaveEvent(run: Run, { kube, target, incident, now }: RunContext): Promise<void> {
  const { clusterScoped, ...ref } = target;
  const reason = run.phase === 'applied' ? 'Repaired' : 'RepairUndone';
  const wasStopped = (at: number): boolean => run.stepStates[at]?.hasStopped !== undefined;
  const steps = run.phase === 'applied' ? run.plan.steps.filter((_, at) => !wasStopped(at)) : lastingStepsOf(run.plan);
  // A webhook is no object, so it can have no Event.
  if (steps.length === 0 || !apiVersionOf(ref)) return;
  const changes = steps.map(describeStep).join('. ');
  try {
    const uid = (await kube.get(ref))?.metadata.uid;
    const about = { apiVersion: apiVersionOf(ref), ...ref, uid };
    const message = `Incident ${incident}${run.phase === 'applied' ? '' : ', undone'}: ${changes}`;
    await kube.create(ownEvent({ key: `${run.id}.${reason.toLowerCase()}`, about, reason, message, at: now() }));
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
  }
}

/** Whether an error ends a step. After any other, the run is taken up again where it stands. */
const endsStep = (error: unknown, giveUp: boolean): boolean =>
  !(error instanceof LeaseLost || error instanceof Interrupted) && (giveUp || isFinal(error));

/**
 * Why the run counts as failed, though nothing is taken back. A repair that only left stuck pods stuck has not failed:
 * their program may have got as far as its next fault, which then gets a plan of its own.
 */
function failureOfRestarts({ plan, stepStates }: Run): string | undefined {
  const notes = plan.steps.flatMap((step, at) => {
    const { hasStopped, note = '' } = stepStates[at] ?? {};
    return hasStopped && (restartOf(step)?.evenIfServing || isRestartOnly(plan)) ? note : [];
  });
  return notes.join(' ') || undefined;
}

/** A plan's last part. One that stops leaves a note, and never takes back the repair before it. */
async function runRestarts(journal: Journal, giveUp: boolean): Promise<void> {
  for (const [at, step] of [...journal.run.plan.steps.entries()].slice(journal.run.done)) {
    const context = journal.contextOf(at);
    // Whatever broke the new pods of one workload may break those of the next.
    if (restartOf(step)?.evenIfServing && failureOfRestarts(journal.run))
      context.stopBecause ??= 'An earlier restart has failed.';
    let outcome: StepState = {};
    try {
      await kindOf(step).apply(step, context);
    } catch (error) {
      if (!endsStep(error, giveUp)) throw error;
      const note = error instanceof Refusal ? error.message : `A restart stopped. ${messageOf(error)}`;
      outcome = { hasStopped: 'true', note };
    }
    await journal.save({ done: at + 1, stepStates: journal.run.stepStates.with(at, { ...context.state, ...outcome }) });
  }
}

/**
 * Carries a run on from wherever its journal stands, to `applied` or `reverted`. It throws when the cluster or the
 * store is away, and is then called again. With `giveUp`, such an error makes it turn back instead.
 */
export async function runPlan(stored: Run, context: RunContext, giveUp: boolean): Promise<void> {
  const journal = journalOf(stored, context);
  const { save, contextOf } = journal;
  const steps = lastingStepsOf(stored.plan);
  const end = (changes: Partial<Run>): Promise<void> =>
    save({
      ...changes,
      backupsExpireAt: spentBackupsOf(journal.run).length > 0 ? context.now() + BACKUP_RETENTION : undefined,
    });

  if (stored.phase === 'applying') {
    try {
      for (const [at, step] of [...steps.entries()].slice(stored.done)) {
        await kindOf(step).apply(step, contextOf(at));
        await save({ done: at + 1 }, describeStep(step));
      }
      // Once a restart has begun, the checks have passed.
      const isChecked = stored.done > steps.length || Object.keys(stored.stepStates[steps.length] ?? {}).length > 0;
      if (!isChecked) await runChecks(stored.plan.checks, context.kube);
    } catch (error) {
      if (!endsStep(error, giveUp)) throw error;
      const gaveUp = isFinal(error) ? '' : 'It was given up and taken back, because this kept happening: ';
      await save({ phase: 'reverting', failure: gaveUp + messageOf(error) });
    }
  }
  if (journal.run.phase === 'applying') {
    await runRestarts(journal, giveUp);
    await leaveEvent({ ...journal.run, phase: 'applied' }, context);
    const failure = failureOfRestarts(journal.run);
    return end({ phase: 'applied', ...(failure && { failure }) });
  }

  const { done, failure } = journal.run;
  const leftovers: string[] = [];
  let adoptedAt: number | undefined;
  for (const [at, step] of [...steps.entries()].slice(0, done + 1).reverse()) {
    try {
      // A binding's role, and a token's anchor, are the step before it.
      if (adoptedAt === at + 1 && !refOfStep(step).kind.endsWith('Binding'))
        throw new Refusal(`${describeRef(refOfStep(step))} is left in place: what was taken over needs it.`);
      const kind = kindOf(step);
      await kind.revert?.(step, contextOf(at));
      if (kind.revert && at < done) await save({}, `Took back: ${describeStep(step)}`);
    } catch (error) {
      if (!isFinal(error)) throw error;
      if (error instanceof Adopted) adoptedAt = at;
      leftovers.push(messageOf(error));
    }
  }
  if (!failure && leftovers.length === 0) await leaveEvent(journal.run, context);
  // A run that could not be taken back whole still counts as applied, so that its undo can be tried again.
  await end({ phase: leftovers.length > 0 ? 'applied' : 'reverted', leftovers });
}

/** Whether a run that was cut off has changed anything. An error does not prove that its write did not land. */
export async function hasWritten(run: Run, context: RunContext): Promise<boolean> {
  const [first] = run.plan.steps;
  if (run.phase !== 'applying' || run.done > 0 || !first) return true;
  return kindOf(first).hasWritten(first, journalOf(run, context).contextOf(0));
}

/** Puts back a Secret that a run left deleted, and takes the run no further. */
export async function restoreDeletedSecret(run: Run, context: RunContext): Promise<void> {
  const { contextOf } = journalOf(run, context);
  for (const [at, step] of run.plan.steps.entries()) await kindOf(step).restoreDeletedSecret?.(step, contextOf(at));
}

export async function expireBackups(run: Run, { kube, journal }: RunContext): Promise<void> {
  const backups = spentBackupsOf(run);
  for (const ref of backups) await kube.delete(ref);
  await journal(
    run.id,
    { backupsExpireAt: undefined },
    `Deleted the expired backups ${backups.map(({ name }) => name).join(', ')}`,
  );
}
