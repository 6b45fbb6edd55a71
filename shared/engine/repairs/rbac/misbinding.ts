import type { RbacV1Subject } from '@kubernetes/client-node';
import { FIELD_FORMS } from '../../../findings/names';
import { plain, some } from '../../../util/text';
import { joined, naming } from '../../../util/words';
import {
  aboutBindings,
  accountOfSubject,
  type Binding,
  describeBinding,
  isBuiltIn,
  type Rbac,
  type Role,
  roleRefOf,
} from '../../clues/bindings';
import { releaseOf } from '../../clues/helm';
import { areNearNames } from '../../clues/near-names';
import { additionsOf, type Edit, validEdits } from '../../edits/edit';
import { isGenerated, originOf } from '../../edits/origin';
import type { Manifest } from '../../kube';
import { describeRef, describeScope, type KubeReader, type Live, type Metadata, pathOf, type Right } from '../../kube';
import { isOwn } from '../../steps/step';
import type { Cause } from '../repair';
import { dangerOf, whyNever } from './dangers';
import { type BoundRules, bindingOf, rightsIn, roleAndBinding, rulesAllow, subjectFor } from './rules';

export type Misbinding = Cause & { code: 'binding-subject-missing' | 'binding-misplaced' | 'role-unbound' };

/** Subjects that are asked about, one request each. */
const MAX_SUSPECTS = 10;
/** If one role allows this many kinds that were denied, it is not a coincidence. */
const TELLING_KINDS = 3;
/** A cause is stored with its incident. */
const MAX_BYTES = 48 * 1024;
/** Operators ship these for people, unbound. */
const FOR_PEOPLE = /-(?:editor|viewer|admin|edit|view)(?:-role)?$/;

interface Search {
  account: Live<'ServiceAccount'>;
  /** What it was denied, in one scope. */
  wanted: Right[];
  scope?: string;
  rbac: Rbac;
  kube: KubeReader;
}

export const boundRulesOf = ({ roleAt }: Rbac, { ref, role }: Binding): BoundRules => ({
  namespace: ref.namespace,
  rules: roleAt(role)?.rules ?? [],
});

const countGiven = ({ wanted }: Search, bound: BoundRules): number =>
  wanted.filter((right) => rulesAllow([bound], right)).length;

const givesAll = (search: Search, { rules = [] }: Role): boolean =>
  countGiven(search, { rules }) === search.wanted.length;

/** A role that says "everything" fits any denial, and so explains none. */
const isSpecific = (role: Role | undefined): role is Role =>
  role !== undefined &&
  !isBuiltIn(role.metadata) &&
  !isOwn(role.metadata) &&
  !role.rules?.some(({ apiGroups }) => apiGroups?.includes('*'));

/** Where little but its rules points at a role, one common read is no reason to offer whatever else it holds. */
function isModest({ wanted, scope }: Search, { rules = [] }: Role): boolean {
  const kinds = new Set(wanted.map(({ resource }) => resource));
  const isAsked = ({ resource }: Right): boolean => kinds.has(resource);
  return (
    kinds.size >= TELLING_KINDS ||
    rightsIn({ namespace: scope, rules }).every((right) => isAsked(right) || !(dangerOf(right) ?? whyNever(right)))
  );
}

const hasBindingInScope = ({ account, scope, rbac }: Search): boolean =>
  rbac.bindings.some(
    ({ ref, accounts, metadata }) =>
      accounts.includes(pathOf(account.metadata)) && (ref.namespace ?? scope) === scope && !isOwn(metadata),
  );

const nameOfSubject = (subject: RbacV1Subject, { ref }: Binding): string =>
  accountOfSubject(subject, ref.namespace) ?? `${subject.kind} ${subject.name}`;

