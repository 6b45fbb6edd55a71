import type { Subject } from '../../engine/repairs/repair';
import { namespacesOfPlan, rightsOf } from '../../engine/steps/plan';
import { isApplied } from '../../engine/steps/run';
import { distinct } from '../../util/text';
import { DAY, HOUR } from '../../util/time';
import type { Stored } from '../store/definition';
import { namespacesReportedIn, withMarkedTexts, withReasonCode, withRenamedBindings } from './descriptions';
import { withCodedReasons, withUnknownMentions } from './timeline';

/** Format 1 said only that someone had said no. This is what can still be told of that. */
function rejectionsOfFormat1({ history, since, plan, heldPlan, runs, state }: Stored): Stored[] {
  const decision = history.findLast(({ action }: Stored) => action === 'reject' || action === 'undo');
  const verb = decision?.action ?? (state === 'undone' ? 'undo' : 'reject');
  const rejection = { verb, by: decision?.by ?? 'someone', at: decision?.at ?? since };
  const held = state === 'rejected' && plan?.hash === heldPlan ? plan : undefined;
  const plans = verb === 'undo' && runs.length > 0 ? runs.map((run: Stored) => run.plan) : [held];
  const rights = distinct(plans.flatMap(rightsOf));
  const isWhole = plans.map(rightsOf).some(({ length }: unknown[]) => length === 0);
  return [...(isWhole ? [rejection] : []), ...(rights.length > 0 ? [{ ...rejection, rights }] : [])];
}

function toFormat2(record: Stored): Stored {
  const { overruled, rejections, runApproval, state, runs, inPlaceCheckAt } = record;
  const run = runs.at(-1);
  const isApproved = state === 'repairing' && run?.phase === 'applying' && run.by !== 'policy' && !run.instance;
  // Format 1 let an incident expire with its repairs in place.
  const since = runs.find(isApplied)?.startedAt;
  return {
    ...record,
    description: withReasonCode(record as Subject, record.description),
    rejections: rejections ?? (overruled ? rejectionsOfFormat1(record) : undefined),
    runApproval:
      runApproval ??
      (isApproved ? { planHash: run.plan.hash, by: run.by, expiresAt: run.startedAt + HOUR } : undefined),
    ...(since && { patch: { since, changedAt: since }, inPlaceCheckAt: inPlaceCheckAt ?? since }),
  };
}

const approvalOf = ({ by, personId, planHash, leftOut, expiresAt }: Stored, lifetime: number): Stored => ({
  ...{ by, personId, planHash, leftOut },
  at: expiresAt - lifetime,
});

function granted(approval: Stored): Stored {
  const { planHash, expiresAt, leftOut, rollout, isCanary, earlier = [] } = approval;
  const approvals = [...earlier.map((each: Stored) => approvalOf(each, DAY)), approvalOf(approval, HOUR)];
  return { is: 'granted', approvals, planHash, expiresAt, leftOut, rollout, isCanary };
}

function consentOf({ approval, partialApprovals = [], queued, rejections = [] }: Stored): Stored {
  if (approval) return granted(approval);
  // Format 2 let an approval outlive the closing of a pull request.
  const closedAt = Math.max(0, ...rejections.map(({ pullRequest, at }: Stored) => (pullRequest ? at : 0)));
  const approvals = partialApprovals
    .map((each: Stored) => approvalOf(each, DAY))
    .filter(({ at }: Stored) => at > closedAt);
  if (queued) return { ...queued, is: 'queued', approvals, reason: { code: 'said', words: queued.reason } };
  return approvals.length > 0 ? { is: 'collecting', approvals } : { is: 'none' };
}

function holdOf({ rejections = [], overruled, heldPlan, returns, latched, history, state }: Stored): Stored {
  // Rights that an approver left out were stored as a rejection.
  const decisionsOf = ({ by, at }: Stored, action: string): Stored[] =>
    history.filter((change: Stored) => change.by === by && change.action === action && change.at >= at);
  const isLeftOut = (rejection: Stored): boolean =>
    rejection.verb === 'reject' &&
    decisionsOf(rejection, 'approve')[0]?.reason.includes(' Left out: ') &&
    decisionsOf(rejection, 'approve')[0]?.at < (decisionsOf(rejection, 'reject')[0]?.at ?? Infinity);
  return {
    rejections: rejections.map((rejection: Stored) => ({
      ...rejection,
      ...(isLeftOut(rejection) && { verb: 'leave-out' }),
      ...(state === 'resolved' && { isPast: true }),
    })),
    needsApproval: overruled || undefined,
    planHash: heldPlan,
    returns,
    isLatched: latched,
  };
}

