import { canonical } from '../../../util/text';
import { includesRight, overlaps, type Right } from '../../kube';
import type { Grant } from '../../steps/plan';
import type { Inspection } from '../repair';
import { type Denial, unitOfWork } from './companions';
import { whyNever } from './dangers';
import { isWithinAnother } from './rules';

type Rejections = Pick<Inspection, 'rejectedRights' | 'rejectedElsewhere' | 'leftOut' | 'shown'>;

export const rejectionsAmong = ({ rejectedElsewhere }: Rejections, applies: (rejected: Right) => boolean): string[] =>
  rejectedElsewhere
    .filter(({ rights }) => rights.some(applies))
    .map(({ incident, by }) => `${by} said no in incident ${incident}`);

/** Each right once. One that takes in a denied right stands for that. */
function merged(grants: Grant[]): Grant[] {
  const rights = grants.map(({ right }) => right);
  const widest = new Map<string, Grant>();
  for (const grant of grants.filter(({ right }) => !isWithinAnother(right, rights))) {
    const key = canonical({ ...grant.right, apiGroup: grant.right.apiGroup || undefined });
    const isDenied = grants.some(({ right, isCompanion }) => !isCompanion && includesRight(grant.right, right));
    if (!widest.has(key)) widest.set(key, { ...grant, isCompanion: isDenied ? undefined : true });
  }
  return [...widest.values()];
}

export interface Request {
  denials: Denial[];
  /** The rights of a role that the account was meant to have. */
  meant?: Right[];
  /** Whether the account has a right already, so that it need not come with another. */
  isHeld?(right: Right): boolean;
}

function grantsWithout({ denials, meant = [], isHeld }: Request, isRefused: (grant: Grant) => boolean): Grant[] {
  const units = denials.map(unitOfWork).filter(([own]) => !isRefused(own));
  if (units.length === 0) return [];
  const companions = [
    ...meant.map((right): Grant => ({ right, reason: 'role', isCompanion: true })),
    ...units.flatMap(([, ...rest]) => rest),
  ];
  return merged([
    ...units.map(([own]) => own),
    ...companions.filter((grant) => !whyNever(grant.right) && !isRefused(grant) && !isHeld?.(grant.right)),
  ]);
}

/** What to grant for some denials. A right that a person has said no to is left out, and so is what comes with it. */
export function grantsFor(request: Request, rejections: Rejections): Grant[] {
  const { rejectedRights, leftOut, shown } = rejections;
  const isBarred = ({ right, isCompanion }: Grant): boolean =>
    rejectionsAmong(rejections, (each) => (isCompanion ? overlaps : includesRight)(right, each)).length > 0;
  const grantsBesides = (rights: Right[]): Grant[] =>
    grantsWithout(request, (grant) => isBarred(grant) || rights.some((each) => overlaps(each, grant.right)));
  // With nothing else to ask for, the rejected rights are the plan, so that a person can still lift the rejection.
  // Those that an approver left out come back last of all.
  const grants =
    [[...rejectedRights, ...leftOut], leftOut, []].map(grantsBesides).find(({ length }) => length > 0) ?? [];
  const asShown = grants.filter(({ right }) => shown?.rights.some((each) => includesRight(each, right)));
  // A plan that waits is not changed only to add a read, and an approved one not to add any companion.
  const canWait = ({ isCompanion, reason }: Grant): boolean =>
    Boolean(isCompanion && (shown?.isApproved || reason === 'reading'));
  return grants.every((grant) => asShown.includes(grant) || canWait(grant)) ? asShown : grants;
}
