import type { RbacV1Subject } from '@kubernetes/client-node';
import { accountOfUser } from '../../findings/names';
import { plain } from '../../util/text';
import { naming, type Words } from '../../util/words';
import { describeRef, type KubeReader, type Live, type Metadata, type Ref } from '../kube';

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

/** What is cluster-wide, and what is in one namespace or in all. */
export async function readRbac(kube: KubeReader, namespace?: string): Promise<Rbac> {
  const [bindings, ...lists] = await Promise.all([
    listBindings(kube, namespace),
    kube.list('ClusterRole'),
    kube.list('Role', { namespace }),
  ]);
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
