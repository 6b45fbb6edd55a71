import { workloadOf } from '../../findings/pods';
import { distinct } from '../../util/text';
import { ifReadable } from '../clues/readable';
import { readUsesOf, type Use } from '../graph/around';
import { collect, describeRef, type KubeReader, type Metadata, type Ref } from '../kube';
import { describeUse } from './references';

// Turns the references to an object into a list of its users.

export interface User extends Ref<string> {
  /** How it uses the object. */
  via: string;
  /** Set if it can do without the object. */
  isOptional?: true;
  /** Set if it is suspended or scaled to 0. */
  isIdle?: true;
  /** For a Secret: its pods that keep the old value after a rotation, until they are restarted. */
  podsToRestart?: string[];
  /** For an account that may read a Secret through the API: whether its role names the Secret, or covers many. */
  reach?: 'name' | 'namespace' | 'cluster';
}

export interface Users {
  users: User[];
  /** The kinds that could not be read. */
  unreadKinds: string[];
}

/** A variable is set once, and the kubelet never updates a file that is mounted by subPath. */
const isReadOnce = ({ how, mounts = [] }: Use<string>): boolean =>
  how === 'variable' || mounts.some(({ subPath }) => subPath);

function readsKey({ keys, mounts = [] }: Use<string>, key: string): boolean {
  const mountsOnlyOthers = mounts.length > 0 && mounts.every((mount) => mount.key !== undefined && mount.key !== key);
  return (keys?.includes(key) ?? true) && !mountsOnlyOthers;
}

/** Gives a function that says which workload a pod, a ReplicaSet or a Job is a part of. */
async function workloadFinder(kube: KubeReader, uses: Use<string>[]): Promise<(part: Ref<string>) => Ref<string>> {
  const parts = uses.filter(({ by }) => ['Pod', 'ReplicaSet', 'Job'].includes(by.kind));
  const known = new Map<string, Metadata>();
  const lists = distinct(parts.map(({ by: { kind, namespace } }) => ({ kind, namespace }))).map(async (list) => {
    const listed = await ifReadable(collect(kube.listMetadata(list.kind, { namespace: list.namespace })));
    for (const each of listed ?? []) known.set(describeRef({ ...list, name: each.name ?? '' }), each);
  });
  await Promise.all(lists);
  return function workloadOfPart(part): Ref<string> {
    const metadata = known.get(describeRef(part));
    const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
    if (!metadata || !owner || owner.kind === 'Node') return part;
    const { kind, name } = part.kind === 'Pod' && owner.kind !== 'Job' ? workloadOf(metadata) : owner;
    const above = { kind, namespace: part.namespace, name };
    return part.kind === 'Pod' && kind === 'Job' ? workloadOfPart(above) : above;
  };
}

function describeVia(use: Use<string>): string {
  if (use.use === 'account') return use.by.kind === 'Secret' ? 'holds its token' : 'runs as it';
  if (use.use === 'subject') return 'gives it rights';
  return use.use === 'role' ? 'binds it' : describeUse(use);
}

/** Whatever names an object, or one key of it. Pods are folded into their workloads. */
export async function usersOf(kube: KubeReader, target: Ref<string>, key?: string): Promise<Users> {
  const { uses: all, unread } = await readUsesOf(kube, target);
  const uses = all.filter((use) => use.use !== 'self' && (key === undefined || readsKey(use, key)));
  const workloadOfPart = await workloadFinder(kube, uses);
  const byUser = new Map<string, { ref: Ref<string>; own: Use<string>[] }>();
  for (const use of uses) {
    const ref = workloadOfPart(use.by);
    const entry = byUser.get(describeRef(ref)) ?? { ref, own: [] };
    entry.own.push(use);
    byUser.set(describeRef(ref), entry);
  }
  const users = [...byUser.values()].map(({ ref, own }): User => {
    const pods = distinct(own.filter((use) => use.by.kind === 'Pod' && isReadOnce(use)).map(({ by }) => by.name));
    return {
      ...ref,
      via: distinct(own.map(describeVia)).join('; '),
      ...(own.every(({ optional }) => optional) && { isOptional: true }),
      ...(own.every(({ activity }) => activity === 'idle') && { isIdle: true }),
      ...(pods.length > 0 && { podsToRestart: pods.sort() }),
    };
  });
  return { users: users.sort((a, b) => (describeRef(a) < describeRef(b) ? -1 : 1)), unreadKinds: unread };
}