/** 2 if a subject is the account but for a slip, 1 if it could have been meant for it, and otherwise 0. */
function likenessOf(subject: RbacV1Subject, binding: Binding, search: Search): number {
  const { name, namespace } = search.account.metadata;
  const [itsNamespace, itsName] = accountOfSubject(subject, binding.ref.namespace)?.split('/') ?? [];
  if (!itsName) return subject.kind === 'User' && subject.name === name && name !== 'default' ? 1 : 0;
  if (itsNamespace === namespace) {
    if (areNearNames(itsName, name)) return 2;
    return name === 'default' || areShippedTogether(binding.metadata, search.account.metadata) ? 1 : 0;
  }
  if (itsName === name) return name === 'default' ? 1 : 2;
  return areNearNames(itsName, name) ? 1 : 0;
}

async function isNobody(kube: KubeReader, subject: string): Promise<boolean> {
  const [namespace = '', name = ''] = subject.split('/');
  if (!FIELD_FORMS.namespace.test(namespace) || !FIELD_FORMS.name.test(name)) return true;
  return !(await kube.get({ kind: 'ServiceAccount', namespace, name }));
}

/**
 * The corrected binding gets a name of its own. Under the old name, applying it would remove any subject or annotation
 * that the binding has gained since.
 */
export function besideOriginal(binding: Manifest, account: string): Manifest {
  const [{ name, namespace }, suffix] = [binding.metadata, `-${account.replace('/', '-')}`];
  return { ...binding, metadata: { name: name.endsWith(suffix) ? name : name + suffix, namespace } };
}

/** Only for a subject that has the account's name, or nearly. Any other may be an account that is yet to come. */
async function subjectEdits(search: Search, bindings: Binding[], wrong: string): Promise<Edit[] | undefined> {
  const { namespace, name } = search.account.metadata;
  const [itsNamespace, itsName = ''] = wrong.split('/');
  const canBeEdited = (binding: Binding): boolean =>
    !isGenerated(binding.metadata) &&
    binding.subjects.some((each) => each.kind === 'ServiceAccount' && nameOfSubject(each, binding) === wrong);
  if (!areNearNames(itsName, name) || !bindings.every(canBeEdited)) return undefined;
  const change = { change: 'subject', from: { namespace: itsNamespace, name: itsName }, to: { namespace, name } };
  const edits: object[] = [];
  for (const { ref, metadata } of bindings) edits.push({ ...change, ...(await originOf(search.kube, ref, metadata)) });
  return validEdits(edits);
}

/** Bindings with the right rules, whose subject is an account that does not exist. */
async function wrongSubject(search: Search): Promise<Misbinding | undefined> {
  const { rbac, kube } = search;
  const account = pathOf(search.account.metadata);
  const isUnbound = !hasBindingInScope(search);
  const others = rbac.bindings.filter(
    (each) => !isBuiltIn(each.metadata) && !isOwn(each.metadata) && !each.accounts.includes(account),
  );
  const suspects = others.flatMap((binding) => {
    const given = countGiven(search, boundRulesOf(rbac, binding));
    const role = rbac.roleAt(binding.role);
    const least = isUnbound && isSpecific(role) && given === search.wanted.length && isModest(search, role) ? 1 : 2;
    return binding.subjects.flatMap((subject) => {
      const likeness = likenessOf(subject, binding, search);
      return given > 0 && likeness >= least ? { name: nameOfSubject(subject, binding), likeness, given } : [];
    });
  });
  suspects.sort((a, b) => b.likeness - a.likeness || b.given - a.given);
  const names = [...new Set(suspects.map(({ name }) => name))].slice(0, MAX_SUSPECTS);
  const absent = await Promise.all(names.map((name) => isNobody(kube, name)));
  const wrong = names.find((_, at) => absent[at]);
  if (!wrong) return undefined;

  // One slip in a chart's namespace is in all of its bindings.
  const all = others.filter((binding) => binding.subjects.some((each) => nameOfSubject(each, binding) === wrong));
  // The fix gives nothing in a namespace that the plan does not show.
  const near = all.filter(({ ref }) =>
    [undefined, search.scope, search.account.metadata.namespace].includes(ref.namespace),
  );
  const further = all.filter((binding) => !near.includes(binding));
  const corrected = ({ ref: { name, namespace }, role }: Binding): Manifest =>
    besideOriginal(bindingOf({ name, namespace }, role, [subjectFor(account)]), account);
  const whom = wrong.startsWith('User ')
    ? `the ${plain(wrong)}, which is no ServiceAccount`
    : `ServiceAccount ${plain(wrong)}, which does not exist`;
  const itsNamespace = wrong.includes('/') ? wrong.split('/', 1) : [];
  return {
    code: 'binding-subject-missing',
    summary: naming(itsNamespace, `${some(near.map(describeBinding))} ${near.length > 1 ? 'name' : 'names'} ${whom}.`),
    note: joined(
      `Correct the subject wherever ${some(near.map(({ ref }) => plain(describeRef(ref))))} comes from.`,
      'Or apply this YAML, which adds the same binding for the right account beside it.',
      further.length > 0 &&
        aboutBindings(further, `It leaves out ${some(further.map(describeBinding))}, with the same subject.`),
    ),
    manifests: near.map(corrected),
    edits: absent.filter(Boolean).length === 1 ? await subjectEdits(search, near, wrong) : undefined,
    gives: near.map((binding) => boundRulesOf(rbac, binding)),
  };
}