function activeRunOf({ state, runs, runApproval, undoBy, cancelBy, alarmed: alarm, chargedAt }: Stored): Stored {
  if (undoBy || cancelBy) return { is: undoBy ? 'undo' : 'cancel', by: undoBy ?? cancelBy, alarm, chargedAt };
  const isRunning = state === 'repairing' || runs.some(({ phase }: Stored) => phase === 'applying');
  return isRunning
    ? { is: 'apply', consent: runApproval && granted(runApproval), alarm, chargedAt }
    : { is: 'none', chargedAt };
}

function workOf({ lease, agentTurn, postponed, errors, writesSettleAt, answeredTask }: Stored): Stored {
  const shared = { errors, writesSettleAt, answeredTask };
  if (lease) return { ...shared, is: 'leased', claim: lease, isResumed: Boolean(agentTurn) };
  if (agentTurn) return { ...shared, is: 'awaiting-agent', lookAt: agentTurn.lookAt };
  return { ...shared, is: postponed || errors > 0 ? 'backing-off' : 'idle' };
}

function scheduleOf(record: Stored): Stored {
  const { state, abandoned, since, inspectedAt, recheckAt, stirredAt, isOutdated, inPlaceCheckAt } = record;
  // Format 2 never looked again at what was rejected or undone.
  const isUnwatched = (state === 'rejected' || state === 'undone') && !abandoned;
  return {
    ...{ inspectedAt, isOutdated, requestedAt: stirredAt, reviewAt: inPlaceCheckAt },
    recheckAt: recheckAt ?? (isUnwatched ? since : undefined),
  };
}

/** The ways in which format 1 wrote a namespace. It kept no list of those that it had named. */
const NAMESPACE_FORMS = [
  /(?:\bin (?:the namespace )?|, | -n |namespace"?: ?"?)([a-z0-9-]+)/g,
  /([a-z0-9-]+)(?:\/|\.svc)/g,
];

function listedMentionsOf({ mentions, grounds, description, history }: Stored): string[] {
  if (mentions || grounds) return mentions ?? [];
  const text = JSON.stringify([description, history.map(({ reason }: Stored) => reason)]);
  return NAMESPACE_FORMS.flatMap((form) => [...text.matchAll(form)].map(([, name]) => name ?? ''));
}

/** Format 2 listed only what inspections had named. A report and a run can name more. */
function mentionsOf(record: Stored): string[] | undefined {
  const { evidence, runs, plan, target, scope } = record;
  const touched = [plan ?? [], ...runs.map((run: Stored) => run.plan)].flat().flatMap(namespacesOfPlan);
  const named = distinct([...listedMentionsOf(record), ...namespacesReportedIn(evidence), ...touched]);
  const others = named.flatMap((name) => (name && name !== target.namespace && name !== scope ? name : []));
  return others.length > 0 ? others : undefined;
}

/** Format 1 did not keep what a ruling rested on. This is what the record suggests, until it is next inspected. */
function groundsOf(record: Stored): Stored | undefined {
  const { grounds, plan, state, reason, description, evidence, namespaceGuessed = false } = record;
  if (grounds || (!plan && !description.advice)) return grounds;
  const askBecause = state === 'awaiting-approval' && !reason.startsWith('Policy rule') ? reason : undefined;
  const trusted = evidence.some((each: Stored) => each.trusted);
  return { hasPlan: plan !== undefined, trusted, fromDeployer: false, namespaceGuessed, askBecause };
}

const LOOSE_FIELDS = [
  ...['approval', 'partialApprovals', 'queued', 'paused'],
  ...['rejections', 'overruled', 'heldPlan', 'returns', 'latched'],
  ...['runApproval', 'undoBy', 'cancelBy', 'alarmed', 'chargedAt'],
  ...['lease', 'agentTurn', 'postponed', 'errors', 'writesSettleAt', 'answeredTask'],
  ...['inspectedAt', 'recheckAt', 'stirredAt', 'isOutdated', 'inPlaceCheckAt'],
];

/** The loose control fields become five typed parts. */
function toFormat3(record: Stored): Stored {
  const kept = Object.fromEntries(Object.entries(record).filter(([field]) => !LOOSE_FIELDS.includes(field)));
  const coded = withCodedReasons({ ...kept, mentions: mentionsOf(record) });
  return {
    ...coded,
    ...(record.paused && { reason: { ...coded.reason, code: 'said-while-paused' } }),
    description: withRenamedBindings(record as Subject, withMarkedTexts(record.description, coded.mentions)),
    patch: record.patch && withUnknownMentions(record.patch),
    pullRequest: record.pullRequest && withUnknownMentions(record.pullRequest),
    grounds: groundsOf(record),
    consent: consentOf(record),
    hold: holdOf(record),
    activeRun: activeRunOf(record),
    work: workOf(record),
    schedule: scheduleOf(record),
    runs: record.runs.map(({ memos, ...run }: Stored) => ({ ...run, stepStates: memos })),
  };
}

export const INCIDENT_MIGRATIONS = [toFormat2, toFormat3];
