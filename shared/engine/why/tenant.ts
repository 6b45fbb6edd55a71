import { ifReadable } from '../clues/readable';
import { type KindRef, type KubeReader, type ListOptions, type Live, type Ref, unlessForbidden } from '../kube';

// A tenant may read little outside a namespace, and often no RBAC. These readers let an inspection go on without it.

const standIn = <K extends string>(name: string): Live<K> =>
  ({ metadata: { name, uid: '', resourceVersion: '' } }) as Live<K>;

/** A namespace that may not be read is taken to exist. */
export const assumingNamespaces = (kube: KubeReader): KubeReader => ({
  ...kube,
  async get<K extends string>(ref: Ref<K>) {
    return ref.kind === 'Namespace' ? unlessForbidden(kube.get(ref), standIn<K>(ref.name)) : kube.get(ref);
  },
});

const BINDING_OF: Partial<Record<string, string>> = { Role: 'RoleBinding', ClusterRole: 'ClusterRoleBinding' };

/** Lists of roles and bindings hold only what may be read, and never make a role look missing or unbound. */
export function withVisibleRbac(kube: KubeReader): KubeReader {
  async function roles(kind: string, options?: ListOptions): Promise<Live<string>[]> {
    const [listed, bindings] = await Promise.all(
      [kind, BINDING_OF[kind] ?? ''].map((each) => ifReadable(kube.list(each, options))),
    );
    if (listed && bindings) return listed;
    const visible = await Promise.all([
      ifReadable(kube.list('RoleBinding', options)),
      ifReadable(kube.list('ClusterRoleBinding')),
    ]);
    return visible
      .flatMap((list) => list ?? [])
      .filter(({ roleRef }) => roleRef.kind === kind)
      .map(({ roleRef: { name }, metadata }) => {
        const namespace = kind === 'Role' ? metadata.namespace : undefined;
        const role = listed?.find((each) => each.metadata.name === name && each.metadata.namespace === namespace);
        return role ?? { metadata: { ...standIn(name).metadata, namespace } };
      });
  }
  async function list<K extends string>(of: KindRef<K>, options?: ListOptions): Promise<Live<K>[]> {
    if (typeof of !== 'string') return kube.list(of, options);
    if (BINDING_OF[of]) return (await roles(of, options)) as Live<K>[];
    return of.endsWith('RoleBinding') ? ((await ifReadable(kube.list(of, options))) ?? []) : kube.list(of, options);
  }
  return { ...kube, list };
}
