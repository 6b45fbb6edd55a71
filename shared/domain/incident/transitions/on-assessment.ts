import { includesRight, type Right } from '../../../engine/kube';
import type { Plan } from '../../../engine/steps/plan';
import { rightsOf } from '../../../engine/steps/plan';
import { isUnfinished, type Run } from '../../../engine/steps/run';
import { backupsOf } from '../../../engine/steps/step-kinds';
import { DAY, earliest, HOUR } from '../../../util/time';
import { LEAVING_ALONE } from '../../policy/decide';
import { isClosed, move, noted } from '../../timeline/timeline';
import { approvalsNeeded, approvedBy, approversOf, headcountOf, pausedReason } from '../approvals';
import { type Assessment, type Clearance, type Fault, isAnotherInstance } from '../assessment';
import { grantedBy } from '../description';
import { isAheadOfGit, isAtPlace, isInGit, rejectionsOfFix } from '../git-fix';
import { type Approval, type Incident, isHeld } from '../incident';
import { approvalFor } from '../partial-approval';
import { rejectionsOfRights } from '../rejections';
import { nextRecheck } from '../schedule';
import { GUARDS, LATCH_RETURNS, runsToKeep, type Wait } from './guards';
import { pullRequestAsked } from './on-pull-request';

const MAX_MENTIONS = 200;

function waiting(incident: Incident, { state, reason, until, notifyLevel }: Wait, now: number): Incident {
  const next = isHeld({ state })
    ? { ...incident, heldPlan: incident.plan?.hash, recheckAt: undefined }
    : { ...incident, recheckAt: earliest(nextRecheck({ ...incident, state }, now), until) };
  return move(next, state, reason, now, notifyLevel && { notifyLevel });
}

function reopened(incident: Incident, { plan, instance }: Fault, now: number): Incident {
  const repairs = incident.runs.filter((run) => run.phase === 'applied' && (run.instance ?? instance) === instance);
  const isReturn = repairs.some((run) => run.plan.hash === plan?.hash);
  const recent = repairs.length > 0 ? incident.returns.filter((at) => at > now - DAY) : [];
  const returns = [...recent, ...(isReturn ? [now] : [])];
  const next = {
    ...incident,
    returns,
    latched: isReturn && returns.length >= LATCH_RETURNS,
    openedAt: now,
    notified: false,
    // A pull request that has ended was for the fault that has ended.
    ...(incident.state === 'resolved' &&
      !incident.patch &&
      incident.pullRequest?.state !== 'open' && { pullRequest: undefined }),
  };
  const granted = grantedBy(incident);
  const isFurther =
    granted.length > 0 && !rightsOf(plan).some((right) => granted.some((each) => includesRight(each, right)));
  return move(
    next,
    'open',
    isFurther ? 'The client got further, and was denied other rights.' : 'The fault is back.',
    now,
  );
}

function started(
  incident: Incident,
  plan: Plan,
  { reason, instance, clusterUid }: Fault,
  id: string,
  now: number,
): Incident {
  const { approval } = incident;
  const by = approval?.by ?? 'policy';
  const stepStates = plan.steps.map(() => ({}));
  const run: Run = { id, plan, by, startedAt: now, clusterUid, instance, phase: 'applying', done: 0, stepStates };
  const next: Incident = {
    ...incident,
    runs: [...runsToKeep(incident), run],
    approval: undefined,
    partialApprovals: undefined,
    queued: undefined,
    runApproval: approval,
    undoBy: undefined,
    cancelBy: undefined,
    chargedAt: approval ? undefined : incident.chargedAt && incident.chargedAt > now - HOUR ? incident.chargedAt : now,
    heldPlan: undefined,
    errors: 0,
    recheckAt: now,
  };
  return move(next, 'repairing', approval ? approvedBy(approval) : reason, now, {
    action: 'start',
    by,
    planHash: plan.hash,
  });
}

