import { describeRight, rightsOf } from '../../../engine/steps/plan';
import { isApplied, type Run } from '../../../engine/steps/run';
import { distinct, quoted, some } from '../../../util/text';
import type { Actor } from '../../access/authorize';
import { isAlertName } from '../../alerts/alert';
import { Problem } from '../../errors';
import { isClosed, move, noted, type State } from '../../timeline/timeline';
import {
  approvalsNeeded,
  approvedBy,
  describePartial,
  isSamePerson,
  PARTIAL_APPROVAL_LIFETIME,
  partialApprovalsAt,
  pausedReason,
  whyNotAgain,
  wouldComplete,
} from '../approvals';
import { APPROVAL_LIFETIME, type Incident, isFromNewerVersion, isHeld, UPGRADE_TO_DECIDE } from '../incident';
import { rightsLeftOut } from '../partial-approval';
import { describeRejection, refuseToLift, rejectedRightsOf, rejectionsAgainst, withRejection } from '../rejections';
import { queueOf } from './on-queue';

export const VERBS = ['approve', 'reject', 'undo', 'cancel'] as const;
export type Verb = (typeof VERBS)[number];

export interface Decision extends Actor {
  verb: Verb;
  /** Why, in the person's own words. */
  comment?: string;
  /** Set for someone who may decide only for a team. */
  byTeam?: true;
  /** Needed to approve. If given, the decision holds only for this plan. */
  planHash?: string;
  /** For an approval, the rights to leave out of the plan. Each is remembered as a No. */
  without?: string[];
  /** If given, the decision holds only while the incident has not changed state. */
  revision?: number;
  /** Set when the decision was on a group, and did not name this incident. */
  rollout?: string;
  isCanary?: boolean;
  /** When it was made, if that was earlier. */
  at?: number;
  /** When a group's approval reached this incident's wave. Its hour counts from then. */
  turnAt?: number;
  /** Set for an approval that must start nothing, because its rollout has no turn for this incident. */
  isPartial?: boolean;
  /** Why repairs are paused in its cluster, if they are. */
  pause?: string;
}

/** Such a run would go on if its cluster were registered again. */
const hasStrandedRun = ({ state, runs }: Incident): boolean =>
  state === 'failed' && runs.some((run) => run.stranded && run.phase === 'applying');

function whyNotCancel(incident: Incident): string | undefined {
  if (hasStrandedRun(incident)) return undefined;
  if (incident.state === 'repaired') return 'Its run has ended. To take the repair back, undo it.';
  if (isClosed(incident) || isHeld(incident)) return `It is ${incident.state}, so nothing is under way.`;
  if (incident.state !== 'repairing') return undefined;
  if (incident.undoBy) return 'An undo is under way, and is never stopped half done.';
  return incident.cancelBy && 'It is being cancelled already.';
}

/** Why a person may not do this to the incident now, if they may not. */
export function whyNot(verb: Verb, incident: Incident): string | undefined {
  const { state, plan, runs, cancelBy, undoBy } = incident;
  if (isFromNewerVersion(incident)) return UPGRADE_TO_DECIDE;
  if (verb === 'cancel') return whyNotCancel(incident);
  if (state === 'repairing') return `A run is under way.${cancelBy || undoBy ? '' : ' To stop it, cancel it.'}`;
  if (verb === 'undo') {
    if (runs.some(isApplied)) return undefined;
    const isElsewhere = runs.some(({ phase }) => phase === 'applied');
    return isElsewhere
      ? 'Its repair was made in a cluster that is not registered under this name now.'
      : 'No repair is in place to undo.';
  }
  if (isClosed(incident)) return `It is ${state} already.`;
  if (verb === 'reject')
    return state === 'rejected' && !incident.partialApprovals ? 'It is rejected already.' : undefined;
  if (isAlertName(incident.repair)) return 'It is an alert, and has no plan. To silence it, reject it.';
  if (!plan) return `It has no plan. ${incident.description.advice ?? incident.reason}`;
  if (incident.approval) return 'It is approved already.';
  return state === 'observed' ? `It is only observed. ${incident.reason}` : undefined;
}

