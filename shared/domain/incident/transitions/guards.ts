import { isRestartOnly } from '../../../engine/steps/plan';
import { forUndoOnly, isUnfinished, type Run } from '../../../engine/steps/run';
import { canonical, some } from '../../../util/text';
import { earliest } from '../../../util/time';
import type { Reason } from '../../timeline/reasons';
import type { Change, State } from '../../timeline/timeline';
import { approvalsNeeded, reasonOfCollecting } from '../approvals';
import { type Fault, isAnotherInstance } from '../assessment';
import { isAheadOfGit, isAtPlace, isInGit } from '../git-fix';
import type { Incident } from '../incident';
import { approvalsIn, grantOf, keyOfApproval, lapsesAt, partialApprovalsAt, queueOf } from '../parts/consent';
import { LATCH_RETURNS, rejectionsOfRights } from '../parts/hold';
import { reasonOfRejection } from '../rejections';
import { SYNC_TIME } from './on-pull-request';

/** No repair that is in place is ever forgotten, so there is a limit to how many an incident takes on. */
export const MAX_RUNS = 100;
/** DynamoDB stores 400 KB, and a run's history needs some. */
const MAX_BYTES = 340 * 1024;

/** Why a confirmed fault is not being repaired now. */
export interface Wait {
  state: State;
  reason: Reason;
  until?: number;
  notifyLevel?: Change['notifyLevel'];
}

interface Situation {
  /** Its consent is only what still holds for this plan. */
  incident: Incident;
  before: Incident;
  fault: Fault;
  now: number;
}

export function runsToKeep({ runs }: Incident): Run[] {
  // A restart leaves nothing in place. The last one is kept for the latch.
  const lastRestart = runs.findLast(({ plan, phase }) => isRestartOnly(plan) && phase === 'applied');
  const isRepair = (run: Run): boolean => run.phase === 'applied' && (!isRestartOnly(run.plan) || run === lastRestart);
  const matter = runs.filter((run) => isRepair(run) || isUnfinished(run) || run.backupsExpireAt);
  const isDoneAgain = (run: Run, later: Run): boolean =>
    later.plan.hash === run.plan.hash && later.phase === 'applied' && later.clusterUid === run.clusterUid;
  const isRepeated = (run: Run, at: number): boolean =>
    !run.backupsExpireAt && run.phase === 'applied' && matter.slice(at + 1).some((later) => isDoneAgain(run, later));
  // The undo of a later run of the same plan takes back an earlier one's work too.
  return (matter.length < MAX_RUNS / 2 ? matter : matter.filter((run, at) => !isRepeated(run, at))).map(forUndoOnly);
}

/** A rejection from an earlier outage does not count here. It leads to a request for approval instead. */
function rightsWereRejected({ incident, fault }: Situation): Wait | undefined {
  const rejection = rejectionsOfRights(incident.hold, fault.plan).findLast(({ isPast }) => !isPast);
  if (!rejection || grantOf(incident)) return undefined;
  return { state: rejection.verb === 'undo' ? 'undone' : 'rejected', reason: reasonOfRejection(rejection) };
}

function faultMayStillClear({ incident, fault, now }: Situation): Wait | undefined {
  const until = incident.openedAt + fault.grace;
  return until > now && !grantOf(incident) ? { state: 'open', reason: { code: 'may-clear' }, until } : undefined;
}

const thereIsNoPlan = ({ fault: { plan, place, reason } }: Situation): Wait | undefined =>
  plan || place ? undefined : { state: 'needs-human', reason };

const policyOnlyObserves = ({ fault: { action, reason } }: Situation): Wait | undefined =>
  action === 'observe' || action === 'ignore' ? { state: 'observed', reason } : undefined;

function policyWantsPullRequest({ incident, fault, now }: Situation): Wait | undefined {
  const { id, pullRequest, hold, fixMergedAt: at = now } = incident;
  const { action, rule, place } = fault;
  if (action !== 'pull-request' || !rule) return undefined;
  const link = pullRequest && isAtPlace(pullRequest, place) ? pullRequest : undefined;
  const stuck = (reason: Reason): Wait => ({ state: 'needs-human', reason });
  if (hold.needsApproval && !isInGit(incident)) return stuck({ code: 'git-needs-asking', rule, id });
  if (link?.state === 'refused') return stuck({ code: 'git-refused', rule, id, words: link.problem });
  if (link?.state === 'merged' && now - at > SYNC_TIME && !isAheadOfGit(incident))
    return stuck({ code: 'merged-in-vain', rule, at, folder: link.files ? some(link.files) : link.folder });
  return { state: 'observed', reason: { code: 'left-to-git', rule } };
}

function recordHasNoRoom({ incident, fault }: Situation): Wait | undefined {
  const runs = runsToKeep(incident);
  const hasRoom = runs.length < MAX_RUNS && JSON.stringify([{ ...incident, runs }, fault.plan]).length < MAX_BYTES;
  return hasRoom ? undefined : { state: 'needs-human', reason: { code: 'no-room', runs: runs.length } };
}

function faultKeepsReturning({ incident }: Situation): Wait | undefined {
  if (!incident.hold.isLatched || grantOf(incident)) return undefined;
  const notifyLevel = incident.state === 'needs-human' ? undefined : 'alarm';
  return { state: 'needs-human', reason: { code: 'latched', returns: LATCH_RETURNS }, notifyLevel };
}

/** Why the consent that it had before this inspection has gone, if it had any. */
function whyConsentEnded({ before, fault }: Situation): Reason | undefined {
  const grant = grantOf(before);
  if (!grant) return undefined;
  if (grant.planHash !== fault.plan?.hash) return { code: 'approved-other-plan' };
  return { code: isAnotherInstance(before, fault) ? 'approved-other-instance' : 'approval-expired' };
}

function approvalIsMissing(situation: Situation): Wait | undefined {
  const { incident, before, fault, now } = situation;
  const wasRejected = incident.hold.needsApproval || rejectionsOfRights(incident.hold, fault.plan).length > 0;
  if (grantOf(incident) || (fault.action !== 'approve' && !wasRejected)) return undefined;
  const state = 'awaiting-approval';
  const voided = approvalsIn(before.consent).filter((each) => fault.voided.includes(keyOfApproval(each)));
  if (voided.length > 0) return { state, reason: { code: 'approval-void', approvers: voided.map(({ by }) => by) } };
  const queued = queueOf(incident);
  if (queued) return { state, reason: queued.reason };
  const partial = partialApprovalsAt(incident, now);
  const until = earliest(...partial.map(lapsesAt));
  if (partial.length > 0) return { state, reason: reasonOfCollecting(partial, approvalsNeeded(fault)), until };
  const isAsBefore =
    before.state === state &&
    before.consent.is === 'none' &&
    before.plan?.hash === fault.plan?.hash &&
    canonical(before.rule) === canonical(fault.rule);
  const asked: Reason = fault.action === 'approve' ? fault.reason : { code: 'rejected-before' };
  return { state, reason: whyConsentEnded(situation) ?? (isAsBefore ? before.reason : asked) };
}

/** In order. The first that gives a reason to wait decides the state. */
export const GUARDS = [
  rightsWereRejected,
  faultMayStillClear,
  thereIsNoPlan,
  policyOnlyObserves,
  policyWantsPullRequest,
  recordHasNoRoom,
  faultKeepsReturning,
  approvalIsMissing,
];
