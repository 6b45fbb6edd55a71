import type { Action } from '../../shared/domain/queries/next-actions';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { call, change } from '../api';

export const ACTION_WORDS: Record<Action, { label: string; effect: string }> = {
  approve: { label: 'Approve', effect: 'This allows the plan below, and no other.' },
  'pull-request': {
    label: 'Open a pull request',
    effect: 'The lasting fix goes to the repository that the policy names. Nothing is written in the cluster.',
  },
  snooze: {
    label: 'Snooze',
    effect:
      'Nobody is paged or told about it until the snooze ends. It stays in the console, and nothing is approved or rejected. The snooze ends early if the fault clears, changes or breaks another workload.',
  },
  'clear-snooze': { label: 'End the snooze', effect: 'People are paged and told about it again.' },
  reject: {
    label: 'Reject',
    effect:
      'Nothing is written, and the rejection is remembered until a person lifts it. If you only want quiet, snooze it instead.',
  },
  cancel: {
    label: 'Cancel the repair',
    effect: 'The repair is stopped, and what it has written is taken back. That counts as a rejection.',
  },
  undo: {
    label: 'Undo',
    effect:
      'Every repair of this fault is taken back, earlier ones too. The fault returns, unless its lasting fix is in place.',
  },
  recheck: { label: 'Recheck', effect: 'fleetmend looks at it again now.' },
};

/** What was on screen when the button was pressed. The decision is sent for this, and never for what has come since. */
export interface Question {
  action: Action;
  shown: IncidentView;
  /** The clusters that one decision can reach, with the one that is shown. */
  members: IncidentView[];
}

/** A group's approval is for the very plan that is on screen. It lifts no rejection, and jumps no queue. */
const mayJoinApproval = ({ plan, rollout, rejections }: IncidentView, shown: IncidentView): boolean =>
  plan?.hash === shown.plan?.hash && !rollout && !rejections.some(({ againstPlan }) => againstPlan);

export function questionOf(action: Action, shown: IncidentView, group: IncidentView[]): Question {
  const mayJoin = (each: IncidentView): boolean =>
    [each.next.main, ...each.next.others].includes(action) && (action !== 'approve' || mayJoinApproval(each, shown));
  return { action, shown, members: action !== 'pull-request' && mayJoin(shown) ? group.filter(mayJoin) : [shown] };
}

/** Those that are ticked at first. Whatever refuses a repair, or tries a failed one again, is spread only by choice. */
export function firstChoiceOf({ action, shown, members }: Question): IncidentView[] {
  if (action === 'reject' || action === 'cancel' || action === 'undo') return [shown];
  if (action !== 'approve') return members;
  return shown.state === 'failed' ? [shown] : members.filter(({ state }) => state !== 'failed');
}

export const isOnlyShown = ({ shown }: Question, chosen: IncidentView[]): boolean =>
  chosen.every(({ id }) => id === shown.id);

export async function recheck(those: IncidentView[]): Promise<void> {
  for (const [at, { id }] of those.entries())
    await (at === those.length - 1 ? change : call)('POST', `/v1/incidents/${id}/recheck`, {});
}

interface Answer {
  reason?: string;
  without?: string[];
  /** How long a snooze lasts, such as 4h. */
  length: string;
}

export function send(
  question: Question,
  chosen: IncidentView[],
  { reason, without, length }: Answer,
): Promise<unknown> {
  const { action, shown } = question;
  const [one, group] = [`/v1/incidents/${shown.id}`, `/v1/groups/${shown.fingerprint}`];
  const isAlone = isOnlyShown(question, chosen);
  if (action === 'recheck') return recheck(chosen);
  if (action === 'pull-request') return change('POST', `${one}/pull-request`, { revision: shown.revision });
  if (action === 'snooze' || action === 'clear-snooze') {
    const terms = { reason, ...(action === 'snooze' ? { for: length } : { clear: true }) };
    return isAlone
      ? change('POST', `${one}/snooze`, terms)
      : change('POST', `${group}/snooze`, { ...terms, incidents: chosen.map(({ id }) => id) });
  }
  if (!isAlone) {
    const plans = Object.fromEntries(chosen.map(({ id, plan }) => [id, plan?.hash ?? null]));
    return change('POST', `${group}/${action}`, { reason, without, plans });
  }
  // A cancel is meant for whatever the run has come to.
  const pinned = action === 'cancel' ? {} : { planHash: shown.plan?.hash, revision: shown.revision };
  return change('POST', `${one}/${action}`, { reason, without, ...pinned });
}