/** What gives a role's rules to the account in the scope of its denial. */
async function boundInScope(
  { account, scope, kube }: Search,
  role: Role,
  name: string,
): Promise<Pick<Cause, 'manifests' | 'edits' | 'gives'>> {
  const [path, metadata, { rules = [] }] = [pathOf(account.metadata), { name, namespace: scope }, role];
  const isUsableThere = (role.metadata.namespace ?? scope) === scope;
  const ref = roleRefOf(role.metadata);
  const manifests = isUsableThere
    ? [bindingOf(metadata, ref, [subjectFor(path)])]
    : roleAndBinding(path, metadata, rules);
  const edits = additionsOf(manifests, await originOf(kube, ref, role.metadata));
  return { manifests, edits, gives: [{ namespace: scope, rules }] };
}

/** A name that takes the place of no other binding or role. */
function freeName({ account, scope, rbac }: Search, wanted: string): string {
  const isTaken = (name: string): boolean =>
    rbac.bindings.some(({ ref }) => ref.name === name && ref.namespace === scope) ||
    (scope !== undefined && rbac.roleAt({ kind: 'Role', namespace: scope, name }) !== undefined);
  const { namespace, name } = account.metadata;
  return isTaken(wanted) ? `${wanted}-${namespace}-${name}` : wanted;
}

/** The account's own binding, with the right rules, in force somewhere else. */
async function wrongNamespace(search: Search): Promise<Misbinding | undefined> {
  const { account, scope, rbac } = search;
  if (hasBindingInScope(search)) return undefined;
  for (const binding of rbac.bindings.filter(({ accounts }) => accounts.includes(pathOf(account.metadata)))) {
    const role = rbac.roleAt(binding.role);
    // A Role beside a denial at cluster scope is an install that was meant for one namespace.
    if (!isSpecific(role) || !givesAll(search, role) || (!scope && role.metadata.namespace)) continue;
    // An account that works at home, and makes one call elsewhere, was not meant to have its whole role there.
    if (scope !== account.metadata.namespace && !isModest(search, role)) continue;
    return {
      code: 'binding-misplaced',
      summary: aboutBindings(
        [binding],
        `${describeBinding(binding)} gives these rights only in ${binding.ref.namespace}.`,
      ),
      note: `If the account is meant to work ${describeScope(scope)}, bind it there too.`,
      ...(await boundInScope(search, role, freeName(search, binding.ref.name))),
    };
  }
  return undefined;
}