/** The approvals that hold for the plan as it is now. One waits for more, if its rule has come to ask for them. */
function approvalsFor(before: Incident, fault: Fault, now: number): Pick<Incident, 'approval' | 'partialApprovals'> {
  if (isAnotherInstance(before, fault)) return { approval: undefined, partialApprovals: undefined };
  if (fault.action !== 'auto' && fault.action !== 'approve')
    return { approval: undefined, partialApprovals: before.partialApprovals };
  const forPlan = (each: Approval | undefined): Approval | undefined => approvalFor(fault.plan, each, before.plan);
  const approval = (before.approval?.expiresAt ?? 0) > now ? forPlan(before.approval) : undefined;
  const approvers = approval ? approversOf(approval) : (before.partialApprovals ?? []);
  if (approval && headcountOf(approvers) >= approvalsNeeded(fault)) return { approval, partialApprovals: undefined };
  const partial = approvers.flatMap((each) => forPlan(each) ?? []);
  return { approval: undefined, partialApprovals: partial.length > 0 ? partial : undefined };
}

/** The incident with what has just been learnt of its fault, in the state that it had. */
function described(before: Incident, fault: Fault, now: number): Incident {
  const { plan, instance, action, description, namespaceGuessed, clusterUid, rule, grounds } = fault;
  let incident: Incident = {
    ...{ ...before, description, plan, instance, namespaceGuessed, clusterUid, rule, grounds },
    ignored: action === 'ignore',
    ...approvalsFor(before, fault, now),
  };
  if (isClosed(before)) return reopened(incident, fault, now);
  const last = before.runs.at(-1);
  if (last?.instance && fault.instance && last.instance !== fault.instance)
    incident = { ...incident, latched: false, returns: [] };
  if (plan && before.plan && plan.hash !== before.plan.hash && !incident.approval)
    incident = move(incident, incident.state, 'The plan has changed.', now, { planHash: plan.hash });
  const { pullRequest: link } = incident;
  const isFrozen = link?.by === 'policy' ? LEAVING_ALONE.includes(action) : action === 'never';
  if (link) incident = { ...incident, pullRequest: { ...link, isFrozen: isFrozen || undefined } };
  // A pull request hears only of what is in the history.
  if (isInGit(incident) && incident.history === before.history && isAheadOfGit(incident) && !isAheadOfGit(before))
    incident = noted(incident, 'Its lasting fix has changed.', now, { notifyLevel: 'edit' });
  const isNewlyShownOrHidden = incident.notified && incident.ignored !== Boolean(before.ignored);
  return isNewlyShownOrHidden
    ? move(incident, incident.state, incident.reason, now, { notifyLevel: 'edit' })
    : incident;
}

/** Asks for the pull request that policy wants, unless there is one, or the forge has refused it in that place. */
function withPullRequest(incident: Incident, { place }: Fault, now: number): Incident {
  const { state, pullRequest: link, overruled } = incident;
  const isAsked = link && isAtPlace(link, place) && link.state !== 'withdrawn';
  if (!place || state !== 'observed' || overruled || isAsked || rejectionsOfFix(incident).length > 0) return incident;
  return pullRequestAsked(incident, place, 'policy', undefined, now);
}

function faulty(before: Incident, fault: Fault, clearance: Clearance | undefined, now: number): Incident {
  const incident = described(before, fault, now);
  for (const guard of GUARDS) {
    const wait = guard({ incident, before, fault, now });
    if (wait)
      return withPullRequest(
        waiting(incident, { ...wait, until: earliest(wait.until, fault.rulingLastsUntil) }, now),
        fault,
        now,
      );
  }
  const { approval } = incident;
  if (clearance?.granted === false) {
    const reason = approval ? pausedReason(clearance.reason, approval) : clearance.reason;
    return waiting(
      { ...incident, paused: clearance.paused },
      { state: 'open', reason, until: approval?.expiresAt },
      now,
    );
  }
  // Consent came or lapsed after the gates were asked, so they must be asked again.
  if (!fault.plan || clearance?.approved !== (approval !== undefined))
    return { ...move(incident, 'open', 'About to be repaired.', now), recheckAt: now };
  return started(incident, fault.plan, fault, clearance.run, now);
}

