import { digest } from '../../../util/text';
import { rejectionsOfFix } from '../../incident/git-fix';
import type { Incident } from '../../incident/incident';
import { queueOf } from '../../incident/parts/consent';
import { chosenFor, whyNotInGroup } from '../../incident/refusals';
import { statusOf } from '../../incident/status';
import { BY_URGENCY } from '../../incident/statuses';
import { type Next, nextOf } from '../../queries/next';
import type { Action } from '../../queries/next-actions';
import { MAX_GROUP } from '../../rollouts/rollouts';

/** Distinct plans that one message shows. Only those shown can be approved from it. */
export const MAX_PLANS = 5;

/** The incidents that a button acts on, and the seal that binds a press to them as they are now. */
export interface Offer {
  incidents: Incident[];
  seal: string;
}

/** In the order in which their keys first come. */
export function groupedBy<T>(items: T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

export const byUrgency = (members: Incident[]): Incident[] =>
  members.toSorted((a, b) => BY_URGENCY.indexOf(statusOf(a)) - BY_URGENCY.indexOf(statusOf(b)));

export function shownPlans(members: Incident[]): [Incident, ...Incident[]][] {
  const planned = byUrgency(members).filter(({ plan, state }) => plan && state !== 'resolved');
  return groupedBy(planned, ({ plan }) => plan?.hash ?? '').slice(0, MAX_PLANS);
}

export const allows = ({ main, others }: Next, action: Action): boolean => main === action || others.includes(action);

/** A press is a decision on a group. That never lifts a rejection, and never approves what waits for its wave. */
function takenByGroup(action: Action, able: Incident[]): Incident[] {
  if (action === 'approve')
    return chosenFor(
      action,
      able.filter((each) => !whyNotInGroup(action, each) && !queueOf(each)),
    );
  if (action === 'reject') return chosenFor(action, able);
  return action === 'pull-request' ? able.filter((each) => rejectionsOfFix(each).length === 0) : able;
}

function sealOf(action: Action, incidents: Incident[]): string {
  const each = (shown: (incident: Incident) => unknown[]): unknown[][] => incidents.map(shown).sort();
  switch (action) {
    case 'pull-request':
      return digest(
        each(({ id, plan }) => [id, plan?.hash]),
        20,
      );
    // It must not reach an outage that the message did not show.
    case 'snooze':
      return digest([action, each(({ id, openedAt }) => [id, openedAt])], 20);
    // These must work however far things have got since the message was drawn.
    case 'cancel':
    case 'recheck':
    case 'clear-snooze':
      return digest([action, []], 20);
    default:
      return digest([action, each(({ id, plan, revision }) => [id, plan?.hash, revision])], 20);
  }
}

/** It goes by the records alone. A message is drawn again only when one of them changes, so nothing else may break a seal. */
export function offerOf(action: Action, members: Incident[], now: number): Offer {
  const shown = action === 'approve' ? shownPlans(members).flat() : members;
  const able = shown.filter((member) => allows(nextOf(member, { now }), action));
  const incidents = takenByGroup(action, able).slice(0, MAX_GROUP);
  return { incidents, seal: sealOf(action, incidents) };
}
