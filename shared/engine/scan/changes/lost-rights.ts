import type { V1PolicyRule } from '@kubernetes/client-node';
import { canonical } from '../../../util/text';
import { describeRef, type Right } from '../../kube';
import { describeRight } from '../../kube/describe-rights';
import { EVERY_VERB, rulesAllow } from '../../repairs/rbac/rules';
import { keyOf } from '../inventory';
import type { Change } from './change';
import type { Grant } from './grants';

// What one grant gave that no other gives after a change.

/** A rule stands for the product of its lists, which a small manifest can make huge. */
const MAX_RIGHTS_IN_RULE = 20_000;
/** No cluster has served this group since Kubernetes 1.22. */
const RETIRED_GROUP = 'extensions';

/** Unlike the rights that a repair may grant, these keep their wildcards: to narrow `*` is to lose something. */
function* rightsOf(rule: V1PolicyRule, namespace: string | undefined): Generator<Right> {
  const { apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } = rule;
  const verbs = rule.verbs.includes('*') ? EVERY_VERB : rule.verbs;
  for (const apiGroup of apiGroups.filter((group) => group !== RETIRED_GROUP))
    for (const path of resources) {
      const [resource, subresource] = path.split('/');
      for (const name of resourceNames.length > 0 ? resourceNames : [undefined])
        for (const verb of verbs) yield { verb, apiGroup, resource, subresource, name, namespace };
    }
  for (const nonResourceURL of namespace ? [] : nonResourceURLs)
    for (const verb of rule.verbs) yield { verb, nonResourceURL };
}

/** A right to one object, or within one namespace, is of no use once the change has removed that too. */
function hasLostItsObject({ before, after }: Change, { resource, name, namespace }: Right): boolean {
  const kind = resource === 'secrets' ? 'Secret' : resource === 'configmaps' ? 'ConfigMap' : undefined;
  const object = kind && name ? { kind, namespace, name } : undefined;
  const space = namespace ? { kind: 'Namespace', name: namespace } : undefined;
  const isMade = object && after.hasProduct(object.name);
  return [isMade ? undefined : object, space].some((ref) => ref && before.find(ref) && !after.find(ref));
}

/** One phrase for each resource, such as "list, watch pods in shop". */
function describeRights(rights: Right[]): string[] {
  const verbs = new Map<string, Set<string>>();
  for (const right of rights) {
    const where = right.nonResourceURL ? '' : right.namespace ? ` in ${right.namespace}` : ' cluster-wide';
    const what = describeRight({ ...right, verb: '' }) + where;
    verbs.set(what, (verbs.get(what) ?? new Set<string>()).add(right.verb));
  }
  return [...verbs].map(([what, each]) => [...each].join(', ') + what);
}

/** In words. `kept` is all that the holder is granted after the change. */
export function lostRights(change: Change, grant: Grant, kept: Grant[]): string[] {
  const asWide = kept.filter(({ namespace }) => !namespace || namespace === grant.namespace);
  if (grant.isUnknown) {
    const { role, namespace } = grant;
    const isKept =
      asWide.some((each) => keyOf(each.role) === keyOf(role)) ||
      rulesAllow(asWide, { verb: '*', apiGroup: '*', resource: '*', namespace });
    const gaveNothing = change.knows?.(role.kind, role.namespace);
    return isKept || gaveNothing || hasLostItsObject(change, { verb: '*', namespace })
      ? []
      : [`do what ${describeRef(role)} allows`];
  }
  if (asWide.some(({ rules }) => rules === grant.rules)) return [];
  const unchanged = new Set(asWide.flatMap(({ rules }) => rules.map(canonical)));
  const lost: Right[] = [];
  for (const rule of grant.rules.filter((each) => !unchanged.has(canonical(each)))) {
    let count = 0;
    for (const right of rightsOf(rule, grant.namespace)) {
      if (++count > MAX_RIGHTS_IN_RULE) return [...describeRights(lost), 'perhaps more of a very large rule'];
      if (!rulesAllow(asWide, right) && !hasLostItsObject(change, right)) lost.push(right);
    }
  }
  return describeRights(lost);
}
