import { plain } from '../../util/text';
import type { KubeReader, Live, Ref } from '../kube';

export interface Binding {
  ref: Ref<'RoleBinding' | 'ClusterRoleBinding'>;
  role: Ref<'Role' | 'ClusterRole'>;
  /** The ServiceAccounts that it names, as `namespace/name`. */
  accounts: string[];
}

function toBinding({ metadata: { name, namespace }, roleRef, subjects = [] }: Live<'RoleBinding'>): Binding {
  const accounts = subjects.flatMap((subject) => {
    if (subject.kind === 'ServiceAccount') return `${subject.namespace ?? namespace}/${subject.name}`;
    return (
      (subject.kind === 'User' && /^system:serviceaccount:(.+):(.+)$/.exec(subject.name)?.slice(1).join('/')) || []
    );
  });
  return {
    ref: { kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding', namespace, name },
    role:
      roleRef.kind === 'Role'
        ? { kind: 'Role', namespace, name: roleRef.name }
        : { kind: 'ClusterRole', name: roleRef.name },
    accounts,
  };
}

/** Every ClusterRoleBinding, and the RoleBindings of one namespace or of all. */
export async function listBindings(kube: KubeReader, namespace?: string): Promise<Binding[]> {
  const lists = await Promise.all([kube.list('ClusterRoleBinding'), kube.list('RoleBinding', { namespace })]);
  return lists.flat().map(toBinding);
}

export const describeBinding = ({ ref, role }: Binding): string =>
  `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ''}${plain(ref.name)} to ${role.kind} ${plain(role.name)}`;
