import { forUndoOnly, isUnfinished, type Run } from '../../../engine/steps/run';
import { canonical } from '../../../util/text';
import { dateOf, HOUR } from '../../../util/time';
import type { Change, State } from '../../timeline/timeline';
import { approvalsNeeded, describePartial, partialApprovalsAt } from '../approvals';
import { type Fault, isAnotherInstance } from '../assessment';
import { isAheadOfGit, isAtPlace, isInGit } from '../git-fix';
import type { Incident } from '../incident';
import { describeRejection, rejectionsOfRights } from '../rejections';
import { queueOf } from './on-queue';

export const LATCH_RETURNS = 3;
/** No repair that is in place is ever forgotten, so there is a limit to how many an incident takes on. */
export const MAX_RUNS = 100;
/** How long a merged fix may take to reach its cluster. */
const SYNC_TIME = HOUR;
/** DynamoDB stores 400 KB, and a run's history needs some. */
const MAX_BYTES = 340 * 1024;

/** Why a confirmed fault is not being repaired now. */
export interface Wait {
  state: State;
  reason: string;
  until?: number;
  notifyLevel?: Change['notifyLevel'];
}

interface Situation {
  /** Its approval is set only if that is still good for this plan. */
  incident: Incident;
  before: Incident;
  fault: Fault;
  now: number;
}

export function runsToKeep({ runs }: Incident): Run[] {
  const matter = runs.filter((run) => run.phase === 'applied' || isUnfinished(run) || run.backupsExpireAt);
  const isRepeated = (run: Run, at: number): boolean =>
    !run.backupsExpireAt &&
    run.phase === 'applied' &&
    matter
      .slice(at + 1)
      .some(
        ({ plan, phase, clusterUid }) =>
          plan.hash === run.plan.hash && phase === 'applied' && clusterUid === run.clusterUid,
      );
  // The undo of a later run of the same plan takes back an earlier one's work too.
  return (matter.length < MAX_RUNS / 2 ? matter : matter.filter((run, at) => !isRepeated(run, at))).map(forUndoOnly);
}

function isRejected({ incident, fault }: Situation): Wait | undefined {
  const rejection = incident.approval ? undefined : rejectionsOfRights(incident, fault.plan).at(-1);
  return (
    rejection && { state: rejection.verb === 'undo' ? 'undone' : 'rejected', reason: describeRejection(rejection) }
  );
}

function mayStillClear({ incident, fault, now }: Situation): Wait | undefined {
  const until = incident.openedAt + fault.grace;
  if (until <= now || incident.approval) return undefined;
  return { state: 'open', reason: 'Waiting to see whether it clears by itself.', until };
}

const hasNoPlan = ({ fault: { plan, reason } }: Situation): Wait | undefined =>
  plan ? undefined : { state: 'needs-human', reason };

const isOnlyObserved = ({ fault: { action, reason } }: Situation): Wait | undefined =>
  action === 'observe' || action === 'ignore' ? { state: 'observed', reason } : undefined;

function whyStuckInGit({ incident, fault, now }: Situation): string | undefined {
  const { id, pullRequest: link, overruled, fixMergedAt = now } = incident;
  const ask = `"fleetmend incident pull-request ${id}"`;
  if (overruled && !isInGit(incident)) return `After an earlier No, a person must ask: ${ask}.`;
  if (!link || !isAtPlace(link, fault.place)) return undefined;
  if (link.state === 'refused') return `No pull request was opened. ${link.problem} Then run ${ask}.`;
  return link.state === 'merged' && now - fixMergedAt > SYNC_TIME && !isAheadOfGit(incident)
    ? `Its fix was merged on ${dateOf(fixMergedAt)}, but the fault is still there. Check that ${link.folder || 'the repository'} still holds it, and is applied to the cluster.`
    : undefined;
}

function goesToGit(situation: Situation): Wait | undefined {
  const { action, reason } = situation.fault;
  if (action !== 'pull-request') return undefined;
  const stuck = whyStuckInGit(situation);
  return stuck
    ? { state: 'needs-human', reason: `${reason} ${stuck}` }
    : { state: 'observed', reason: `${reason} The lasting fix goes to Git, and nothing is written in the cluster.` };
}

function isFull({ incident, fault }: Situation): Wait | undefined {
  const runs = runsToKeep(incident);
  if (runs.length < MAX_RUNS && JSON.stringify([{ ...incident, runs }, fault.plan]).length < MAX_BYTES)
    return undefined;
  const reason = `It has ${runs.length} repairs in place, and no room to record another. Put their rights in the workload's chart, and then undo this incident.`;
  return { state: 'needs-human', reason };
}

function isLatched({ incident }: Situation): Wait | undefined {
  if (!incident.latched || incident.approval) return undefined;
  const reason = `The fault has come back ${LATCH_RETURNS} times in a day, so something keeps undoing the repair. Find out what, then approve to repair again.`;
  return { state: 'needs-human', reason, notifyLevel: incident.state === 'needs-human' ? undefined : 'alarm' };
}

function needsApproval({ incident, before, fault, now }: Situation): Wait | undefined {
  if (incident.approval || (fault.action !== 'approve' && !incident.overruled)) return undefined;
  const queued = queueOf(incident);
  if (queued) return { state: 'awaiting-approval', reason: queued.reason };
  const partial = partialApprovalsAt(incident, now);
  if (partial.length > 0) {
    const until = Math.min(...partial.map(({ expiresAt }) => expiresAt));
    return { state: 'awaiting-approval', reason: describePartial(partial, approvalsNeeded(fault)), until };
  }
  const isSamePlan = (hash?: string): boolean => hash === fault.plan?.hash;
  const ended = isAnotherInstance(before, fault)
    ? 'Its namespace or account was deleted and made again after the plan was approved.'
    : 'The approval expired.';
  const lapsed =
    before.approval && (isSamePlan(before.approval.planHash) ? ended : 'The plan changed after it was approved.');
  const isAsBefore =
    isSamePlan(before.plan?.hash) && canonical(before.rule) === canonical(fault.rule) && !before.partialApprovals;
  const standing = before.state === 'awaiting-approval' && isAsBefore ? before.reason : undefined;
  const asked = fault.action === 'approve' ? fault.reason : 'An earlier repair was rejected or undone.';
  return { state: 'awaiting-approval', reason: lapsed ?? standing ?? asked };
}

/** In order. The first that gives a reason to wait decides the state. */
export const GUARDS = [
  isRejected,
  mayStillClear,
  hasNoPlan,
  isOnlyObserved,
  goesToGit,
  isFull,
  isLatched,
  needsApproval,
];
