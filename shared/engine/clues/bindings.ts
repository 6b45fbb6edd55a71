import type { RbacV1Subject } from '@kubernetes/client-node';
import { accountOfUser } from '../../findings/names';
import { plain } from '../../util/text';
import { naming, type Words } from '../../util/words';
import { collect, describeRef, hasStatus, type KubeReader, type Live, type Metadata, type Ref } from '../kube';

/** In a cluster whose RBAC is too large to hold, this many namespaces are read one by one. */
const MAX_NAMESPACES = 10;

export interface Binding {
  ref: Ref<'RoleBinding' | 'ClusterRoleBinding'>;
  role: Ref<'Role' | 'ClusterRole'>;
  metadata: Metadata;
  subjects: RbacV1Subject[];
  /** The ServiceAccounts that it names, as `namespace/name`. */
  accounts: string[];
}

export type Role = Live<'ClusterRole'>;

/** A cluster's bindings and roles, as read at one moment. */
export interface Rbac {
  bindings: Binding[];
  roles: Role[];
  roleAt(ref: Ref): Role | undefined;
  /** Set if it has the bindings of every namespace. */
  isWhole?: boolean;
}

/** `namespace` is the binding's, which a subject that gives none takes. */
export function accountOfSubject(
  { kind, name, namespace: its }: RbacV1Subject,
  namespace?: string,
): string | undefined {
  if (kind === 'ServiceAccount') return `${its || namespace}/${name}`;
  return kind === 'User' ? accountOfUser(name) : undefined;
}

type Named = Omit<Ref, 'kind'>;

/** With no namespace, a role or a binding is of the cluster-wide kind. */
export const roleRefOf = ({ namespace, name }: Named): Binding['role'] => ({
  kind: namespace ? 'Role' : 'ClusterRole',
  namespace,
  name,
});

export const bindingRefOf = ({ namespace, name }: Named): Binding['ref'] => ({
  kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
  namespace,
  name,
});

export function toBinding({ metadata, roleRef, subjects = [] }: Live<'RoleBinding'>): Binding {
  const { namespace } = metadata;
  return {
    ref: bindingRefOf(metadata),
    role:
      roleRef.kind === 'Role'
        ? { kind: 'Role', namespace, name: roleRef.name }
        : { kind: 'ClusterRole', name: roleRef.name },
    metadata,
    subjects,
    accounts: subjects.flatMap((subject) => accountOfSubject(subject, namespace) ?? []),
  };
}

/** Inspections that share a list share these too, or each would hold a copy of the cluster's RBAC. */
const converted = new WeakMap<object, Binding>();

/** Every ClusterRoleBinding, and the RoleBindings of one namespace or of all. */
export async function listBindings(kube: KubeReader, namespace?: string): Promise<Binding[]> {
  const lists = await Promise.all([kube.list('ClusterRoleBinding'), kube.list('RoleBinding', { namespace })]);
  return lists.flat().map((live) => {
    const binding = converted.get(live) ?? toBinding(live);
    converted.set(live, binding);
    return binding;
  });
}

/** Nothing if the list is too large to hold. */
const unlessTooLarge = <T>(read: Promise<T>): Promise<T | undefined> =>
  read.catch((error) => (hasStatus(error, 413) ? undefined : Promise.reject(error)));

/** For each account, the namespaces of the RoleBindings that name it. It takes a small share of the bindings' own memory. */
async function indexBindings(kube: KubeReader): Promise<Partial<Record<string, string[]>>> {
  const index: Partial<Record<string, string[]>> = {};
  for await (const live of kube.stream('RoleBinding')) {
    const { ref, accounts } = toBinding(live);
    for (const account of accounts) {
      const known = index[account] ?? [];
      // The list comes in the order of namespaces.
      if (ref.namespace && known.at(-1) !== ref.namespace && known.length <= MAX_NAMESPACES)
        index[account] = known.concat(ref.namespace);
    }
  }
  return index;
}

