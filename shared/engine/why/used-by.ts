import { FIELD_FORMS } from '../../findings/names';
import { distinct, plain, some } from '../../util/text';
import { toBinding } from '../clues/bindings';
import { keysOf } from '../clues/readings';
import { type ApiReader, readApiReaders } from '../graph/api-readers';
import { usesOf } from '../graph/around';
import { type AnyObject, as } from '../graph/references';
import { describeRef, hasStatus, type KubeReader, type Ref } from '../kube';
import { usersOfBindings, usersOfRole } from './bound-users';
import type { Cluster } from './cluster';
import { checkNamespace, parseObject, readObject, throwNotFound } from './find';
import { kindsNamed } from './kinds';
import { didYouMean, nearest } from './nearest';
import { readingOnce } from './reading-once';
import { type User, type Users, usersOf } from './users';

export const USED_KINDS = ['Secret', 'ServiceAccount', 'Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'];

export interface UsedByQuestion {
  /** As `KIND/NAME`. */
  object: string;
  namespace: string;
  /** For a Secret: only the users of this key. */
  key?: string;
}

export interface UsedByAnswer {
  target: Ref<string> & { key?: string };
  /** False if it is named, but does not exist. Absent if the caller may not see that. */
  exists?: boolean;
  users: User[];
  /** Whole sentences. Unless this is empty, there may be other users. */
  unread: string[];
}

const REACHES = { name: 'it by name', namespace: "the namespace's Secrets", cluster: 'every Secret' };

const userOfReader = ({ account, binding, role, reach }: ApiReader): User => ({
  kind: 'ServiceAccount',
  ...account,
  via: `may read ${REACHES[reach]} through the API, by ${plain(describeRef(binding))} to ${role.kind} ${plain(role.name)}`,
  reach,
});

/** Kubernetes' own controllers may read every Secret, and depend on none. */
async function usersOfSecret(kube: KubeReader, secret: Ref<string>, key: string | undefined): Promise<Users> {
  const [named, api] = await Promise.all([usersOf(kube, secret, key), readApiReaders(kube, secret.namespace)]);
  const readers = api.readersOf(secret).filter(({ isBuiltIn, reach }) => !isBuiltIn || reach === 'name');
  return { users: [...named.users, ...readers.map(userOfReader)], unreadKinds: [...named.unreadKinds, ...api.unread] };
}

function findUsers(kube: KubeReader, target: Ref<string>, live?: AnyObject, key?: string): Promise<Users> {
  if (target.kind === 'Secret') return usersOfSecret(kube, target, key);
  if (target.kind === 'ServiceAccount') return usersOf(kube, target);
  if (target.kind.endsWith('Role')) return usersOfRole(kube, target);
  return usersOfBindings(kube, live ? [toBinding(as('RoleBinding', live))] : []);
}

/** Lists what would break without a Secret, a key, an account, a role or a binding. It only reads, and throws for bad input. */
export async function answerUsedBy(cluster: Cluster, question: UsedByQuestion): Promise<UsedByAnswer> {
  const { namespace, key } = question;
  const { kind: word, name } = parseObject(question.object, 'secret/db');
  checkNamespace(namespace);
  const kind = (await kindsNamed(cluster, word)).find((each) => USED_KINDS.includes(each.kind));
  if (!kind)
    throw new Error(
      `used-by is for these kinds: ${USED_KINDS.join(', ')}. "fleetmend why ${question.object}" shows what this one uses.`,
    );
  if (key !== undefined && kind.kind !== 'Secret') throw new Error('--key is for a Secret.');
  if (key !== undefined && !FIELD_FORMS.key.test(key)) throw new Error(`"${key}" cannot be a key of a Secret.`);

  const target = { kind: kind.kind, namespace: kind.isNamespaced ? namespace : undefined, name };
  const read = await readObject(cluster.kube, kind, namespace, name).then(
    (live) => ({ live }),
    // Other objects can be searched for a name without the object itself. Only a binding holds its own users.
    (error) => (hasStatus(error, 403) && !kind.kind.endsWith('Binding') ? undefined : Promise.reject(error)),
  );
  const { users, unreadKinds } = await findUsers(readingOnce(cluster.kube), target, read?.live, key);
  const isNamed = users.some(({ reach = 'name' }) => reach === 'name');
  if (read && !read.live && !isNamed) await throwNotFound(cluster.kube, [kind], namespace, name);

  const keys = read?.live && key !== undefined ? keysOf(as('Secret', read.live)) : undefined;
  const lacksKey = key !== undefined && keys !== undefined && !keys.includes(key);
  if (lacksKey && !(await usesOf(cluster.kube, target)).some((use) => use.keys?.includes(key))) {
    const hint = didYouMean(nearest(key, keys)) || (keys.length > 0 ? ` Its keys are: ${some(keys, 10)}.` : '');
    throw new Error(`${describeRef(target)} has no key ${key}.${hint}`);
  }
  const unread = [
    !read && `You may not read ${describeRef(target)} itself, so it may not exist.`,
    unreadKinds.length > 0 && `These kinds could not be read in full: ${distinct(unreadKinds).sort().join(', ')}.`,
  ].filter((sentence) => sentence !== false);
  return { target: { ...target, key }, exists: read && read.live !== undefined && !lacksKey, users, unread };
}
