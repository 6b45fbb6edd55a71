import pMap from 'p-map';
import { distinct, plain } from '../../util/text';
import { accountOfSubject, type Binding, toBinding } from '../clues/bindings';
import { ifReadable } from '../clues/readable';
import { describeRef, type KubeReader, type Live, type Ref } from '../kube';
import { selects } from '../kube/label-selector';
import { type User, type Users, usersOf } from './users';

// The users of a role or a binding: its subjects, and the workloads that run as them.

const READS_AT_ONCE = 4;

export async function usersOfBindings(kube: KubeReader, bindings: Binding[]): Promise<Users> {
  const subjects = bindings.flatMap(({ ref, subjects }) =>
    subjects.map((subject): User => {
      const [namespace, name] = accountOfSubject(subject, ref.namespace)?.split('/') ?? [];
      const who = name ? { kind: 'ServiceAccount', namespace, name } : { kind: subject.kind, name: subject.name };
      return { ...who, via: `subject of ${plain(describeRef(ref))}` };
    }),
  );
  const accounts = distinct(subjects.filter(({ kind }) => kind === 'ServiceAccount').map(({ via, ...ref }) => ref));
  const found = await pMap(accounts, (account) => usersOf(kube, account), { concurrency: READS_AT_ONCE });
  const workloads = found.flatMap(({ users }, at) =>
    users
      .filter(({ kind }) => kind !== 'Secret' && !kind.endsWith('RoleBinding'))
      .map((user) => ({ ...user, via: `runs as ServiceAccount ${accounts[at]?.name}` })),
  );
  return { users: [...subjects, ...workloads], unreadKinds: found.flatMap(({ unreadKinds }) => unreadKinds) };
}

/** The ClusterRoles that take this one's rules into their own. */
async function aggregating(kube: KubeReader, name: string): Promise<Live<'ClusterRole'>[] | undefined> {
  const roles = await ifReadable(kube.list('ClusterRole'));
  const { labels = {} } = roles?.find(({ metadata }) => metadata.name === name)?.metadata ?? {};
  return roles?.filter(
    ({ aggregationRule, metadata }) =>
      metadata.name !== name && aggregationRule?.clusterRoleSelectors?.some((selector) => selects(selector, labels)),
  );
}

export async function usersOfRole(kube: KubeReader, role: Ref<string>): Promise<Users> {
  const isClusterRole = role.kind === 'ClusterRole';
  const [local, wide, larger] = await Promise.all([
    ifReadable(kube.list('RoleBinding', { namespace: role.namespace })),
    isClusterRole ? ifReadable(kube.list('ClusterRoleBinding')) : [],
    isClusterRole ? aggregating(kube, role.name) : [],
  ]);
  const bindings = [...(wide ?? []), ...(local ?? [])]
    .map(toBinding)
    .filter((each) => each.role.kind === role.kind && each.role.name === role.name);
  const bound = await usersOfBindings(kube, bindings);
  const unread = Object.entries({ RoleBinding: local, ClusterRoleBinding: wide, ClusterRole: larger });
  return {
    users: [
      ...bindings.map(({ ref }) => ({ ...ref, via: 'binds it' })),
      ...(larger ?? []).map(({ metadata: { name } }) => ({ kind: 'ClusterRole', name, via: 'aggregates its rules' })),
      ...bound.users,
    ],
    unreadKinds: [...unread.flatMap(([kind, list]) => (list ? [] : kind)), ...bound.unreadKinds],
  };
}
