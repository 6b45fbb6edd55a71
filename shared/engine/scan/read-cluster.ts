import pMap from 'p-map';
import { PRODUCERS } from '../../findings/producers';
import { some } from '../../util/text';
import { collect, hasStatus, type KindRef, type KubeReader, type Metadata, type Ref, unlessForbidden } from '../kube';
import { Inventory } from './inventory';
import { OPERATOR_KINDS } from './operators';
import { outlineOf } from './outline';
import { kindIn, objectsOf, USER_KINDS } from './workloads';

const READS_AT_ONCE = 8;
const CLUSTER_KINDS = [
  'ClusterRole',
  'ClusterRoleBinding',
  'ValidatingWebhookConfiguration',
  'MutatingWebhookConfiguration',
  'CertificateSigningRequest',
];
const SELECTORS: Partial<Record<string, string>> = {
  // Most of a cluster's bytes, and nothing names them.
  Secret: 'type!=helm.sh/release.v1',
  Pod: 'status.phase!=Succeeded,status.phase!=Failed',
  Event: 'reason=OwnerRefInvalidNamespace',
};

/** What was read of a cluster. */
export interface Snapshot {
  inventory: Inventory;
  /** Whether all objects of the kind were read there, so that one which was not found is missing. */
  knows(kind: string, namespace?: string): boolean;
  /** Whole sentences. */
  unread: string[];
  /** Those of `unread` that are about kinds which may be listed in some namespaces, so that the limit was someone's choice. */
  outOfScope: string[];
  /** The owner with a UID, among the kinds that own anything which was read. */
  ownerWith(uid: string): Pick<Metadata, 'namespace'> | undefined;
}

export interface ReadOptions {
  /** All if absent. */
  namespaces?: string[];
  /** To read if the caller may not even list namespaces. */
  home?: string;
  now: number;
  /** Set for a back end's own scan. It leaves out what its forwarder watches anyway, and describes nothing. */
  isScheduled?: boolean;
  /** Whether something outside the cluster names a Secret. */
  isWanted?(secret: Ref<string>): boolean;
  onProgress?(kind: string, objects: number): void;
}

/** Every namespace has a default account, and a repairer may list those. */
async function namespacesIn(kube: KubeReader, home: string | undefined): Promise<string[]> {
  const named = await unlessForbidden(collect(kube.listMetadata('Namespace')), undefined);
  const accounts = named
    ? []
    : await unlessForbidden(collect(kube.listMetadata('ServiceAccount', { fieldSelector: 'metadata.name=default' })), [
        { namespace: home },
      ]);
  return [...(named ?? []).map(({ name }) => name), ...accounts.map(({ namespace }) => namespace)].filter(
    (each) => each !== undefined,
  );
}

/** Reads what the checks need, page by page, and keeps only outlines. What the caller may not read is passed over. */
export async function readCluster(
  kube: KubeReader,
  { namespaces, home, now, isWanted, isScheduled, onProgress }: ReadOptions,
): Promise<Snapshot> {
  const inventory = new Inventory();
  /** By kind: the namespaces that were read. An empty name stands for all. */
  const known = new Map<string, Set<string>>();
  const refused = new Map<string, string[]>();
  const copied = new Set<string>();
  /** Where to try a kind that may not be listed everywhere. The first kind settles it, so that few calls are refused. */
  let fallback = namespaces;

  async function readIn(of: KindRef, namespace?: string): Promise<boolean> {
    const kind = kindIn(of);
    try {
      for await (const object of objectsOf(kube, of, { namespace, fieldSelector: SELECTORS[kind] })) {
        const ref = { ...object.metadata, kind };
        const outline = outlineOf(object, now, inventory.isUsed(ref) || (isWanted?.(ref) ?? false));
        // One of a controller's pods shows what admission has added to them all.
        const controller = outline.activity === 'copy' ? outline.metadata.ownerReferences?.[0]?.uid : undefined;
        if (outline.activity !== 'ended' && !(controller && copied.has(controller))) inventory.add(outline);
        if (controller) copied.add(controller);
        onProgress?.(kind, inventory.all.length);
      }
    } catch (error) {
      if (hasStatus(error, 403)) return false;
      // An older cluster does not serve every kind.
      if (!hasStatus(error, 404)) throw error;
    }
    known.set(kind, (known.get(kind) ?? new Set<string>()).add(namespace ?? ''));
    return true;
  }

  async function read(of: KindRef): Promise<void> {
    const isClusterScoped = CLUSTER_KINDS.includes(kindIn(of));
    if ((isClusterScoped || !namespaces) && (await readIn(of))) {
      fallback ??= home ? [home] : [];
      return;
    }
    const each = isClusterScoped ? [] : (fallback ?? (await namespacesIn(kube, home)));
    const wasRead = await pMap(each, (namespace) => readIn(of, namespace), { concurrency: READS_AT_ONCE });
    fallback ??= each.filter((namespace, at) => wasRead[at] || namespace === home);
    const [read, failed] = [each.filter((_, at) => wasRead[at]), each.filter((_, at) => !wasRead[at])];
    if (namespaces && read.length > 0 && failed.length === 0) return;
    const where = read.length === 0 ? '' : namespaces ? ` in ${some(failed)}` : ` outside ${some(read)}`;
    refused.set(where, [...(refused.get(where) ?? []), kindIn(of)]);
  }

  for (const kind of [
    ...USER_KINDS,
    'Role',
    'RoleBinding',
    ...CLUSTER_KINDS,
    ...(isScheduled ? [] : ['Event', ...OPERATOR_KINDS]),
  ])
    await read(kind);
  for (const [kind, producer] of Object.entries(PRODUCERS))
    for (const apiVersion of producer?.apiVersions ?? [])
      if (inventory.ofKind(kind).length === 0) await read({ kind, apiVersion });
  // Last, so that it is known which are in use.
  await read('Secret');

  const owners = await ownersIn(kube, inventory);
  const describeRefusal = ([where, kinds]: [string, string[]]): string =>
    `It may not list these kinds${where}: ${[...new Set(kinds)].join(', ')}.`;
  return {
    inventory,
    knows: (kind, namespace = '') => ['', namespace].some((each) => known.get(kind)?.has(each)),
    unread: [...refused].map(describeRefusal),
    outOfScope: [...refused].filter(([where]) => where !== '').map(describeRefusal),
    ownerWith: (uid) => owners.get(uid),
  };
}

/** Lists each kind that owns a Secret, an account or RBAC, unless the owner has been seen beside it. */
async function ownersIn(kube: KubeReader, inventory: Inventory): Promise<Map<string, Pick<Metadata, 'namespace'>>> {
  const owners = new Map<string, Pick<Metadata, 'namespace'>>();
  const wanted = inventory.all
    .filter(({ ref }) => /^(?:Secret|ServiceAccount|(?:Cluster)?Role(?:Binding)?)$/.test(ref.kind))
    .flatMap(({ ref, metadata: { ownerReferences = [] } }) =>
      ownerReferences.filter(
        (owner) => inventory.find({ ...owner, namespace: ref.namespace })?.metadata.uid !== owner.uid,
      ),
    );
  const uids = new Set(wanted.map(({ uid }) => uid));
  const kinds = new Map(wanted.map(({ apiVersion, kind }) => [`${apiVersion}/${kind}`, { apiVersion, kind }]));
  for (const kind of kinds.values()) {
    const found = await unlessForbidden(
      collect(kube.listMetadata(kind), ({ uid = '' }) => uids.has(uid)),
      [],
    );
    for (const { uid = '', namespace } of found) owners.set(uid, { namespace });
  }
  return owners;
}
