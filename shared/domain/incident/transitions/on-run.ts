import { isGrant } from '../../../engine/patches/coverage';
import type { JournalEntry } from '../../../engine/protocol/messages';
import { isActive, notesOf, type Run } from '../../../engine/steps/run';
import { withdrawn } from '../../../engine/steps/step-kinds';
import { some } from '../../../util/text';
import { SECOND } from '../../../util/time';
import { move } from '../../timeline/timeline';
import type { Incident } from '../incident';
import { liftedBy } from '../rejections';
import { nextRecheck } from '../schedule';

/** What only matters while a run is under way. */
const NO_RUN = {
  runApproval: undefined,
  undoBy: undefined,
  cancelBy: undefined,
  alarmed: undefined,
  recheckAt: undefined,
};

const withRun = (incident: Incident, id: string, change: (run: Run) => Run): Incident => ({
  ...incident,
  runs: incident.runs.map((run) => (run.id === id ? change(run) : run)),
});

/** Only the changes are stored, because a person's undo may have changed the run since its worker read it. */
export function journalled(
  incident: Incident,
  id: string,
  changes: Partial<Run>,
  wrote: string | undefined,
  now: number,
): Incident {
  const next = withRun(incident, id, (run) => ({ ...run, ...changes }));
  const run = next.runs.find((each) => each.id === id);
  if (!wrote || !run) return next;
  const retiredBy = incident.state !== 'repairing' && isGrant(run) ? (incident.patch?.retireBy ?? 'policy') : undefined;
  const by = retiredBy ?? incident.undoBy ?? (run.phase === 'reverting' ? incident.cancelBy : undefined) ?? run.by;
  return move(next, next.state, wrote, now, { action: 'write', by, planHash: run.plan.hash, notifyLevel: 'silent' });
}

/** Takes in the entries of an agent's journal, each once. */
export function mirrored(incident: Incident, id: string, entries: JournalEntry[], now: number): Incident {
  return entries.reduce((current, { serial, changes, wrote }) => {
    const run = current.runs.find((each) => each.id === id);
    if (!run || serial <= (run.mirrored ?? 0)) return current;
    const taken = Object.fromEntries(Object.entries(changes).map(([field, value]) => [field, value ?? undefined]));
    return journalled(current, id, { ...taken, mirrored: serial }, wrote, now);
  }, incident);
}

/** Ends a run that has not written. Unless it was cancelled, the incident is as it was before the run started. */
export function runWithdrawn(incident: Incident, id: string, now: number): Incident {
  const { cancelBy, runApproval, plan } = incident;
  const stopped = withRun(incident, id, (run) => withdrawn(run, now));
  const runs = stopped.runs.filter((run) => run.id !== id || run.backupsExpireAt);
  const next = { ...stopped, ...NO_RUN, runs, inspectedAt: now };
  const detail = { action: 'finish', by: cancelBy ?? 'fleetmend', planHash: plan?.hash } as const;
  if (cancelBy)
    return move(
      { ...next, heldPlan: plan?.hash },
      'rejected',
      `Cancelled by ${cancelBy}, before anything was written.`,
      now,
      detail,
    );
  const reason =
    'Its run was stopped before it wrote, because the policy, the mode, a pause or its approval has changed.';
  return move({ ...next, approval: runApproval, recheckAt: now }, 'open', reason, now, detail);
}

function takenBack(incident: Incident, run: Run, by: string, now: number): Incident {
  const { undoBy, runs } = incident;
  const elsewhere = runs.filter(({ stranded, phase }) => stranded && phase !== 'reverted');
  const leftovers = [
    ...(undoBy ? runs : [run]).flatMap((each) => each.leftovers ?? []),
    ...(undoBy && elsewhere.length > 0
      ? ['Its repairs in the cluster that had this name before are left in place.']
      : []),
  ];
  // The next inspection finds the plan that would redo the repair, and holds it.
  const held = { ...incident, ...NO_RUN, heldPlan: undefined, evidenceFrom: 0, recheckAt: now + SECOND };
  const detail = { action: 'finish', by, planHash: run.plan.hash } as const;
  if (leftovers.length > 0) {
    const reason = `The ${undoBy ? 'undo' : 'cancel'} is not complete. ${some(leftovers, 10).replaceAll('., ', '. ')}`;
    return move(held, 'failed', reason, now, { ...detail, notifyLevel: 'alarm' });
  }
  const reason = undoBy ? `Undone for ${by}.` : `Cancelled by ${by}. What it had written was taken back.`;
  return move(held, 'undone', reason, now, detail);
}

export function finished(incident: Incident, now: number): Incident {
  const { state, runs, undoBy, cancelBy } = incident;
  const run = runs.at(-1);
  if (state !== 'repairing' || !run || runs.some(isActive)) return incident;
  // The cancel came after the run's last write.
  if (cancelBy && run.phase === 'applied' && !run.leftovers)
    return { ...withRun(incident, run.id, () => ({ ...run, phase: 'reverting' })), recheckAt: now };
  const takenBackBy = undoBy ?? cancelBy;
  if (takenBackBy) return takenBack(incident, run, takenBackBy, now);

  const done = { ...incident, ...NO_RUN, chargedAt: undefined };
  const detail = { action: 'finish', by: run.by, planHash: run.plan.hash } as const;
  if (run.failure) {
    const kept = run.stepStates.flatMap((state) => (state.applyLost || state.undoLost ? [state.note] : []));
    const reason = [...new Set([run.failure, ...kept, ...(run.leftovers ?? [])])].join(' ');
    const held = { ...done, heldPlan: run.plan.hash, recheckAt: nextRecheck(incident, now) };
    return move(held, 'failed', reason, now, { ...detail, notifyLevel: 'alarm' });
  }
  const lifted = incident.runApproval && { overruled: false, rejections: liftedBy(incident, run.plan) };
  const repaired = { ...done, ...lifted, latched: false, evidenceFrom: incident.inspectedAt };
  return move(repaired, 'repaired', ['Repaired and checked.', ...notesOf(run)].join(' '), now, detail);
}
