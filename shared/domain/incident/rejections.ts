import { includesRight, overlaps, type Right } from '../../engine/kube';
import { type Plan, rightsOf } from '../../engine/steps/plan';
import { distinct, quoted } from '../../util/text';
import { dateOf } from '../../util/time';
import { Problem } from '../errors';

/** Past this, the oldest rights are dropped, and their No stands against every plan instead. */
const MAX_BYTES = 32 * 1024;

/** A person's No. It is lifted by an approval, or a request for a pull request, that names the incident. */
export interface Rejection {
  verb: 'reject' | 'undo' | 'cancel';
  by: string;
  at: number;
  comment?: string;
  /** Set if it was a team's, which that team may lift. */
  byTeam?: true;
  /** The rights that were refused. Without them, it stands against every plan of the incident. */
  rights?: Right[];
  /** Set if it was said by closing this pull request. */
  pullRequest?: string;
}

interface Rejected {
  rejections?: Rejection[];
  plan?: Plan;
}

export const describeRejection = ({ verb, by, at, comment, pullRequest }: Rejection): string =>
  pullRequest
    ? `Its pull request was closed unmerged on ${dateOf(at)} (${pullRequest}).`
    : `${{ reject: 'Rejected by', undo: 'Undone for', cancel: 'Cancelled by' }[verb]} ${by} on ${dateOf(at)}.${quoted(comment)}`;

export const rejectedRightsOf = ({ rejections = [] }: Rejected): Right[] =>
  rejections.flatMap(({ rights }) => rights ?? []);

/** The rejections of a right that the plan would grant. */
export const rejectionsOfRights = ({ rejections = [] }: Rejected, plan: Plan | undefined): Rejection[] =>
  rejections.filter(({ rights }) => rights?.some((right) => rightsOf(plan).some((each) => overlaps(each, right))));

/** The rejections that an approval of the incident's plan would lift. */
export const rejectionsAgainst = (incident: Rejected): Rejection[] => [
  ...(incident.rejections ?? []).filter(({ rights }) => !rights),
  ...rejectionsOfRights(incident, incident.plan),
];

export const isLiftableByTeam = ({ byTeam, pullRequest }: Rejection): boolean => Boolean(byTeam || pullRequest);

/** Throws unless a team may lift all of these. */
export function refuseToLift(rejections: Rejection[]): void {
  const fleets = rejections.find((each) => !isLiftableByTeam(each));
  if (fleets)
    throw new Problem(
      403,
      `${describeRejection(fleets)} A team cannot lift that. Ask an approver for the whole fleet.`,
    );
}

/** Adds a No to some plans, which are given by their rights. For one that grants none, it stands against every plan. */
export function withRejection(earlier: Rejection[] | undefined, no: Rejection, plans: Right[][]): Rejection[] {
  const rights = distinct(plans.flat());
  const isWhole = plans.some(({ length }) => length === 0);
  const named = [...(earlier ?? []).filter((each) => each.rights), ...(rights.length > 0 ? [{ ...no, rights }] : [])];
  const standing = earlier?.find((each) => !each.rights);
  // A team must not replace the fleet's No with one that it could lift.
  let whole = isWhole && !(no.byTeam && standing && !standing.byTeam) ? no : standing;
  while (JSON.stringify(named).length > MAX_BYTES) whole = { ...(named.shift() ?? no), rights: undefined };
  return whole ? [whole, ...named] : named;
}

/** What is left once a person has approved a plan, and it has been carried out. */
export const liftedBy = ({ rejections = [] }: Rejected, plan: Plan): Rejection[] =>
  rejections.flatMap((rejection) => {
    const rights = rejection.rights?.filter(
      (right) => !rightsOf(plan).some((granted) => includesRight(granted, right)),
    );
    return rights?.length ? { ...rejection, rights } : [];
  });
