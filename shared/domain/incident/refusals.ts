import { isApplied, whyNoUndo } from '../../engine/steps/run';
import { some } from '../../util/text';
import { joined, type Words } from '../../util/words';
import { isAlertName } from '../alerts/alert';
import { wordsOf } from '../timeline/reasons';
import { isClosed, type State } from '../timeline/timeline';
import { type Incident, isHeld } from './incident';
import { takerOf } from './parts/active-run';
import { grantOf, queueOf } from './parts/consent';
import { describeRejection, rejectionsAgainst } from './rejections';

export const VERBS = ['approve', 'reject', 'undo', 'cancel'] as const;
export type Verb = (typeof VERBS)[number];

/** Such a run would go on if its cluster were registered again. */
export const hasStrandedRun = ({ state, runs }: Incident): boolean =>
  state === 'failed' && runs.some((run) => run.stranded && run.phase === 'applying');

function whyNotCancel(incident: Incident): string | undefined {
  const { state, activeRun } = incident;
  if (hasStrandedRun(incident)) return undefined;
  if (state === 'repaired') return 'Its run has ended. To take the repair back, undo it.';
  if (isClosed(incident) || isHeld(incident)) return `It is ${state}, so nothing is under way.`;
  if (state !== 'repairing') return undefined;
  if (activeRun.is === 'undo') return 'An undo is under way, and is never stopped half done.';
  return activeRun.is === 'cancel' ? 'It is being cancelled already.' : undefined;
}

/** Why a person may not do this to the incident now, if they may not. */
export function whyNot(verb: Verb, incident: Incident): Words | undefined {
  const { state, plan, runs, consent, description, reason } = incident;
  if (verb === 'cancel') return whyNotCancel(incident);
  if (state === 'repairing') return `A run is under way.${takerOf(incident) ? '' : ' To stop it, cancel it.'}`;
  if (verb === 'undo') {
    const reasons = runs.filter(isApplied).map(whyNoUndo);
    if (reasons.length > 0) return reasons.every(Boolean) ? reasons[0] : undefined;
    if (runs.some((run) => run.phase === 'applied' && !run.stranded)) return 'A restart cannot be undone.';
    return runs.some(({ phase }) => phase === 'applied')
      ? 'Its repair was made in a cluster that is not registered under this name now.'
      : 'No repair is in place to undo.';
  }
  if (isClosed(incident)) return `It is ${state} already.`;
  if (verb === 'reject') return state === 'rejected' && consent.is === 'none' ? 'It is rejected already.' : undefined;
  if (isAlertName(incident.repair)) return 'It is an alert, and has no plan. To silence it, reject it.';
  if (!plan) return joined('It has no plan.', description.advice ?? wordsOf(reason));
  if (grantOf(incident)) return 'It is approved already.';
  return state === 'observed' ? joined('It is only observed.', wordsOf(reason)) : undefined;
}

/** A cancel is taken for anything that has not ended, but offered only where something is about to be written. */
export const isOffered = (verb: Verb, incident: Incident): boolean =>
  !whyNot(verb, incident) &&
  (verb !== 'cancel' ||
    incident.state === 'repairing' ||
    Boolean(grantOf(incident) ?? queueOf(incident)) ||
    hasStrandedRun(incident));

/** Why a decision on a group leaves this incident out, though one that named it would be taken. */
export function whyNotInGroup(verb: Verb, incident: Incident): string | undefined {
  const rejection = verb === 'approve' ? rejectionsAgainst(incident).at(-1) : undefined;
  return rejection && `${describeRejection(rejection)} Only "fleetmend incident approve ${incident.id}" lifts that.`;
}

/** Of the incidents that could take a verb, those that a group decision is for: a yes is not also a retry of failures. */
export function chosenFor<T extends { state: State }>(verb: Verb, able: T[]): T[] {
  if (!able.some(({ state }) => state === 'awaiting-approval')) return able;
  if (verb === 'approve') return able.filter(({ state }) => state === 'awaiting-approval');
  return verb === 'reject' ? able.filter((each) => !isHeld(each)) : able;
}

/** Why a rejection or an undo of a group does not reach these members, whose runs go on. */
export function whyStillRunning(verb: Verb, group: { id: string; state: State }[]): string | undefined {
  const running = group.filter(({ state }) => state === 'repairing').map(({ id }) => id);
  if (running.length === 0 || (verb !== 'reject' && verb !== 'undo')) return undefined;
  return `The ${verb} leaves out ${some(running)}, where a run is under way. Stop that with "fleetmend incident cancel".`;
}
