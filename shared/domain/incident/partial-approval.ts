import { includesRight, overlaps, type Right, resourcePath } from '../../engine/kube';
import { describeRight, grantsOf, type Plan, rightsOf } from '../../engine/steps/plan';
import { distinct, plain, some } from '../../util/text';
import { Problem } from '../errors';

/** A right is named as a plan shows it, with or without its verb, its API group and its object. */
function namesOf(right: Right): string[] {
  const forms = [right, { ...right, name: undefined }, { ...right, apiGroup: undefined }];
  const described = forms.map((each) => describeRight(each).slice(right.verb.length + 1));
  const objects = [...described.map((each) => each.replaceAll('"', '')), resourcePath(right)];
  return objects.flatMap((object) => [object, `${right.verb} ${object}`]);
}

export const isNamedBy = (name: string, right: Right): boolean =>
  namesOf(right).includes(name.replaceAll('"', '').trim().replace(/\s+/g, ' '));

/** The rights of a plan that an approver has named, to leave them out. Nothing if each is out already, among `rejected`. */
export function rightsLeftOut(plan: Plan | undefined, names: string[], rejected: Right[]): Right[] | undefined {
  const rights = rightsOf(plan);
  if (rights.length === 0) throw new Problem(400, 'Its plan grants no rights, so none can be left out.');
  const leftOut = names.flatMap((name) => {
    const isNamed = (right: Right): boolean => isNamedBy(name, right);
    if (rights.some(isNamed) || rejected.some(isNamed)) return rights.filter(isNamed);
    const known = some(distinct(rights.map(describeRight)), 30);
    throw new Problem(400, `The plan has no right "${plain(name)}". It has: ${known}.`);
  });
  if (grantsOf(plan).every(({ right, isCompanion }) => isCompanion || leftOut.some((each) => overlaps(each, right))))
    throw new Problem(400, 'That leaves out every right that was denied. To grant none of them, reject the plan.');
  return leftOut.length > 0 ? distinct(leftOut) : undefined;
}

/** The approval as it holds for a plan, if it does. One that left rights out holds for what remains of the plan shown. */
export function forPlan<T extends { planHash: string; leftOut?: Right[] }>(
  plan: Plan | undefined,
  approval: T,
  shown: Plan | undefined,
): T | undefined {
  if (!plan) return undefined;
  const { planHash, leftOut } = approval;
  if (!leftOut) return planHash === plan.hash ? approval : undefined;
  const isApproved = (right: Right): boolean =>
    rightsOf(shown).some((each) => includesRight(each, right)) && !leftOut.some((each) => overlaps(each, right));
  return planHash === shown?.hash && rightsOf(plan).every(isApproved)
    ? { ...approval, planHash: plan.hash }
    : undefined;
}
