import type { V1PolicyRule } from '@kubernetes/client-node';
import { isWellFormed } from '../../../findings/well-formed';
import { canonical } from '../../../util/text';
import { API_VERSIONS, includesRight, type Manifest, RBAC_GROUP, type Right, resourcePath } from '../../kube';

export const EVERY_VERB = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection'];

/** A role's rules, where a binding puts them in force: in one namespace, or else everywhere. */
export interface BoundRules {
  namespace?: string;
  rules: V1PolicyRule[];
}

function ruleAllows(rule: V1PolicyRule, right: Right): boolean {
  const { verbs, apiGroups, resources = [], resourceNames = [], nonResourceURLs = [] } = rule;
  const { verb, apiGroup = '', subresource, name = '', nonResourceURL: url } = right;
  const has = (list: string[] = [], item: string): boolean => list.includes('*') || list.includes(item);
  if (!has(verbs, verb)) return false;
  if (url)
    return nonResourceURLs.some((each) => (each.endsWith('*') ? url.startsWith(each.slice(0, -1)) : each === url));
  return (
    has(apiGroups, apiGroup) &&
    (has(resources, resourcePath(right)) || resources.includes(`*/${subresource}`)) &&
    (resourceNames.length === 0 || resourceNames.includes(name))
  );
}

/** As the RBAC authoriser would answer, if these were all that an account had. */
export const rulesAllow = (bound: BoundRules[], right: Right): boolean =>
  bound.some(
    ({ namespace = right.namespace, rules }) =>
      namespace === right.namespace && rules.some((rule) => ruleAllows(rule, right)),
  );

/** One by one, with the verb `*` spelled out. A role's author chooses its words, so odd ones are passed over. */
export function rightsIn({ namespace, rules }: BoundRules): Right[] {
  const rights = rules.flatMap((rule) => {
    const { verbs, apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } = rule;
    const names = resourceNames.length > 0 ? resourceNames : [undefined];
    const objects = apiGroups.flatMap((apiGroup) =>
      resources.flatMap((path) => {
        const [resource, ...rest] = path.split('/');
        const subresource = rest.join('/') || undefined;
        return names.map((name) => ({ apiGroup, resource, subresource, name, namespace }));
      }),
    );
    const urls = namespace ? [] : nonResourceURLs.map((nonResourceURL) => ({ nonResourceURL }));
    return [...objects, ...urls].flatMap((object) =>
      (verbs.includes('*') ? EVERY_VERB : verbs).map((verb): Right => ({ verb, ...object })),
    );
  });
  return rights.filter((right) => isWellFormed({ kind: 'rbac-denied', ...right }));
}

export const isWithinAnother = (right: Right, others: Right[]): boolean =>
  others.some((other) => includesRight(other, right) && !includesRight(right, other));

/** One rule for each resource, in a fixed order. */
export function rulesFor(rights: Right[]): V1PolicyRule[] {
  const rules = new Map<string, V1PolicyRule>();
  for (const right of rights) {
    const object = right.nonResourceURL
      ? { nonResourceURLs: [right.nonResourceURL] }
      : {
          apiGroups: [right.apiGroup ?? ''],
          resources: [resourcePath(right)],
          ...(right.name && { resourceNames: [right.name] }),
        };
    const verbs = new Set(rules.get(canonical(object))?.verbs).add(right.verb);
    rules.set(canonical(object), { ...object, verbs: [...verbs].sort() });
  }
  return [...rules].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule);
}

/** The rules that give some rights, for each scope. The cluster's come first. */
export function rulesByScope(rights: Right[]): BoundRules[] {
  const widest = rights.filter((right) => !isWithinAnother(right, rights));
  return [...new Set(widest.map(({ namespace = '' }) => namespace))].sort().map((scope) => ({
    namespace: scope || undefined,
    rules: rulesFor(widest.filter(({ namespace = '' }) => namespace === scope)),
  }));
}

export function subjectFor(account: string): { kind: string; name: string; namespace?: string } {
  const [namespace, name = ''] = account.split('/');
  return { kind: 'ServiceAccount', name, namespace };
}

/** In `metadata.namespace`, or else cluster-wide. */
export const bindingOf = (
  metadata: Manifest['metadata'],
  { kind, name }: { kind: string; name: string },
  subjects: object[],
): Manifest => ({
  apiVersion: API_VERSIONS.Role,
  kind: metadata.namespace ? 'RoleBinding' : 'ClusterRoleBinding',
  metadata,
  roleRef: { apiGroup: RBAC_GROUP, kind, name },
  subjects,
});

export function roleAndBinding(
  account: string,
  metadata: Manifest['metadata'],
  rules: V1PolicyRule[],
): [Manifest, Manifest] {
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  return [
    { apiVersion: API_VERSIONS.Role, kind, metadata, rules },
    bindingOf({ ...metadata }, { kind, name: metadata.name }, [subjectFor(account)]),
  ];
}
