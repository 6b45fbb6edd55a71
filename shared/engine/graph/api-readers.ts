import type { V1PolicyRule } from '@kubernetes/client-node';
import { type Binding, isBuiltIn, type Role, toBinding } from '../clues/bindings';
import { hasStatus, type KubeReader, type Live } from '../kube';
import { rulesAllow } from '../repairs/rbac/rules';

// An account can read a Secret through the API although no manifest names that Secret. Only RBAC shows who could.

/** A list or a watch returns the values too. */
const READ_VERBS = ['get', 'list', 'watch'];
const ACCOUNTS_GROUP = /^system:serviceaccounts(?::(.+))?$/;

/** How a rule reaches a Secret: by its name, with all the others in its namespace, or with all in the cluster. */
export type Reach = 'name' | 'namespace' | 'cluster';
const NARROWEST_FIRST: Reach[] = ['name', 'namespace', 'cluster'];

export interface ApiReader {
  /** For a group of accounts the name is `*`. So is the namespace, if the group has every account in the cluster. */
  account: { namespace: string; name: string };
  binding: Binding['ref'];
  role: Binding['role'];
  reach: Reach;
  /** Whether the binding is one of Kubernetes' own, such as the garbage collector's. */
  isBuiltIn: boolean;
}

export interface RolesAndBindings {
  bindings: Binding[];
  roles: { metadata: { namespace?: string; name: string }; rules?: V1PolicyRule[] | null }[];
}

export type ApiReadersOf = (secret: { namespace?: string; name: string }) => ApiReader[];

function accountsOf({ accounts, subjects }: Binding): ApiReader['account'][] {
  const groups = subjects.flatMap(({ kind, name }) => {
    if (kind !== 'Group') return [];
    const match = ACCOUNTS_GROUP.exec(name);
    return match || name === 'system:authenticated' ? `${match?.[1] ?? '*'}/*` : [];
  });
  return [...new Set([...accounts, ...groups])].map((account) => {
    const [namespace = '', name = ''] = account.split('/');
    return { namespace, name };
  });
}

const readsSecrets = (rule: V1PolicyRule): boolean =>
  READ_VERBS.some((verb) => rulesAllow([{ rules: [{ ...rule, resourceNames: [] }] }], { verb, resource: 'secrets' }));

/**
 * Indexes the roles and bindings once. The function that it returns says which accounts may read one Secret, with one
 * entry for each account and binding. Those that have the Secret by name come first.
 */
export function indexApiReaders({ bindings, roles }: RolesAndBindings): ApiReadersOf {
  const keyOf = ({ namespace = '', name }: { namespace?: string; name: string }): string => `${namespace}/${name}`;
  const rulesByRole = new Map(roles.map(({ metadata, rules }) => [keyOf(metadata), rules?.filter(readsSecrets)]));
  const byNamespace = new Map<string | undefined, { binding: Binding; rules: V1PolicyRule[] }[]>();
  for (const binding of bindings) {
    const rules = rulesByRole.get(keyOf(binding.role));
    if (!rules?.length) continue;
    const known = byNamespace.get(binding.ref.namespace) ?? [];
    known.push({ binding, rules });
    byNamespace.set(binding.ref.namespace, known);
  }
  return ({ namespace, name }) =>
    [...new Set([namespace, undefined])]
      .flatMap((scope) => byNamespace.get(scope) ?? [])
      .flatMap(({ binding, rules }): ApiReader[] => {
        const isNamed = rules.some(({ resourceNames }) => resourceNames?.includes(name));
        if (!isNamed && rules.every(({ resourceNames }) => resourceNames?.length)) return [];
        const wide = binding.ref.namespace ? 'namespace' : 'cluster';
        const how = { binding: binding.ref, role: binding.role, isBuiltIn: isBuiltIn(binding.metadata) };
        return accountsOf(binding).map((account) => ({ account, ...how, reach: isNamed ? 'name' : wide }));
      })
      .sort((a, b) => NARROWEST_FIRST.indexOf(a.reach) - NARROWEST_FIRST.indexOf(b.reach));
}

export interface ReadRbac {
  bindings: Binding[];
  roles: Role[];
  /** The kinds that could not be listed. Unless this is empty, accounts may have other rights too. */
  unread: string[];
}

/** As much as the caller may list of what is cluster-wide, and of what is in one namespace or in all. */
export async function readVisibleRbac(kube: KubeReader, namespace?: string): Promise<ReadRbac> {
  const unread: string[] = [];
  const list = <K extends string>(kind: K, within?: string): Promise<Live<K>[]> =>
    kube.list(kind, { namespace: within }).catch((error) => {
      if (!hasStatus(error, 403) && !hasStatus(error, 413)) throw error;
      unread.push(kind);
      return [];
    });
  const [clusterBindings, bindings, clusterRoles, roles] = await Promise.all([
    list('ClusterRoleBinding'),
    list('RoleBinding', namespace),
    list('ClusterRole'),
    list('Role', namespace),
  ]);
  return {
    bindings: [...clusterBindings, ...bindings].map(toBinding),
    roles: [...clusterRoles, ...roles],
    unread: unread.sort(),
  };
}

/** `indexApiReaders` for the Secrets of one namespace of a cluster, or of all. */
export async function readApiReaders(
  kube: KubeReader,
  namespace?: string,
): Promise<{ readersOf: ApiReadersOf; unread: string[] }> {
  const rbac = await readVisibleRbac(kube, namespace);
  return { readersOf: indexApiReaders(rbac), unread: rbac.unread };
}