/** The account's own RoleBinding names a Role that its namespace lacks, and that is where the account was denied. */
async function besideNoRole(search: Search): Promise<Misbinding | undefined> {
  const { account, scope, rbac } = search;
  for (const binding of rbac.bindings.filter(({ accounts }) => accounts.includes(pathOf(account.metadata)))) {
    if (!scope || binding.role.kind !== 'Role' || rbac.roleAt(binding.role)) continue;
    const role = rbac.roleAt({ ...binding.role, namespace: scope });
    if (!isSpecific(role) || countGiven(search, { rules: role.rules ?? [] }) === 0) continue;
    const described = plain(describeRef(binding.ref));
    return {
      code: 'binding-misplaced',
      summary: aboutBindings(
        [binding],
        `${described} names the Role ${plain(role.metadata.name)}, which is not in ${binding.ref.namespace} but in ${scope}. The binding belongs in ${scope}.`,
      ),
      note: joined(
        'A RoleBinding can use only a Role of its own namespace.',
        aboutBindings([binding], `Set metadata.namespace to ${scope} wherever ${described} comes from.`),
      ),
      ...(await boundInScope(search, role, freeName(search, binding.ref.name))),
    };
  }
  return undefined;
}

function areShippedTogether(role: Metadata, account: Metadata): boolean {
  const [name = '', accountName = ''] = [role.name, account.name];
  const marks = ({ labels = {}, ...rest }: Metadata): string | undefined =>
    releaseOf(rest)?.name ?? labels['app.kubernetes.io/instance'];
  return (
    areNearNames(name, accountName) ||
    (accountName !== 'default' && `-${name}-`.includes(`-${accountName}-`)) ||
    (marks(role) !== undefined && marks(role) === marks(account))
  );
}

/** A role with the right rules that came with the account, and that nothing binds. */
async function unboundRole(search: Search): Promise<Misbinding | undefined> {
  const { account, scope, rbac } = search;
  const bound = new Set(rbac.bindings.map(({ role }) => describeRef(role)));
  const isMeant = (role: Role): boolean =>
    areShippedTogether(role.metadata, account.metadata) ||
    (role.metadata.namespace === account.metadata.namespace &&
      givesAll(search, role) &&
      !hasBindingInScope(search) &&
      isModest(search, role));
  const isAggregated = ({ metadata: { labels = {} } }: Role): boolean =>
    Object.keys(labels).some((label) => label.includes('aggregate'));
  const given = ({ rules = [] }: Role): number => countGiven(search, { rules });
  const [role] = rbac.roles
    .filter((each) => (each.metadata.namespace ?? scope) === scope && !bound.has(describeRef(roleRefOf(each.metadata))))
    .filter((each) => isSpecific(each) && !isAggregated(each) && !FOR_PEOPLE.test(each.metadata.name))
    .filter((each) => given(each) > 0 && isMeant(each))
    .sort((a, b) => given(b) - given(a));
  if (!role) return undefined;
  const isNameFree = !rbac.bindings.some(({ ref }) => ref.name === role.metadata.name && ref.namespace === scope);
  const described = plain(describeRef(roleRefOf(role.metadata)));
  return {
    code: 'role-unbound',
    summary: `${described} has these rights, and nothing binds it.`,
    note: `Add this binding beside ${described}.`,
    ...(await boundInScope(search, role, isNameFree ? role.metadata.name : freeName(search, role.metadata.name))),
  };
}

/** The binding or role that was meant to give the account what it was denied, if there is one. */
export async function findMisbinding(search: Search): Promise<Misbinding | undefined> {
  const found =
    (await wrongSubject(search)) ??
    (await besideNoRole(search)) ??
    (await wrongNamespace(search)) ??
    (await unboundRole(search));
  if (!found || JSON.stringify(found).length <= MAX_BYTES) return found;
  const withoutEdits = { ...found, edits: undefined };
  return JSON.stringify(withoutEdits).length <= MAX_BYTES
    ? withoutEdits
    : { ...withoutEdits, manifests: [], gives: [] };
}
