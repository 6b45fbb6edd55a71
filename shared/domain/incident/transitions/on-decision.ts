import { describeRight, rightsOf } from '../../../engine/steps/plan';
import { isApplied, type Run } from '../../../engine/steps/run';
import { distinct } from '../../../util/text';
import { joined, type Words } from '../../../util/words';
import { isSamePerson } from '../../access/approvers';
import { type Actor, actorOf } from '../../access/authorize';
import { Problem } from '../../errors';
import type { Pause } from '../../fleet/pauses';
import { type Reason, wordsOf } from '../../timeline/reasons';
import { move, noted } from '../../timeline/timeline';
import { approvalsNeeded, reasonOfCollecting, reasonOfGrant, whyNotAgain, wouldComplete } from '../approvals';
import type { Incident } from '../incident';
import { rightsLeftOut } from '../partial-approval';
import { NO_RUN } from '../parts/active-run';
import {
  APPROVAL_LIFETIME,
  collecting,
  type Granted,
  NO_CONSENT,
  partialApprovalsAt,
  queueOf,
  withApprovals,
  withoutVoided,
} from '../parts/consent';
import { withRejection } from '../parts/hold';
import { nextRecheck, scheduled } from '../parts/schedule';
import { withoutBackoff } from '../parts/work';
import { hasStrandedRun, type Verb, whyNot, whyNotInGroup } from '../refusals';
import { refuseToLift, rejectedRightsOf, rejectionsAgainst } from '../rejections';

export interface Decision extends Actor {
  verb: Verb;
  /** Why, in the person's own words. */
  comment?: string;
  /** Set for someone who may decide only for a team. */
  byTeam?: true;
  /** Needed to approve. If given, the decision holds only for this plan. */
  planHash?: string;
  /** For an approval, the rights to leave out of the plan. Each is remembered as rejected. */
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
  /** The pause of its cluster, if there is one. */
  pause?: Pause;
  /** The keys of its earlier approvals whose approvers have lost the right. */
  voided?: string[];
}

function refusalOf(incident: Incident, decision: Decision, now: number): Words | undefined {
  const { verb, planHash, revision = incident.revision, rollout } = decision;
  // While it waited for its wave, a time window may have changed its state and changed it back.
  const isItsTurn = rollout !== undefined && queueOf(incident)?.rollout === rollout;
  if (revision !== incident.revision && !isItsTurn)
    return joined('It has changed since it was shown: look at it again.', wordsOf(incident.reason));
  // An approval of its own would run out during the pause, and it would have lost its place.
  if (verb === 'approve' && decision.pause && !rollout && queueOf(incident))
    return joined('It is approved already.', wordsOf(incident.reason));
  const isPlanNamed = planHash === undefined ? verb !== 'approve' : planHash === incident.plan?.hash;
  return (
    whyNot(verb, incident) ??
    (rollout ? whyNotInGroup(verb, incident) : undefined) ??
    (isPlanNamed ? undefined : 'Its plan is not the one that was named: look at it again.') ??
    (verb === 'approve' ? whyNotAgain(incident, decision, decision.at ?? now) : undefined)
  );
}

/** The incident as any decision that takes effect leaves it. A stranded run that is decided on is only taken back. */
const settled = (incident: Incident): Incident => ({
  ...incident,
  consent: NO_CONSENT,
  work: withoutBackoff(incident.work),
  activeRun: incident.state === 'repairing' ? incident.activeRun : NO_RUN,
});

