import { headcountOf, isSamePerson } from '../access/approvers';
import type { Actor } from '../access/authorize';
import type { RuleRef } from '../policy/rules';
import type { Reason } from '../timeline/reasons';
import type { Incident } from './incident';
import { type Approval, type Granted, lapsesAt, partialApprovalsAt } from './parts/consent';

export const approvalsNeeded = ({ rule }: { rule?: RuleRef }): number => rule?.approvals ?? 1;

/** Whether this person's approval would be the last that is needed. */
export const wouldComplete = (incident: Incident, actor: Actor, at: number): boolean =>
  headcountOf([...partialApprovalsAt(incident, at), actor]) >= approvalsNeeded(incident);

export function whyNotAgain(incident: Incident, actor: Actor, at: number): string | undefined {
  const earlier = partialApprovalsAt(incident, at).find((each) => isSamePerson(each, actor));
  if (!earlier || wouldComplete(incident, actor, at)) return undefined;
  const sameness = earlier.by === actor.by ? '' : ' A token and its maker count as one person.';
  return `${earlier.by} has approved it already, and its rule asks for ${approvalsNeeded(incident)} different people.${sameness}`;
}

const namesOf = (approvals: Approval[]): string[] => approvals.map(({ by }) => by);

/** `leftOut` describes the rights that the last approver left out. */
export function reasonOfCollecting(approvals: Approval[], needed: number, leftOut?: string[]): Reason {
  const headcount = headcountOf(approvals);
  const [until, mayOverlap] = [Math.min(...approvals.map(lapsesAt)), headcount < approvals.length];
  return { code: 'collecting', approvers: namesOf(approvals), missing: needed - headcount, until, mayOverlap, leftOut };
}

export function reasonOfGrant(
  { approvals, expiresAt }: Granted,
  pause?: { by: string; reason?: string },
  leftOut?: string[],
): Reason {
  const approvers = namesOf(approvals);
  return pause
    ? { code: 'approved-while-paused', approvers, pausedBy: pause.by, why: pause.reason, until: expiresAt, leftOut }
    : { code: 'approved', approvers, leftOut };
}
