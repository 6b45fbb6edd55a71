import { rightsOf } from '../../../engine/steps/plan';
import { isApplied } from '../../../engine/steps/run';
import { canonical, some } from '../../../util/text';
import { dateOf, HOUR } from '../../../util/time';
import type { Words } from '../../../util/words';
import { Problem } from '../../errors';
import { said } from '../../timeline/reasons';
import { isClosed, move, noted } from '../../timeline/timeline';
import { grantedBy } from '../description';
import { isAheadOfGit, isAtPlace, type Place, rejectionsOfFix, rightsGivenBy, sentIn } from '../git-fix';
import type { Incident, PullRequestLink } from '../incident';
import { NO_CONSENT } from '../parts/consent';
import { type Rejection, withRejection } from '../parts/hold';
import { scheduled } from '../parts/schedule';
import { patchRunsOf } from '../patch';
import { describeRejection } from '../rejections';

/** How long a merged fix may take to reach its cluster. */
export const SYNC_TIME = HOUR;

type Link = PullRequestLink;
type Asked = { place: Place; by: string; revision?: number };

export type PullRequestEvent =
  | { type: 'pullRequestRefused'; why: Words }
  /** With the `revision` that was shown, it lifts an earlier rejection. */
  | ({ type: 'pullRequestAsked' } & Asked)
  | { type: 'pullRequestChanged'; id: string; changes: Pick<Link, 'state'> & Partial<Link> };

/** The incident without the rejections of its lasting fix. Nothing in it becomes automatic again. */
function lifted(incident: Incident, rejections: Rejection[], now: number): Incident {
  const hold = { ...incident.hold, rejections: incident.hold.rejections.filter((each) => !rejections.includes(each)) };
  if (incident.state !== 'rejected' && incident.state !== 'undone') return { ...incident, hold };
  const isPatched = incident.runs.some((run) => isApplied(run) && run.plan.hash === incident.plan?.hash);
  const next = scheduled({ ...incident, hold: { ...hold, planHash: undefined } }, { requestedAt: now });
  return move(next, isPatched ? 'repaired' : 'open', { code: 'rejection-lifted' }, now);
}

export function pullRequestAsked(before: Incident, { place, by, revision }: Asked, now: number): Incident {
  const refuse = (why: string): Problem => new Problem(409, `Cannot open a pull request for ${before.id}. ${why}`);
  if ((revision ?? before.revision) !== before.revision)
    throw refuse(`It has become ${before.state} since it was shown: look at it again.`);
  const rejections = rejectionsOfFix(before);
  if (rejections[0] && revision === undefined)
    throw refuse(`${describeRejection(rejections[0])} Only "fleetmend incident pull-request ${before.id}" lifts that.`);
  const old = before.pullRequest;
  const isUnderWay = old?.id === place.id && (old.state === 'pending' || old.state === 'open');
  if (isUnderWay && isAtPlace(old, place) && !old.isFrozen && rejections.length === 0) return before;
  const asked = before.state === 'needs-human' ? scheduled(before, { requestedAt: now }) : before;
  const incident = rejections.length > 0 ? lifted(asked, rejections, now) : asked;
  const moved = old && old.folder !== place.folder && { formerFolder: old.formerFolder ?? old.folder };
  const link: Link =
    isUnderWay && old.state === 'open'
      ? { ...old, ...place, sources: place.sources, by, isFrozen: undefined, ...moved }
      : { ...place, by, state: 'pending', branch: old?.branch };
  const detail = { action: 'pull-request', by, notifyLevel: 'silent' } as const;
  return noted({ ...incident, pullRequest: link }, { code: 'pull-request-asked', by }, now, detail);
}

