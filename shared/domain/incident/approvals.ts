import { counted } from '../../util/text';
import { DAY, iso } from '../../util/time';
import type { Actor } from '../access/authorize';
import { PERSON_PREFIX } from '../access/holders';
import type { RuleRef } from '../policy/rules';
import type { Approval, Incident } from './incident';

/** How long an approval waits for the others that its rule asks for. */
export const PARTIAL_APPROVAL_LIFETIME = DAY;
export const SLACK_PREFIX = 'slack:';

export const approvalsNeeded = ({ rule }: { rule?: RuleRef }): number => rule?.approvals ?? 1;

/** How many different people these are for certain. A member of Slack may be someone who has signed in too. */
export function headcountOf(approvers: Actor[]): number {
  const count = (those: Actor[]): number => new Set(those.map(({ by, personId }) => personId ?? by)).size;
  const [inSlack = 0, signedIn = 0] = [SLACK_PREFIX, PERSON_PREFIX].map((prefix) =>
    count(approvers.filter(({ by }) => by.startsWith(prefix))),
  );
  return count(approvers) - Math.min(inSlack, signedIn);
}

export const isSamePerson = (one: Actor, other: Actor): boolean =>
  (one.personId ?? one.by) === (other.personId ?? other.by);

/** Everyone who has approved, the last one last. */
export const approversOf = ({ earlier = [], ...last }: Approval): Approval[] => [...earlier, last];

export const namesOf = (approvers: Actor[]): string => [...new Set(approvers.map(({ by }) => by))].join(' and ');

export const approvedBy = (approval: Approval): string => `Approved by ${namesOf(approversOf(approval))}.`;

export const pausedReason = (pause: string, approval: Approval): string =>
  `${approvedBy(approval)} ${pause} It will run on resume, if that comes before the approval expires at ${iso(approval.expiresAt)}.`;

/** The approvals of its plan that waited for others at some time. */
export const partialApprovalsAt = ({ partialApprovals = [], plan }: Incident, at: number): Approval[] =>
  partialApprovals.filter(({ planHash, expiresAt }) => planHash === plan?.hash && expiresAt > at);

/** Whether this person's approval would be the last that is needed. */
export const wouldComplete = (incident: Incident, actor: Actor, at: number): boolean =>
  headcountOf([...partialApprovalsAt(incident, at), actor]) >= approvalsNeeded(incident);

export function whyNotAgain(incident: Incident, actor: Actor, at: number): string | undefined {
  const isRepeat = partialApprovalsAt(incident, at).some((each) => isSamePerson(each, actor));
  return isRepeat && !wouldComplete(incident, actor, at)
    ? `${actor.by} has approved it already, and its rule asks for ${approvalsNeeded(incident)} different people.`
    : undefined;
}

export function describePartial(approvals: Approval[], needed: number): string {
  const missing = needed - headcountOf(approvals);
  if (missing <= 0)
    return `Approved by ${namesOf(approvals)}, which is enough now. One of them must approve again to start it.`;
  const overlap =
    headcountOf(approvals) < approvals.length
      ? ' One approval in Slack and one by sign-in count as one, because they may be the same person.'
      : '';
  const until = iso(Math.min(...approvals.map(({ expiresAt }) => expiresAt)));
  return `Approved by ${namesOf(approvals)}. It needs ${counted(missing, 'more approval')}, from someone else, by ${until}.${overlap}`;
}