/** A cancel is taken for anything that has not ended, but offered only where something is about to be written. */
export const isOffered = (verb: Verb, incident: Incident): boolean =>
  !whyNot(verb, incident) &&
  (verb !== 'cancel' ||
    incident.state === 'repairing' ||
    incident.approval !== undefined ||
    queueOf(incident) !== undefined ||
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

/** Why a No to a group does not reach these members, whose runs go on. */
export function whyStillRunning(verb: Verb, group: { id: string; state: State }[]): string | undefined {
  const running = group.filter(({ state }) => state === 'repairing').map(({ id }) => id);
  if (running.length === 0 || (verb !== 'reject' && verb !== 'undo')) return undefined;
  return `The ${verb} leaves out ${some(running)}, where a run is under way. Stop that with "fleetmend incident cancel".`;
}

function refusalOf(incident: Incident, decision: Decision, now: number): string | undefined {
  const { verb, planHash, revision = incident.revision, rollout } = decision;
  // While it waited for its wave, a time window may have changed its state and changed it back.
  const isItsTurn = rollout !== undefined && queueOf(incident)?.rollout === rollout;
  if (revision !== incident.revision && !isItsTurn)
    return `It has changed since it was shown: look at it again. ${incident.reason}`;
  const isPlanNamed = planHash === undefined ? verb !== 'approve' : planHash === incident.plan?.hash;
  return (
    whyNot(verb, incident) ??
    (rollout ? whyNotInGroup(verb, incident) : undefined) ??
    (isPlanNamed ? undefined : 'Its plan is not the one that was named: look at it again.') ??
    (verb === 'approve' ? whyNotAgain(incident, decision, decision.at ?? now) : undefined)
  );
}

/** The incident as any decision that takes effect leaves it. */
function settledBy(incident: Incident): Incident {
  return {
    ...incident,
    approval: undefined,
    partialApprovals: undefined,
    queued: undefined,
    paused: undefined,
    recheckAt: undefined,
    errors: 0,
    postponed: undefined,
    // A stranded run may have left these behind.
    ...(incident.state !== 'repairing' && { undoBy: undefined, cancelBy: undefined }),
  };
}

function approved(incident: Incident, decision: Decision, now: number): Incident {
  const { by, personId, comment, planHash = '', rollout, isCanary, at = now, turnAt = at, pause } = decision;
  const detail = { action: 'approve', by, planHash, comment, notifyLevel: 'reply' } as const;
  const leftOut = decision.without && rightsLeftOut(incident.plan, decision.without, rejectedRightsOf(incident));
  const rejections = leftOut
    ? withRejection(incident.rejections, { verb: 'reject', by, at, comment, byTeam: decision.byTeam }, [leftOut])
    : incident.rejections;
  const remarks = (leftOut ? ` Left out: ${some(leftOut.map(describeRight), 20)}.` : '') + quoted(comment);
  const earlier = partialApprovalsAt(incident, at);

  if (decision.isPartial || !wouldComplete(incident, decision, at)) {
    const own = { planHash, by, personId, leftOut, expiresAt: at + PARTIAL_APPROVAL_LIFETIME };
    const partialApprovals = [...earlier.filter((each) => !isSamePerson(each, own)), own];
    // The next approver is shown the plan without the rights that this one left out.
    const next = {
      ...incident,
      partialApprovals,
      rejections,
      ...(rollout && { queued: undefined }),
      ...(leftOut && { recheckRequestedAt: now }),
    };
    const reason = describePartial(partialApprovals, approvalsNeeded(incident));
    return { ...noted(next, reason + remarks, now, detail), ...(incident.state === 'awaiting-approval' && { reason }) };
  }
  const allLeftOut = distinct([...earlier, { leftOut }].flatMap((each) => each.leftOut ?? []));
  const approval = {
    ...{ planHash, by, personId, rollout, isCanary },
    expiresAt: turnAt + APPROVAL_LIFETIME,
    leftOut: allLeftOut.length > 0 ? allLeftOut : undefined,
    earlier: earlier.length > 0 ? earlier : undefined,
  };
  return move(
    { ...settledBy(incident), approval, rejections, paused: pause ? true : undefined, recheckRequestedAt: now },
    'open',
    (pause ? pausedReason(pause, approval) : approvedBy(approval)) + remarks,
    now,
    detail,
  );
}

export function onDecision(incident: Incident, decision: Decision, now: number): Incident {
  const { verb, by, comment, planHash = incident.plan?.hash, at = now } = decision;
  // A group's cancel can reach an incident just after its run has ended.
  const isOvertaken = verb === 'cancel' && incident.state === 'repaired' && incident.since > at;
  const refusal = isOvertaken ? undefined : refusalOf(incident, decision, now);
  if (refusal) throw new Problem(409, `Cannot ${verb} ${incident.id}. ${refusal}`);
  if (verb === 'approve' && decision.byTeam) refuseToLift(rejectionsAgainst(incident));
  if (verb === 'approve') return approved(incident, decision, now);

  const detail = { action: verb, by, planHash, comment, notifyLevel: 'reply' } as const;
  const plans = verb === 'undo' ? incident.runs.filter(isApplied).map(({ plan }) => plan) : [incident.plan];
  const refused = {
    ...settledBy(incident),
    overruled: true,
    rejections: withRejection(
      incident.rejections,
      { verb, by, at, comment, byTeam: decision.byTeam },
      plans.map(rightsOf),
    ),
  };
  if (verb === 'undo') {
    const runs = incident.runs.map(
      (run): Run => (isApplied(run) ? { ...run, phase: 'reverting', failure: undefined } : run),
    );
    return move(
      { ...refused, runs, undoBy: by, recheckAt: now },
      'repairing',
      `Being undone for ${by}.${quoted(comment)}`,
      now,
      detail,
    );
  }
  if (incident.state === 'repairing' || isOvertaken)
    return move(
      { ...refused, cancelBy: by, recheckAt: now },
      'repairing',
      `Being cancelled for ${by}.${quoted(comment)}`,
      now,
      detail,
    );
  const reason = hasStrandedRun(incident)
    ? `${verb === 'cancel' ? 'Cancelled' : 'Rejected'} by ${by}. What its run wrote is taken back if its cluster is registered again.`
    : verb === 'cancel'
      ? `Cancelled by ${by}, before anything was written.`
      : `Rejected by ${by}.`;
  return move({ ...refused, heldPlan: planHash ?? 'none' }, 'rejected', reason + quoted(comment), now, detail);
}
