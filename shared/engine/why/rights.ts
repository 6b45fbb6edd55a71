import type { V1PolicyRule } from '@kubernetes/client-node';
import { FIELD_FORMS, groupsOfAccountsIn } from '../../findings/names';
import { groupOf } from '../../graph/table';
import { distinct, plain, some } from '../../util/text';
import { type Binding, isBuiltIn } from '../clues/bindings';
import { isTypo } from '../clues/near-names';
import { readVisibleRbac } from '../graph/api-readers';
import { describeRef, type KubeReader, pathOf, type Ref, type Right } from '../kube';
import { rulesAllow } from '../repairs/rbac/rules';
import type { Link } from './answer';
import type { Cluster } from './cluster';
import { resourcesNamed } from './kinds';
import { didYouMean, nearest } from './nearest';
import type { Sighting } from './sightings';
import { linkTo } from './tree';

// An account's bindings, and a question about one right.

const VERBS = [
  ...['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection'],
  ...['use', 'bind', 'escalate', 'impersonate', 'approve', 'sign', 'attest', 'proxy', '*'],
];
const URL_VERBS = ['get', 'post', 'put', 'patch', 'delete', 'head', 'options', '*'];
/** RBAC knows this one for every kind, and discovery lists it for none. */
const FINALIZERS = 'finalizers';

/** Reads "list pods", "get pods/log", "get secrets/db", "get secrets db" and "get /metrics". With no namespace, it asks about all. */
export async function parseRight(cluster: Cluster, text: string, namespace: string | undefined): Promise<Right> {
  const [given = '', what = '', lastWord, ...rest] = text.trim().split(/\s+/);
  if (!what || rest.length > 0)
    throw new Error(
      `Give the right as "VERB RESOURCE", such as "list pods" or "get secrets/db". "${text}" is not that.`,
    );
  const [verb, isUrl] = [given.toLowerCase(), what.startsWith('/')];
  const verbs = isUrl ? URL_VERBS : VERBS;
  if (!verbs.includes(verb))
    throw new Error(`${given} is not a verb.${didYouMean(nearest(verb, verbs)) || ` These are: ${verbs.join(', ')}.`}`);
  if (isUrl && (lastWord || !FIELD_FORMS.nonResourceURL.test(what)))
    throw new Error(`"${text}" does not name one path.`);
  if (isUrl) return { verb, nonResourceURL: what };

  if (what === '*' && !lastWord) return { verb, apiGroup: '*', resource: '*', namespace };

  const [word = '', ...path] = what.split('/');
  const [served] = await resourcesNamed(cluster, word);
  const { apiVersion, resource, isNamespaced, subresources = [] } = served ?? {};
  const part = path.join('/') || undefined;
  const isSubresource = part !== undefined && [...subresources, FINALIZERS].includes(part);
  if (part && !isSubresource && lastWord)
    throw new Error(`${resource} has no subresource ${part}.${didYouMean(nearest(part, subresources))}`);
  const meant = part && !isSubresource && subresources.find((each) => isTypo(each, part));
  if (meant)
    throw new Error(
      `${resource} has no subresource ${part}.${didYouMean(meant)} To ask about an object of that name, write "${verb} ${word} ${part}".`,
    );
  const name = isSubresource ? lastWord : (part ?? lastWord);
  if (name && !FIELD_FORMS.objectName.test(name)) throw new Error(`"${name}" cannot be the name of an object.`);
  return {
    ...{ verb, apiGroup: groupOf(apiVersion), resource, name },
    ...{ subresource: isSubresource ? part : undefined, namespace: isNamespaced ? namespace : undefined },
  };
}

function groupThatHolds({ subjects }: Binding, { namespace }: Ref<string>): string | undefined {
  const groups = groupsOfAccountsIn(namespace);
  return subjects.find(({ kind, name }) => kind === 'Group' && groups.includes(name))?.name;
}

function whyNotGiven(rules: V1PolicyRule[], namespace: string | undefined, right: Right): string {
  if (rulesAllow([{ rules }], right)) return `allows it only in ${namespace}`;
  const names = distinct(rules.flatMap(({ resourceNames }) => resourceNames ?? [])).filter((name) =>
    rulesAllow([{ namespace, rules }], { ...right, name }),
  );
  return names.length > 0 ? `allows it only for ${some(names.map(plain))}` : 'does not allow it';
}

export interface Bound {
  /** One for each binding, with its role below it. */
  links: Link[];
  /** The bindings that give the right that was asked about. */
  giving: Binding[];
  /** One for each binding whose role does not exist. */
  sightings: Sighting[];
}

/** An account's bindings in the near namespaces and at cluster scope. With `right`, each role says whether it gives that. */
export async function bindingsOf(kube: KubeReader, account: Ref<string>, now: number, right?: Right): Promise<Bound> {
  const { bindings, roles, unread } = await readVisibleRbac(kube);
  const bound: Bound = { links: [], giving: [], sightings: [] };
  for (const binding of bindings) {
    const { ref, role: roleRef, accounts, metadata } = binding;
    const isNamed = accounts.includes(pathOf(account));
    const group = isNamed ? undefined : groupThatHolds(binding, account);
    if (!isNamed && !group) continue;
    const role = roles.find(
      ({ metadata }) => metadata.name === roleRef.name && metadata.namespace === roleRef.namespace,
    );
    const rules = role?.rules ?? [];
    const gives = right !== undefined && rulesAllow([{ namespace: ref.namespace, rules }], right);
    // Kubernetes binds every account to a few roles of its own.
    if (group && isBuiltIn(metadata) && !gives) continue;
    const isMissing = !role && !unread.includes(roleRef.kind);
    const state = role
      ? right && (gives ? 'allows it' : whyNotGiven(rules, ref.namespace, right))
      : isMissing
        ? 'does not exist'
        : 'could not be read';
    bound.links.push(linkTo(ref, { via: group && `as the group ${group}`, children: [linkTo(roleRef, { state })] }));
    if (gives) bound.giving.push(binding);
    if (isMissing && FIELD_FORMS.objectName.test(ref.name))
      bound.sightings.push({
        fact: { kind: 'binding-dangling', namespace: ref.namespace, name: ref.name },
        origin: { source: 'scan', ...ref },
        ...{ firstSeen: now, lastSeen: now, where: `${describeRef(ref)} names the account.` },
      });
  }
  return bound;
}