function approved(incident: Incident, decision: Decision, now: number): Incident {
  const { by, byTeam, comment, planHash = '', rollout, isCanary, at = now, turnAt = at, pause } = decision;
  const detail = { action: 'approve', by, planHash, notifyLevel: 'reply' } as const;
  const leftOut = decision.without && rightsLeftOut(incident.plan, decision.without, rejectedRightsOf(incident));
  const hold = leftOut
    ? withRejection(incident.hold, { verb: 'leave-out', by, at, comment, byTeam }, [leftOut])
    : incident.hold;
  const own = { ...actorOf(decision), planHash, at, leftOut };
  const earlier = partialApprovalsAt(incident, at);

  if (decision.isPartial || !wouldComplete(incident, decision, at)) {
    const approvals = [...earlier.filter((each) => !isSamePerson(each, own)), own];
    const consent = rollout ? collecting(approvals) : withApprovals(incident.consent, approvals);
    // The next approver is shown the plan without the rights that this one left out.
    const next = scheduled({ ...incident, consent, hold }, leftOut ? { requestedAt: now } : {});
    const needed = approvalsNeeded(incident);
    const reason = { ...reasonOfCollecting(approvals, needed, leftOut?.map(describeRight)), comment };
    const told = noted(next, reason, now, detail);
    return incident.state === 'awaiting-approval' ? { ...told, reason: reasonOfCollecting(approvals, needed) } : told;
  }
  const approvals = [...earlier, own];
  const allLeftOut = distinct(approvals.flatMap((each) => each.leftOut ?? []));
  const consent: Granted = {
    ...{ is: 'granted', approvals, planHash, rollout, isCanary },
    expiresAt: turnAt + APPROVAL_LIFETIME,
    leftOut: allLeftOut.length > 0 ? allLeftOut : undefined,
  };
  const next = scheduled({ ...settled(incident), consent, hold }, { requestedAt: now, recheckAt: undefined });
  return move(next, 'open', { ...reasonOfGrant(consent, pause, leftOut?.map(describeRight)), comment }, now, detail);
}

function refused(incident: Incident, verb: Exclude<Verb, 'approve'>, decision: Decision, now: number): Incident {
  const { by, byTeam, comment, planHash = incident.plan?.hash, at = now } = decision;
  const detail = { action: verb, by, planHash, notifyLevel: 'reply' } as const;
  const plans = verb === 'undo' ? incident.runs.filter(isApplied).map(({ plan }) => plan) : [incident.plan];
  const hold = withRejection(incident.hold, { verb, by, at, comment, byTeam }, plans.map(rightsOf));
  const next = { ...settled(incident), hold };
  if (verb === 'undo' || incident.state === 'repairing' || incident.state === 'repaired') {
    const is = verb === 'undo' ? 'undo' : 'cancel';
    const runs = incident.runs.map(
      (run): Run => (is === 'undo' && isApplied(run) ? { ...run, phase: 'reverting', failure: undefined } : run),
    );
    const takingBack: Incident = { ...next, runs, activeRun: { is, by, alarm: next.activeRun.alarm } };
    const reason: Reason = { code: is === 'undo' ? 'undoing' : 'cancelling', by, comment };
    return move(scheduled(takingBack, { recheckAt: now }), 'repairing', reason, now, detail);
  }
  const isCancel = verb === 'cancel';
  const reason: Reason = hasStrandedRun(incident)
    ? { code: 'rejected-while-stranded', by, isCancel, comment }
    : { code: isCancel ? 'cancelled-in-time' : 'rejected', by, comment };
  const recheckAt = incident.abandoned ? undefined : nextRecheck({ ...incident, state: 'rejected' }, now);
  const held = { ...next, hold: { ...hold, planHash: planHash ?? 'none' } };
  return move(scheduled(held, { recheckAt }), 'rejected', reason, now, detail);
}

export function onDecision(before: Incident, decision: Decision, now: number): Incident {
  const { verb, at = now, voided = [] } = decision;
  const incident = { ...before, consent: withoutVoided(before.consent, voided) };
  // A group's cancel can reach an incident just after its run has ended.
  const isOvertaken = verb === 'cancel' && incident.state === 'repaired' && incident.since > at;
  const refusal = isOvertaken ? undefined : refusalOf(incident, decision, now);
  if (refusal) throw new Problem(409, joined(`Cannot ${verb} ${incident.id}.`, refusal));
  if (verb !== 'approve') return refused(incident, verb, decision, now);
  if (decision.byTeam) refuseToLift(rejectionsAgainst(incident));
  return approved(incident, decision, now);
}
