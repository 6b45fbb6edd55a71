import type { Right } from '../../engine/kube';
import { describeRight } from '../../engine/steps/plan';
import { Problem } from '../errors';
import { describeReason, type Reason } from '../timeline/reasons';
import type { Incident } from './incident';
import { type Rejection, rejectedRightsIn, rejectionsOfRights } from './parts/hold';

export function reasonOfRejection({ verb, by, at, comment, pullRequest, rights = [] }: Rejection): Reason {
  if (pullRequest) return { code: 'pull-request-was-closed', url: pullRequest, at };
  if (verb === 'leave-out') return { code: 'approved-in-part', by, at, comment, leftOut: rights.map(describeRight) };
  return { code: ({ reject: 'rejected', undo: 'undone', cancel: 'cancelled' } as const)[verb], by, at, comment };
}

export const describeRejection = (rejection: Rejection): string => describeReason(reasonOfRejection(rejection));

export const rejectedRightsOf = ({ hold }: Incident): Right[] => rejectedRightsIn(hold.rejections);

/** The rejections that an approval of the incident's plan would lift. */
export const rejectionsAgainst = ({ hold, plan }: Incident): Rejection[] => [
  ...hold.rejections.filter(({ rights }) => !rights),
  ...rejectionsOfRights(hold, plan),
];

export const isLiftableByTeam = ({ byTeam, pullRequest }: Rejection): boolean => Boolean(byTeam || pullRequest);

/** Throws unless a team may lift all of these. */
export function refuseToLift(rejections: Rejection[]): void {
  const fleets = rejections.find((each) => !isLiftableByTeam(each));
  const advice = 'A team cannot lift that. Ask an approver for the whole fleet.';
  if (fleets) throw new Problem(403, `${describeRejection(fleets)} ${advice}`);
}