async function namespacesBinding(kube: KubeReader, accounts: string[]): Promise<string[]> {
  const index = await (kube.share?.('bound accounts', () => indexBindings(kube)) ?? indexBindings(kube));
  return [...new Set(accounts.flatMap((account) => index[account] ?? []))];
}

/** Every binding that names one of the accounts, which are given as `namespace/name`. */
export async function bindingsNaming(kube: KubeReader, accounts: string[]): Promise<Binding[]> {
  const wanted = new Set(accounts);
  const namesOne = (binding: Binding): boolean => binding.accounts.some((each) => wanted.has(each));
  const all = await unlessTooLarge(listBindings(kube));
  if (all) return all.filter(namesOne);
  const namespaces = await namespacesBinding(kube, accounts);
  const lists = [
    kube.stream('ClusterRoleBinding'),
    ...(namespaces.length > MAX_NAMESPACES ? [undefined] : namespaces).map((namespace) =>
      kube.stream('RoleBinding', { namespace }),
    ),
  ];
  const found = await Promise.all(lists.map((list) => collect(list, (live) => namesOne(toBinding(live)))));
  return found.flat().map(toBinding);
}

/** What is cluster-wide, and what is in one namespace or in all. */
export async function readRbac(kube: KubeReader, namespace?: string): Promise<Rbac> {
  // One after the other, so that no roles are read in vain if the bindings are too many.
  const bindings = await listBindings(kube, namespace);
  const roles = await Promise.all([kube.list('ClusterRole'), kube.list('Role', { namespace })]);
  return { ...toRbac(bindings, roles), isWhole: !namespace && !kube.isPartial };
}

/**
 * All of a cluster's RBAC, if that can be held. Otherwise what is cluster-wide, what is in `namespaces` and the account's
 * own namespace, and what is in the first few others in which the account is bound.
 */
export async function readRbacAround(
  kube: KubeReader,
  account: string,
  namespaces: (string | undefined)[],
): Promise<Rbac> {
  const all = await unlessTooLarge(readRbac(kube));
  if (all) return all;
  const elsewhere = (await namespacesBinding(kube, [account])).slice(0, MAX_NAMESPACES);
  const near = [...new Set([...account.split('/', 1), ...namespaces, ...elsewhere])].filter(Boolean);
  const bindings = [await kube.list('ClusterRoleBinding')];
  const roles = [await kube.list('ClusterRole')];
  for (const namespace of near) {
    bindings.push(await kube.list('RoleBinding', { namespace }));
    roles.push(await kube.list('Role', { namespace }));
  }
  return toRbac(bindings.flat().map(toBinding), roles);
}

function toRbac(bindings: Binding[], lists: Role[][]): Rbac {
  // A role that aggregates nothing yet has null for its rules.
  const roles: Role[] = lists.flat().map((role) => (role.rules ? role : { ...role, rules: [] }));
  const byNamespace = new Map<string | undefined, Map<string, Role>>();
  for (const role of roles) {
    const { namespace, name } = role.metadata;
    byNamespace.set(namespace, (byNamespace.get(namespace) ?? new Map()).set(name, role));
  }
  return { bindings, roles, roleAt: ({ namespace, name }) => byNamespace.get(namespace)?.get(name) };
}

/** Kubernetes' own roles and bindings. Many are unbound, or name accounts that do not exist, by design. */
export const isBuiltIn = ({ name = '', labels = {} }: Metadata): boolean =>
  'kubernetes.io/bootstrapping' in labels || name.startsWith('system:');

/** Marks a sentence that names these bindings. */
export const aboutBindings = (bindings: Binding[], text: string): Words =>
  naming(
    bindings.map(({ ref }) => ref.namespace),
    text,
  );

export const describeBinding = ({ ref, role }: Binding): string =>
  `${plain(describeRef(ref))} to ${role.kind} ${plain(role.name)}`;
