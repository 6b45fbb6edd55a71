import { isGrant } from '../../../engine/patches/coverage';
import type { JournalEntry } from '../../../engine/protocol/messages';
import { namespacesOfPlan, restartsOf } from '../../../engine/steps/plan';
import { isActive, lostRacesOf, notesOf, type Run } from '../../../engine/steps/run';
import { withdrawn } from '../../../engine/steps/step-kinds';
import { distinct, some } from '../../../util/text';
import { SECOND } from '../../../util/time';
import { naming, type Words } from '../../../util/words';
import { type Reason, said } from '../../timeline/reasons';
import { move } from '../../timeline/timeline';
import type { Incident } from '../incident';
import { consentOfRun, NO_RUN, takerOf } from '../parts/active-run';
import { NO_CONSENT } from '../parts/consent';
import { afterRepair } from '../parts/hold';
import { awaited } from '../parts/recovery';
import { nextRecheck, scheduled } from '../parts/schedule';

type Journalled = { run: string; changes: Partial<Run>; wrote?: string };

export type RunEvent =
  | ({ type: 'journalled' } & Journalled)
  | { type: 'mirrored'; run: string; entries: JournalEntry[] }
  | { type: 'runWithdrawn'; run: string }
  | { type: 'finished' };

const withRun = (incident: Incident, id: string, change: (run: Run) => Run): Incident => ({
  ...incident,
  runs: incident.runs.map((run) => (run.id === id ? change(run) : run)),
});

/** What the engine says of a run can name any namespace that the run touches, such as that of a copy's original. */
const about = (runs: Run[], text: string): Words =>
  text &&
  naming(
    runs.flatMap(({ plan }) => namespacesOfPlan(plan)),
    text,
  );

/** Only the changes are stored, because a person's undo may have changed the run since its worker read it. */
export function journalled(incident: Incident, { run: id, changes, wrote }: Journalled, now: number): Incident {
  const next = withRun(incident, id, (run) => ({ ...run, ...changes }));
  const run = next.runs.find((each) => each.id === id);
  if (!wrote || !run) return next;
  const isRetired = isGrant(run) || run.stepStates.some(({ retiredFrom }) => retiredFrom);
  const retiredBy = incident.state !== 'repairing' && isRetired ? (incident.patch?.retireBy ?? 'policy') : undefined;
  const isTakingBack = incident.activeRun.is === 'undo' || run.phase === 'reverting';
  const by = retiredBy ?? (isTakingBack ? takerOf(incident) : undefined) ?? run.by;
  const detail = { action: 'write', by, planHash: run.plan.hash, notifyLevel: 'silent' } as const;
  return move(next, next.state, said(about([run], wrote)), now, detail);
}

/** Takes in the entries of an agent's journal, each once. */
export function mirrored(incident: Incident, id: string, entries: JournalEntry[], now: number): Incident {
  return entries.reduce((current, { serial, changes, wrote }) => {
    const run = current.runs.find((each) => each.id === id);
    if (!run || serial <= (run.mirrored ?? 0)) return current;
    const taken = Object.fromEntries(Object.entries(changes).map(([field, value]) => [field, value ?? undefined]));
    return journalled(current, { run: id, changes: { ...taken, mirrored: serial }, wrote }, now);
  }, incident);
}

/** With no run under way, and this plan held until a person decides. */
const holding = (incident: Incident, planHash: string | undefined, recheckAt: number): Incident =>
  scheduled({ ...incident, activeRun: NO_RUN, hold: { ...incident.hold, planHash } }, { recheckAt });

/** Ends a run that has not written. Unless it was cancelled, the incident is as it was before the run started. */
export function runWithdrawn(incident: Incident, id: string, now: number): Incident {
  const { activeRun, plan } = incident;
  const ended = withRun(incident, id, (run) => withdrawn(run, now));
  const runs = ended.runs.filter((run) => run.id !== id || run.backupsExpireAt);
  const next = scheduled({ ...incident, runs }, { inspectedAt: now, recheckAt: now });
  const by = takerOf(incident);
  const detail = { action: 'finish', by: by ?? 'fleetmend', planHash: plan?.hash } as const;
  if (by) {
    const held = holding(next, plan?.hash, nextRecheck({ ...next, state: 'rejected' }, now));
    return move(held, 'rejected', { code: 'cancelled-in-time', by }, now, detail);
  }
  const waiting: Incident = {
    ...next,
    consent: consentOfRun(incident) ?? NO_CONSENT,
    activeRun: { is: 'none', chargedAt: activeRun.chargedAt },
  };
  return move(waiting, 'open', { code: 'run-withdrawn' }, now, detail);
}

function takenBack(incident: Incident, run: Run, by: string, now: number): Incident {
  const { activeRun, runs } = incident;
  const isUndo = activeRun.is === 'undo';
  const isAnyElsewhere = isUndo && runs.some(({ stranded, phase }) => stranded && phase !== 'reverted');
  const leftovers = [
    ...(isUndo ? runs : [run]).flatMap((each) => each.leftovers ?? []),
    ...(isAnyElsewhere ? ['Its repairs in the cluster that had this name before are left in place.'] : []),
  ];
  // The next inspection finds the plan that would redo the repair, and holds it.
  const held = { ...holding(incident, undefined, now + SECOND), evidenceFrom: 0 };
  const detail = { action: 'finish', by, planHash: run.plan.hash } as const;
  const restarted = restartsOf(run.plan).length > 0 ? { words: 'Any pods that it replaced stay replaced.' } : {};
  if (leftovers.length === 0)
    return move(held, 'undone', { code: isUndo ? 'undone' : 'taken-back', by, ...restarted }, now, detail);
  const words = about(runs, some(leftovers, 10, ' '));
  const reason: Reason = { code: 'not-all-taken-back', verb: activeRun.is, words };
  return move(held, 'failed', reason, now, { ...detail, notifyLevel: 'alarm' });
}

export function finished(incident: Incident, now: number): Incident {
  const { state, runs, activeRun, schedule } = incident;
  const run = runs.at(-1);
  if (state !== 'repairing' || !run || runs.some(isActive)) return incident;
  // The cancel came after the run's last write.
  if (activeRun.is === 'cancel' && run.phase === 'applied' && !run.leftovers) {
    const reverting = withRun(incident, run.id, () => ({ ...run, phase: 'reverting' }));
    return scheduled(reverting, { recheckAt: now });
  }
  const taker = takerOf(incident);
  if (taker) return takenBack(incident, run, taker, now);

  const detail = { action: 'finish', by: run.by, planHash: run.plan.hash } as const;
  if (run.failure) {
    const kept = lostRacesOf(run).map(({ note }) => note);
    const reason = said(about([run], distinct([run.failure, ...kept, ...(run.leftovers ?? [])]).join(' ')));
    const held = holding(incident, run.plan.hash, nextRecheck(incident, now));
    return move(held, 'failed', reason, now, { ...detail, notifyLevel: 'alarm' });
  }
  const hold = afterRepair(incident.hold, run.plan, consentOfRun(incident) !== undefined);
  const recovery = incident.description.workloads?.length ? awaited(now) : undefined;
  const repaired = { ...incident, hold, recovery, activeRun: NO_RUN, evidenceFrom: schedule.inspectedAt };
  const reason = {
    code: recovery ? 'awaits-recovery' : 'repaired',
    words: about([run], notesOf(run).join(' ')),
  } as const;
  return move(scheduled(repaired, { recheckAt: undefined }), 'repaired', reason, now, detail);
}
