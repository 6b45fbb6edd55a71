import * as z from 'zod';
import { isApplied } from '../../engine/steps/run';
import { joined, textOf, type Words } from '../../util/words';
import { isAlertName } from '../alerts/alert';
import { whyNotAgain } from '../incident/approvals';
import { isInGit, placeOf, whyNoPullRequest } from '../incident/git-fix';
import type { Incident } from '../incident/incident';
import { queueOf } from '../incident/parts/consent';
import { isOffered, whyNot } from '../incident/refusals';
import type { Status } from '../incident/statuses';
import { whyNoSnooze } from '../incident/transitions/on-snooze';
import type { Circumstances } from './next-circumstances';

/** In the order in which they are offered. */
const ACTIONS = ['approve', 'pull-request', 'clear-snooze', 'snooze', 'reject', 'cancel', 'undo', 'recheck'] as const;
export type Action = (typeof ACTIONS)[number];

/** What to do about each reason why an action is not possible. */
const NEXT_STEPS = {
  'not-allowed': 'Ask someone who may approve it.',
  'fleet-rejection': 'Ask an approver for the whole fleet.',
  'approved-by-you': 'Ask a second person to approve it.',
  'observe-mode': 'Switch the cluster to enforce, or make the change by hand.',
  'cluster-removed': 'Register the cluster again.',
  'only-observed': 'Change the policy, or make the change by hand.',
  'no-undo': 'To take it back, change the objects by hand.',
  'not-for-git': 'Make the change yourself, in the chart or repository that it came from.',
  'no-repository': 'Until then, make the fix in a checkout yourself.',
};
type Code = keyof typeof NEXT_STEPS;

export const actionsSchema = z.object({
  main: z.enum(ACTIONS).optional().describe('The one action that moves it on, if this caller can take that'),
  others: z.array(z.enum(ACTIONS)).describe('The other actions that this caller may take'),
  unavailable: z
    .array(
      z.object({
        action: z.enum(ACTIONS),
        code: z.enum(Object.keys(NEXT_STEPS) as Code[]),
        why: z.string().describe('The reason, and then the next step'),
      }),
    )
    .describe('Actions that someone might expect here, and that are not possible'),
});

type Actions = z.infer<typeof actionsSchema>;

/** An action is offered, or does not apply at all, or is refused for a reason that people should be told. */
type Offer = boolean | { code: Code; why: Words };
type Rule = (incident: Incident, circumstances: Circumstances) => Offer;

const NOT_ALLOWED: Offer = { code: 'not-allowed', why: 'You may look at this, and not decide on it.' };

/** Nothing if fleetmend may write in the cluster, as far as is known. */
function whyNoWrite({ cluster }: Circumstances): Offer | undefined {
  if (cluster === null) return { code: 'cluster-removed', why: 'Its cluster was removed.' };
  if (!cluster || cluster.mode === 'enforce') return undefined;
  return { code: 'observe-mode', why: `${cluster.name} is only observed, so nothing is written there.` };
}

const approve: Rule = (incident, circumstances) => {
  const { caller, pause, now } = circumstances;
  if (incident.state === 'observed' && incident.reason.code !== 'left-to-git')
    return whyNoWrite(circumstances) ?? { code: 'only-observed', why: 'It is only observed.' };
  // An approval of its own would run out during the pause, and it would lose its place in the rollout.
  if (!isOffered('approve', incident) || (pause && queueOf(incident))) return false;
  if (caller?.mayDecide === false) return NOT_ALLOWED;
  if (caller?.mayLiftRejections === false)
    return { code: 'fleet-rejection', why: 'A team cannot lift the rejection that stands against its plan.' };
  const again = caller && whyNotAgain(incident, caller.actor, now);
  return whyNoWrite(circumstances) ?? (again ? { code: 'approved-by-you', why: again } : true);
};

const undo: Rule = (incident, circumstances) => {
  if (incident.state === 'repairing' || circumstances.caller?.mayDecide === false) return false;
  const why = whyNot('undo', incident);
  if (why) return incident.runs.some(isApplied) && { code: 'no-undo', why };
  return whyNoWrite(circumstances) ?? true;
};

const pullRequest: Rule = (incident, { policy, cluster, caller }) => {
  const { repair, state, patch, description } = incident;
  if (isAlertName(repair) || isInGit(incident) || (state === 'resolved' && !patch)) return false;
  const refusal = whyNoPullRequest(incident);
  if (refusal) return description.fix !== undefined && { code: 'not-for-git', why: refusal };
  if (cluster === null) return { code: 'cluster-removed', why: 'Its cluster was removed.' };
  const place = policy && cluster && placeOf(policy, cluster, incident);
  if (place && 'refusal' in place) return { code: 'no-repository', why: place.refusal };
  if (caller?.mayAskForFix === false)
    return caller.mayDecide && { code: 'not-allowed', why: "The lasting fix reaches beyond your team's namespaces." };
  if (caller?.mayLiftRejectionsOfFix === false)
    return { code: 'fleet-rejection', why: 'A team cannot lift the rejection that stands against its fix.' };
  return true;
};

const ifAllowed =
  (applies: (incident: Incident) => boolean): Rule =>
  (incident, { caller }) =>
    caller?.mayDecide !== false && applies(incident);

const RULES: Record<Action, Rule> = {
  approve,
  undo,
  'pull-request': pullRequest,
  'clear-snooze': ifAllowed(({ hold }) => hold.snooze !== undefined),
  snooze: ifAllowed((incident) => !incident.hold.snooze && !whyNoSnooze(incident)),
  // With no plan and no pull request there is nothing to refuse. Such a fault is snoozed instead.
  reject: ifAllowed((incident) => isOffered('reject', incident) && (incident.plan !== undefined || isInGit(incident))),
  cancel: ifAllowed((incident) => isOffered('cancel', incident)),
  recheck: ifAllowed(({ state, patch }) => state !== 'resolved' || patch !== undefined),
};

/** The actions that would move an incident on, best first. In any other status, fleetmend goes on by itself or was told not to. */
const MAIN_ACTIONS: Partial<Record<Status, Action[]>> = {
  failed: ['approve', 'recheck'],
  'undo-failed': ['undo'],
  'still-failing': ['recheck'],
  'needs-second-approval': ['approve'],
  'needs-approval': ['approve'],
  'needs-person': ['approve', 'pull-request', 'recheck'],
  'patch-changed': ['pull-request', 'recheck'],
  'waits-for-budget': ['approve'],
  observed: ['pull-request'],
  repaired: ['pull-request'],
};

export function actionsOf(incident: Incident, status: Status, circumstances: Circumstances): Actions {
  const offers = ACTIONS.map((action) => ({ action, offer: RULES[action](incident, circumstances) }));
  const possible = offers.flatMap(({ action, offer }) => (offer === true ? action : []));
  const main = MAIN_ACTIONS[status]?.find((action) => possible.includes(action));
  return {
    main,
    others: possible.filter((action) => action !== main),
    unavailable: offers.flatMap(({ action, offer }) =>
      typeof offer === 'object'
        ? { action, code: offer.code, why: textOf(joined(offer.why, NEXT_STEPS[offer.code])) }
        : [],
    ),
  };
}
