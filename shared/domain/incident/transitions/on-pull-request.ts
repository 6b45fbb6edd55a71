import { rightsOf } from '../../../engine/steps/plan';
import { isApplied } from '../../../engine/steps/run';
import { canonical } from '../../../util/text';
import { Problem } from '../../errors';
import { move, noted } from '../../timeline/timeline';
import { grantedBy } from '../description';
import type { Place } from '../git-fix';
import { rejectionsOfFix, rightsGivenIn } from '../git-fix';
import type { Incident, PullRequestLink } from '../incident';
import type { Rejection } from '../rejections';
import { describeRejection, withRejection } from '../rejections';

type Link = PullRequestLink;

export type PullRequestEvent =
  /** With the `revision` that was shown, it lifts an earlier No. */
  | { type: 'pullRequestAsked'; place: Place; by: string; revision?: number }
  | { type: 'pullRequestChanged'; id: string; changes: Pick<Link, 'state'> & Partial<Link> };

/** The incident without the Nos against its lasting fix. Nothing in it becomes automatic again. */
function lifted(incident: Incident, rejections: Rejection[], now: number): Incident {
  const next = { ...incident, rejections: incident.rejections?.filter((each) => !rejections.includes(each)) };
  if (incident.state !== 'rejected' && incident.state !== 'undone') return next;
  const isPatched = incident.runs.some((run) => isApplied(run) && run.plan.hash === incident.plan?.hash);
  const reason = 'The earlier No was lifted, for a pull request.';
  return move({ ...next, heldPlan: undefined, recheckRequestedAt: now }, isPatched ? 'repaired' : 'open', reason, now);
}

export function pullRequestAsked(
  before: Incident,
  place: Place,
  by: string,
  revision: number | undefined,
  now: number,
): Incident {
  const refuse = (why: string): Problem => new Problem(409, `Cannot open a pull request for ${before.id}. ${why}`);
  if ((revision ?? before.revision) !== before.revision)
    throw refuse(`It has become ${before.state} since it was shown: look at it again.`);
  const rejections = rejectionsOfFix(before);
  if (rejections[0] && revision === undefined)
    throw refuse(`${describeRejection(rejections[0])} Only "fleetmend incident pull-request ${before.id}" lifts that.`);
  const old = before.pullRequest;
  const isUnderWay = old?.id === place.id && (old.state === 'pending' || old.state === 'open');
  if (isUnderWay && old.folder === place.folder && !old.isFrozen && rejections.length === 0) return before;
  const incident = {
    ...(rejections.length > 0 ? lifted(before, rejections, now) : before),
    ...(before.state === 'needs-human' && { recheckRequestedAt: now }),
  };
  const link: Link =
    isUnderWay && old.state === 'open'
      ? {
          ...old,
          ...place,
          by,
          isFrozen: undefined,
          ...(old.folder !== place.folder && { formerFolder: old.formerFolder ?? old.folder }),
        }
      : { ...place, by, state: 'pending', branch: old?.branch };
  return noted({ ...incident, pullRequest: link }, `A pull request was asked for by ${by}.`, now, {
    action: 'pull-request',
    by,
    notifyLevel: 'silent',
  });
}

/** Closing it unmerged is a No. A patch that is in place stays, because a client relies on it. */
function closed(incident: Incident, { url, sent = [] }: Link, now: number): Incident {
  const by = 'git';
  const rights = [...rightsGivenIn(sent, incident), ...grantedBy(incident), ...rightsOf(incident.plan)];
  const rejections = withRejection(incident.rejections, { verb: 'reject', by, at: now, pullRequest: url }, [rights]);
  const next = { ...incident, overruled: true, rejections, approval: undefined, paused: undefined };
  const stays = incident.patch
    ? ` Its patch stays in place until someone runs "fleetmend incident undo ${incident.id}".`
    : '';
  const reason = `Rejected, because its pull request was closed unmerged: ${url}.${stays}`;
  const detail = { action: 'reject', by, notifyLevel: 'reply' } as const;
  if (incident.state === 'resolved' || incident.state === 'undone') return noted(next, reason, now, detail);
  return move(
    { ...next, heldPlan: incident.plan?.hash ?? 'none', recheckAt: undefined, recheckRequestedAt: now },
    'rejected',
    reason,
    now,
    detail,
  );
}

/** The fix is about to be applied, so the incident and its patch are looked at often again. */
const merged = (incident: Incident, now: number): Incident => ({
  ...incident,
  fixMergedAt: now,
  recheckRequestedAt: now,
  ...(incident.patch && { patch: { ...incident.patch, changedAt: now }, inPlaceCheckAt: now }),
});

const NEWS: Record<Exclude<Link['state'], 'closed'>, string> = {
  pending: 'Its lasting fix is going into a new pull request.',
  open: 'Its lasting fix is in the pull request',
  merged: 'Its lasting fix is merged',
  withdrawn: 'Its lasting fix was taken out of the pull request',
  refused: 'No pull request was opened.',
};

export function onPullRequestEvent(before: Incident, event: PullRequestEvent, now: number): Incident {
  if (event.type === 'pullRequestAsked') return pullRequestAsked(before, event.place, event.by, event.revision, now);
  if (before.pullRequest?.id !== event.id) return before;
  const link: Link = { ...before.pullRequest, problem: undefined, ...event.changes };
  const needsPerson = link.state === 'refused' && before.state === 'observed';
  const incident = { ...before, pullRequest: link, ...(needsPerson && { recheckRequestedAt: now }) };
  if (canonical(link) === canonical(before.pullRequest)) return before;
  if (link.state === 'closed') return before.state === 'repairing' ? before : closed(incident, link, now);
  const news = NEWS[link.state];
  const text = [news.endsWith('.') ? news : `${news}${link.url ? `: ${link.url}` : '.'}`, link.problem]
    .join(' ')
    .trim();
  return noted(link.state === 'merged' ? merged(incident, now) : incident, text, now, {
    notifyLevel: link.state === 'pending' ? 'edit' : 'reply',
  });
}
