import * as z from 'zod';
import { includesRight, overlaps, type Right } from '../../engine/kube';
import { unitOfWork } from '../../engine/repairs/rbac/companions';
import { shownRightsOf } from '../../engine/repairs/rbac/describe';
import { describeRight, type Grant, grantsOf } from '../../engine/steps/plan';
import { distinct } from '../../util/text';
import type { Incident } from '../incident/incident';
import { isNamedBy } from '../incident/partial-approval';

const text = z.string();

export const rightViewSchema = z.object({
  description: text,
  namespace: text.optional().describe('Absent if it is cluster-wide'),
  denied: z.boolean().describe('False for one that comes with those that were denied'),
  reason: text.optional().describe('Why it comes with them, or is wider than what was denied'),
  needsOneOf: z.array(text).optional().describe('It is not granted if all of these denied rights are left out'),
  goesWith: z.array(text).optional().describe('It is not granted if any of these other rights is left out'),
});

/** The rights that the engine adds for a denied one. A companion that needs the kind to be managed is in a plan only if it is. */
function companionsOf(denied: Right, { evidence }: Incident): Right[] {
  const denials = evidence.flatMap(({ fact }) =>
    fact.kind === 'rbac-denied' && includesRight(denied, fact) ? { right: fact, deployer: fact.deployer } : [],
  );
  return (denials.length > 0 ? denials : [{ right: denied }])
    .flatMap((denial) => unitOfWork({ ...denial, isManaged: true }))
    .map(({ right }) => right);
}

/** A plan's rights, each with what takes it out of an approval that leaves others out. */
export function rightViewsOf(incident: Incident): z.infer<typeof rightViewSchema>[] {
  const grants = grantsOf(incident.plan);
  const denied = grants.flatMap(({ right, isCompanion }) =>
    isCompanion ? [] : { description: describeRight(right), companions: companionsOf(right, incident) },
  );
  function needsOneOf({ right, isCompanion, reason }: Grant): string[] | undefined {
    if (!isCompanion) return undefined;
    const bringers = denied.filter(({ companions }) => companions.some((each) => includesRight(each, right)));
    // The rest of a role comes with any right that was denied.
    return distinct((reason === 'role' || bringers.length === 0 ? denied : bringers).map((each) => each.description));
  }
  /** A name can cover several rights, such as one verb on the Events of both API groups. */
  function goesWith({ right }: Grant): string[] | undefined {
    const alike = grants
      .map((each) => each.right)
      .filter(({ verb, resource }) => verb === right.verb && resource === right.resource);
    const takesIt = (name: string): boolean => alike.some((each) => isNamedBy(name, each) && overlaps(each, right));
    const names = alike.map(describeRight).filter((name) => name !== describeRight(right) && takesIt(name));
    return names.length > 0 ? distinct(names) : undefined;
  }
  return shownRightsOf(incident.plan).map((shown, at) => {
    const grant = grants[at] as Grant;
    return { ...shown, needsOneOf: needsOneOf(grant), goesWith: goesWith(grant) };
  });
}
