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
  narrower: z
    .array(z.object({ description: text, comesWith: text }))
    .optional()
    .describe('Parts of it that are granted even without "needsOneOf", each with the denied right that it comes with'),
});

/** What the engine grants for the denials that a right stands for. A companion that needs the kind to be managed is in a plan only if it is. */
function unitsOf({ right, reason }: Grant, { evidence }: Incident): Right[] {
  const denials = evidence.flatMap(({ fact }) =>
    fact.kind === 'rbac-denied' && includesRight(right, fact) ? { right: fact, deployer: fact.deployer } : [],
  );
  return (denials.length > 0 ? denials : [{ right }])
    .flatMap((denial) => unitOfWork({ ...denial, isManaged: true, isOneOfSeveral: reason === 'several-names' }))
    .map((grant) => grant.right);
}

/** A plan's rights, each with what takes it out of an approval that leaves others out. */
export function rightViewsOf(incident: Incident): z.infer<typeof rightViewSchema>[] {
  const grants = grantsOf(incident.plan);
  const denied = grants.flatMap((grant) =>
    grant.isCompanion ? [] : { description: describeRight(grant.right), brings: unitsOf(grant, incident) },
  );
  /** A right that was denied for one object needs others too, if it is only through them that it covers all objects. */
  function needsOneOf({ right, isCompanion, reason }: Grant): string[] | undefined {
    const bringers = denied.filter(({ brings }) => brings.some((each) => includesRight(each, right)));
    // The rest of a role comes with any right that was denied.
    const names = distinct(
      (reason === 'role' || bringers.length === 0 ? denied : bringers).map((each) => each.description),
    );
    return !isCompanion && names.includes(describeRight(right)) ? undefined : names;
  }
  function narrower({ right }: Grant): { description: string; comesWith: string }[] | undefined {
    const parts = denied.flatMap(({ description: comesWith, brings }) => {
      const within = brings.filter((each) => includesRight(right, each) && !includesRight(each, right));
      return distinct(within.map(describeRight)).map((description) => ({ description, comesWith }));
    });
    return parts.length > 0 ? parts : undefined;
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
    const needs = needsOneOf(grant);
    return { ...shown, needsOneOf: needs, goesWith: goesWith(grant), narrower: needs && narrower(grant) };
  });
}