/** Closing it unmerged is a rejection. A patch that is in place stays, because a client relies on it. */
function closed(incident: Incident, link: Link, now: number): Incident {
  const { url } = link;
  const { id, state, plan, patch } = incident;
  const by = 'git';
  const rights = [...rightsGivenBy(sentIn(incident, link)), ...grantedBy(incident), ...rightsOf(plan)];
  const isPast = isClosed(incident) || undefined;
  const rejection: Rejection = { verb: 'reject', by, at: now, pullRequest: url, isPast };
  const next = { ...incident, consent: NO_CONSENT, hold: withRejection(incident.hold, rejection, [rights]) };
  const reason = { code: 'pull-request-closed', url, patchOf: patch && id } as const;
  const detail = { action: 'reject', by, notifyLevel: 'reply' } as const;
  if (state === 'repaired') return move(next, state, reason, now, detail);
  if (state === 'resolved' || state === 'undone') return noted(next, reason, now, detail);
  const held = { ...next, hold: { ...next.hold, planHash: plan?.hash ?? 'none' } };
  return move(scheduled(held, { requestedAt: now }), 'rejected', reason, now, detail);
}

/** The fix is about to be applied, so the incident and its patch are looked at often again. */
function merged(incident: Incident, now: number): Incident {
  const patch = incident.patch && { ...incident.patch, changedAt: now };
  return scheduled({ ...incident, fixMergedAt: now, patch }, { requestedAt: now, ...(patch && { reviewAt: now }) });
}

/** What a person is told when a merged fix has had its time, and the last look at the cluster shows no sign of it. */
function whyInVain(incident: Incident, { files, folder }: Link): string | undefined {
  const { fixMergedAt: at = Infinity, patch, schedule } = incident;
  const isPatched = isClosed(incident) && patchRunsOf(incident).length > 0;
  const isUnfixed = isPatched ? !patch?.isCovered : !isClosed(incident);
  const lookedAt = isPatched ? (patch?.reviewedAt ?? 0) : schedule.inspectedAt;
  if (!isUnfixed || lookedAt <= at + SYNC_TIME || isAheadOfGit(incident)) return undefined;
  const what = isPatched ? 'its patch is still needed' : 'the fault is still there';
  const where = files ? some(files) : folder || 'the repository';
  return `That was on ${dateOf(at)}, but ${what}. Check that ${where} still holds the fix, and is applied to the cluster.`;
}

/** After an inspection, a review or a retirement: says once that a merge has not helped, and takes that back when it has. */
export function withMergeChecked(incident: Incident, now: number): Incident {
  const link = incident.pullRequest;
  if (link?.state !== 'merged') return incident;
  const problem = whyInVain(incident, link);
  if (Boolean(problem) === Boolean(link.isInVain)) return incident;
  const next = { ...incident, pullRequest: { ...link, problem, isInVain: problem ? true : undefined } };
  if (!problem || incident.reason.code === 'merged-in-vain') return next;
  return noted(next, { code: 'pull-request-merged', url: link.url, words: problem }, now, { notifyLevel: 'reply' });
}

export function onPullRequestEvent(before: Incident, event: PullRequestEvent, now: number): Incident {
  if (event.type === 'pullRequestAsked') return pullRequestAsked(before, event, now);
  if (event.type === 'pullRequestRefused') return noted(before, said(event.why), now, { notifyLevel: 'reply' });
  if (before.pullRequest?.id !== event.id) return before;
  const link: Link = { ...before.pullRequest, problem: undefined, isInVain: undefined, ...event.changes };
  if (canonical(link) === canonical(before.pullRequest)) return before;
  const { state, url, problem } = link;
  const needsPerson = state === 'refused' && before.state === 'observed';
  const isTriedAgain = state === 'pending' && before.pullRequest.state === 'refused' && before.state === 'needs-human';
  const incident = scheduled({ ...before, pullRequest: link }, needsPerson || isTriedAgain ? { requestedAt: now } : {});
  if (state === 'closed') return before.state === 'repairing' ? before : closed(incident, link, now);
  const reason = { code: `pull-request-${state}`, url, words: problem } as const;
  const notifyLevel = state === 'pending' ? 'edit' : 'reply';
  return noted(state === 'merged' ? merged(incident, now) : incident, reason, now, { notifyLevel });
}
