import type { V1PolicyRule } from '@kubernetes/client-node';
import * as z from 'zod';
import { canonical, digest } from '../../../util/text';
import { additionsOf, type Edit, editedSchema } from '../../edits/edit';
import type { Manifest, Right } from '../../kube';
import { namespaceName, ruleSchema } from '../../protocol/parts';
import { whyNever } from './dangers';
import { type BoundRules, EVERY_VERB, rightsIn, roleAndBinding, rulesByScope } from './rules';

// Turns rights into edits. It reads no cluster, so the back end can do it again when an incident's rights change.

const ownRoleSchema = editedSchema.extend({
  /** Where the account has the role's rules. It is absent for the whole cluster. */
  scope: namespaceName.optional(),
  has: z.array(ruleSchema).max(200),
  isOfSameRelease: z.boolean(),
});

export const rulePlacesSchema = z.object({
  /** The roles that only this account uses. */
  roles: z.array(ownRoleSchema).max(10),
  /** What a new role should be written next to. */
  beside: editedSchema.optional(),
});

export type OwnRole = Omit<z.infer<typeof ownRoleSchema>, 'has'> & { has: V1PolicyRule[] };
export type RulePlaces = Omit<z.infer<typeof rulePlacesSchema>, 'roles'> & { roles: OwnRole[] };

/** Whether some rules give a right that fleetmend never grants. */
export const givesNever = (bound: BoundRules[]): boolean =>
  bound.some(({ namespace, rules }) =>
    rightsIn({ namespace, rules: rules.map(({ resourceNames, ...rule }) => rule) }).some(whyNever),
  );

export function newRoleFor(account: string, { namespace, rules }: BoundRules): Manifest[] {
  const name = `${account.split('/')[1]?.slice(0, 200)}-${digest([account, rules], 6)}`;
  return roleAndBinding(account, { name, namespace }, rules);
}

/** As a person would write them: resources with the same verbs share a rule, and reads come before writes. */
function tidied(rules: V1PolicyRule[]): V1PolicyRule[] {
  const rankOf = (verb: string): number => (EVERY_VERB.includes(verb) ? EVERY_VERB.indexOf(verb) : EVERY_VERB.length);
  const merged = new Map<string, V1PolicyRule>();
  for (const rule of rules) {
    const key = canonical({ ...rule, resources: undefined });
    const resources = [...(merged.get(key)?.resources ?? []), ...(rule.resources ?? [])];
    const verbs = rule.verbs.toSorted((a, b) => rankOf(a) - rankOf(b));
    merged.set(key, { ...rule, ...(rule.resources && { resources }), verbs });
  }
  return [...merged.values()];
}

/** The roles that fit a rule best. More than one is left if nothing tells them apart. */
function bestRolesFor({ apiGroups = [], resources = [] }: V1PolicyRule, roles: OwnRole[]): OwnRole[] {
  const inGroup = ({ has }: OwnRole): V1PolicyRule[] =>
    has.filter((rule) => rule.apiGroups?.some((group) => apiGroups.includes(group)));
  const isSameResource = (path: string): boolean => resources.some((each) => each.split('/')[0] === path.split('/')[0]);
  const grounds = [
    (role: OwnRole) => role.isOfSameRelease,
    (role: OwnRole) => inGroup(role).some((rule) => rule.resources?.some(isSameResource)),
    (role: OwnRole) => inGroup(role).length > 0,
  ];
  return grounds.reduce((left, ground) => (left.some(ground) ? left.filter(ground) : left), roles);
}

/** `rivals` are roles that fit equally well. Only a person can choose between them, so there are no edits then. */
type RuleEdits = { edits?: Edit[]; rivals?: OwnRole[] };

export function editsGiving(account: string, rights: Right[], { roles, beside }: RulePlaces): RuleEdits {
  if (rights.some(whyNever)) return {};
  const edits: Edit[] = [];
  for (const bound of rulesByScope(rights)) {
    const inScope = roles.filter(({ scope }) => scope === bound.namespace);
    if (inScope.length === 0) {
      const additions = additionsOf(newRoleFor(account, bound), beside);
      if (!additions) return {};
      edits.push(...additions);
      continue;
    }
    const choices = bound.rules.map((rule) => bestRolesFor(rule, inScope));
    const rivals = choices.find(({ length }) => length > 1);
    if (rivals) return { rivals };
    for (const role of inScope) {
      const rules = tidied(bound.rules.filter((_, at) => choices[at]?.[0] === role));
      const { object, chart, has } = role;
      if (rules.length > 0) edits.push({ change: 'add-rules', object, chart, rules, has } as Edit);
    }
  }
  return { edits };
}