/** Whether a failure has left something for a person to clear up, even if the fault itself is gone. */
const needsCleanUp = ({ runs }: Incident): boolean =>
  runs.some((run) => isUnfinished(run) || run.leftovers?.length) ||
  runs
    .slice(-1)
    .flatMap(backupsOf)
    .some(({ isSpent }) => !isSpent) ||
  Boolean(runs.at(-1)?.stepStates.some((state) => state.applyLost || state.undoLost));

function isHeldPlan(incident: Incident, plan: Plan): boolean {
  const { heldPlan, rejections = [] } = incident;
  if (heldPlan) return heldPlan === plan.hash;
  // After an undo, it is the plan that would redo the repair.
  return (
    rejectionsOfRights(incident, plan).length > 0 ||
    !rejections.every(({ rights }) => rights) ||
    rejections.length === 0
  );
}

/** An undo after the lasting fix is no No to those rights. If they go missing again, a person is asked. */
function retired(incident: Incident, lasting: Right[] = []): Incident {
  const isLasting = (right: Right): boolean => lasting.some((each) => includesRight(each, right));
  const rejections = incident.rejections?.filter(({ verb, rights }) => verb !== 'undo' || !rights?.every(isLasting));
  return rejections?.length === incident.rejections?.length ? incident : { ...incident, rejections, heldPlan: 'none' };
}

/** What becomes of an incident that stays rejected, undone or failed. Nothing if it does not. */
function stillHeld(incident: Incident, assessment: Assessment, now: number): Incident | undefined {
  const isFailed = incident.state === 'failed';
  if (assessment.verdict === 'healthy')
    return isFailed && !needsCleanUp(incident)
      ? undefined
      : { ...retired(incident, assessment.lasting), recheckAt: undefined };
  // A failure is watched, so that a fix by hand is noticed.
  const resting = { ...incident, recheckAt: isFailed ? nextRecheck(incident, now) : undefined };
  const { plan, instance, description, clusterUid, rule, grounds } = assessment;
  if (!plan) return { ...resting, rule };
  if (!isHeldPlan(incident, plan)) return undefined;
  const held = { ...resting, plan, instance, description, clusterUid, rule, grounds, heldPlan: plan.hash };
  return plan.hash === incident.plan?.hash ? held : move(held, held.state, held.reason, now, { planHash: plan.hash });
}

export function onAssessment(
  before: Incident,
  assessment: Assessment,
  clearance: Clearance | undefined,
  now: number,
): Incident {
  if (before.state === 'repairing') return before;
  const mentions = assessment.mentions
    ? [...new Set([...assessment.mentions, ...(before.mentions ?? [])])].slice(0, MAX_MENTIONS)
    : before.mentions;
  const incident = { ...before, mentions, paused: undefined, abandoned: undefined };
  const held = isHeld(incident) && stillHeld(incident, assessment, now);
  if (held) return held;
  if (assessment.verdict === 'fault') return faulty({ ...incident, movedTo: undefined }, assessment, clearance, now);
  if (assessment.isUnwatched && !isClosed(incident)) {
    const reason =
      "Its reports have stopped, but the cluster's forwarder cannot see them for now. It may still be broken.";
    const kept =
      incident.reason === reason ? incident : move(incident, incident.state, reason, now, { notifyLevel: 'edit' });
    return { ...kept, recheckAt: nextRecheck(incident, now) };
  }
  const cleared: Incident = {
    ...incident,
    movedTo: assessment.movedTo ?? incident.movedTo,
    evidenceFrom: incident.inspectedAt,
    approval: undefined,
    partialApprovals: undefined,
    queued: undefined,
    chargedAt: undefined,
    latched: false,
    recheckAt: undefined,
  };
  return isClosed(incident) ? cleared : move(cleared, 'resolved', assessment.reason, now);
}

/** Whether a run would start if the pause and the budgets allowed it, and if so whether a person approved it. */
export function consentFor(
  incident: Incident,
  assessment: Assessment,
  now: number,
): 'approved' | 'automatic' | undefined {
  if (incident.state === 'repairing') return undefined;
  const starts = (approved: boolean): boolean =>
    onAssessment(incident, assessment, { granted: true, run: '', approved }, now).state === 'repairing';
  if (incident.approval && starts(true)) return 'approved';
  return starts(false) ? 'automatic' : undefined;
}
