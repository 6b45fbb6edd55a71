import pMap from 'p-map';
import type { Row } from '../../graph/row';
import { some } from '../../util/text';
import { placer } from '../graph/readers';
import type { AnyObject } from '../graph/references';
import { isBrokenKind, liveRowsOf, objectsOf, type ServedRow, servedAmong, tableOf } from '../graph/served';
import { hasStatus, type KindRef, KubeError, type KubeReader, kindIn, type Metadata, type Ref } from '../kube';
import { Inventory } from './inventory';
import { OPERATOR_KINDS } from './operators';
import { type Outline, outlineOf } from './outline';
import { SizeLimits } from './size-limits';
import type { Snapshot } from './world';

const READS_AT_ONCE = 8;
/** Kinds that name nothing, and that some checks read. */
const REQUESTS: Row = {
  kind: 'CertificateSigningRequest',
  group: 'certificates.k8s.io',
  resource: 'certificatesigningrequests',
  clusterScoped: true,
};
const EVENTS: Row = { kind: 'Event', group: '', resource: 'events' };
const SELECTORS: Partial<Record<string, string>> = {
  // Most of a cluster's bytes, and nothing names them.
  Secret: 'type!=helm.sh/release.v1',
  Pod: 'status.phase!=Succeeded,status.phase!=Failed',
  Event: 'reason=OwnerRefInvalidNamespace',
};

export interface ReadOptions {
  /** All if absent. */
  namespaces?: string[];
  /** To read if the caller may not even list namespaces. */
  home?: string;
  now: number;
  /** Set for a back end's own scan. It leaves out what its forwarder watches anyway, and describes nothing. */
  isScheduled?: boolean;
  /** Set to keep what a comparison with manifests needs, such as the rules of roles. */
  isCompared?: boolean;
  /** Whether something outside the cluster names a Secret. */
  isWanted?(secret: Ref<string>): boolean;
  /** Set if no check will be run, so that what only the checks need is not read. */
  isGraphOnly?: boolean;
  /** Sees each object that there is room for, whole. Secrets come last. */
  onObject?(object: AnyObject, outline: Outline): void;
  onProgress?(kind: string, objects: number): void;
}

/** Gives the metadata of each object to `take`, and holds none of it. Resolves to false if it may not list them. */
type EachMetadata = (of: KindRef, take: (metadata: Metadata) => void, fieldSelector?: string) => Promise<boolean>;

/** Every namespace has a default account, and a repairer may list those. */
async function namespacesIn(eachMetadata: EachMetadata, home: string | undefined): Promise<string[]> {
  const names: (string | undefined)[] = [];
  const isListed =
    (await eachMetadata('Namespace', ({ name }) => names.push(name))) ||
    (await eachMetadata('ServiceAccount', ({ namespace }) => names.push(namespace), 'metadata.name=default'));
  return (isListed ? names : [home]).filter((each) => each !== undefined);
}

/** A cluster may have thousands of volumes and definitions that name nothing. */
const isOfInterest = ({ row }: ServedRow, { references, metadata, whole }: Outline): boolean =>
  !row.clusterScoped || !row.references || references.length > 0 || Boolean(whole ?? metadata.ownerReferences);

/** Reads what the checks need, page by page, and keeps only outlines. What the caller may not read, or what is too large, is passed over and named. */
export async function readCluster(
  kube: KubeReader,
  { namespaces, home, now, isWanted, isScheduled, isCompared, isGraphOnly, onObject, onProgress }: ReadOptions,
): Promise<Snapshot> {
  const [table, place] = [tableOf(kube), placer(kube)];
  const inventory = new Inventory(table);
  /** By kind: the namespaces that were read. An empty name stands for all. */
  const known = new Map<string, Set<string>>();
  const refused = new Map<string, string[]>();
  const broken = new Set<string>();
  const limits = new SizeLimits(isScheduled);
  const copied = new Set<string>();
  /** Where to try a kind that may not be listed everywhere. The first kind settles it, so that few calls are refused. */
  let fallback = namespaces;

  const eachMetadata: EachMetadata = async (of, take, fieldSelector) => {
    try {
      for await (const metadata of kube.listMetadata(of, { fieldSelector })) take(metadata);
    } catch (error) {
      if (hasStatus(error, 403)) return false;
      if (!hasStatus(error, 413)) throw error;
      limits.noteRefusal(error, kindIn(of));
    }
    return true;
  };

  async function readIn(of: ServedRow, namespace?: string): Promise<boolean> {
    const { kind } = of;
    try {
      for await (const object of objectsOf(kube, of, { namespace, fieldSelector: SELECTORS[kind] })) {
        const ref = { ...object.metadata, kind };
        const isUsed = !isGraphOnly && (inventory.isUsed(ref) || (isWanted?.(ref) ?? false));
        const outline = outlineOf(object, { table, now, isUsed, isCompared });
        outline.references = await place(outline.references, ref.namespace);
        // One of a controller's pods shows what admission has added to them all.
        const controller = outline.activity === 'copy' ? outline.metadata.ownerReferences?.[0]?.uid : undefined;
        const isNeeded = outline.activity !== 'ended' && !(controller && copied.has(controller));
        const isKept = isNeeded && isOfInterest(of, outline) && limits.admits(outline);
        if (isKept) inventory.add(outline);
        if (isKept || !limits.hasGap(kind, ref.namespace)) onObject?.(object, outline);
        if (controller) copied.add(controller);
        onProgress?.(kind, inventory.all.length);
      }
    } catch (error) {
      if (isBrokenKind(error, of)) {
        broken.add(kind);
        return true;
      }
      // A 404 is from an older cluster, which does not serve every kind.
      if (!(error instanceof KubeError) || ![403, 404, 413].includes(error.status)) throw error;
      if (error.status === 403) return false;
      if (error.status === 413) limits.noteRefusal(error, kind, namespace);
    }
    known.set(kind, (known.get(kind) ?? new Set<string>()).add(namespace ?? ''));
    return true;
  }

  async function read(of: ServedRow): Promise<void> {
    const isClusterScoped = !of.isNamespaced;
    if ((isClusterScoped || !namespaces) && (await readIn(of))) {
      fallback ??= home ? [home] : [];
      return;
    }
    const each = isClusterScoped ? [] : (fallback ?? (await namespacesIn(eachMetadata, home)));
    const wasRead = await pMap(each, (namespace) => readIn(of, namespace), { concurrency: READS_AT_ONCE });
    fallback ??= each.filter((namespace, at) => wasRead[at] || namespace === home);
    const [read, failed] = [each.filter((_, at) => wasRead[at]), each.filter((_, at) => !wasRead[at])];
    if (namespaces && !isClusterScoped && failed.length === 0) return;
    const where = read.length === 0 ? '' : namespaces ? ` in ${some(failed)}` : ` outside ${some(read)}`;
    refused.set(where, [...(refused.get(where) ?? []), of.kind]);
  }

  const forChecks = [REQUESTS, ...(isScheduled ? [] : [EVENTS, ...OPERATOR_KINDS])];
  const rows = [...liveRowsOf(table), ...(isGraphOnly ? [] : forChecks)];
  const { served, unknown } = await servedAmong(kube, rows);
  if (unknown.length > 0) refused.set('', unknown);
  // A kind that the cluster does not serve has no objects.
  for (const { kind } of rows)
    if (!unknown.includes(kind) && !served.some((each) => each.kind === kind)) known.set(kind, new Set(['']));
  // Secrets come last, so that it is known which are in use.
  for (const of of served.toSorted((a, b) => Number(a.kind === 'Secret') - Number(b.kind === 'Secret'))) await read(of);

  const owners = isGraphOnly ? undefined : await ownersIn(eachMetadata, inventory);
  const describeRefusal = ([where, kinds]: [string, string[]]): string =>
    `It may not list these kinds${where}: ${[...new Set(kinds)].join(', ')}.`;
  const failures = [...broken].map(
    (kind) => `The API server failed to list the kind ${kind}. Check its conversion webhook.`,
  );
  const cutShort = rows.map(({ kind }) => kind).filter((kind) => limits.hasGap(kind));
  return {
    inventory,
    knows: (kind, namespace = '') =>
      ['', namespace].some((each) => known.get(kind)?.has(each)) && !limits.hasGap(kind, namespace),
    unread: [...[...refused].map(describeRefusal), ...failures, ...limits.unread()],
    unreadKinds: [...new Set([...[...refused.values()].flat(), ...broken, ...cutShort])],
    outOfScope: [...refused].filter(([where]) => where !== '').map(describeRefusal),
    ownerWith: (uid) => owners?.get(uid),
  };
}

/** Lists each kind that owns a Secret, an account or RBAC, unless the owner has been seen beside it. */
async function ownersIn(eachMetadata: EachMetadata, inventory: Inventory): Promise<Map<string, Metadata>> {
  const owners = new Map<string, Metadata>();
  const wanted = inventory.all
    .filter(({ ref }) => /^(?:Secret|ServiceAccount|(?:Cluster)?Role(?:Binding)?)$/.test(ref.kind))
    .flatMap(({ ref, metadata: { ownerReferences = [] } }) =>
      ownerReferences.filter(
        (owner) => inventory.find({ ...owner, namespace: ref.namespace })?.metadata.uid !== owner.uid,
      ),
    );
  const uids = new Set(wanted.map(({ uid }) => uid));
  const kinds = new Map(wanted.map(({ apiVersion, kind }) => [`${apiVersion}/${kind}`, { apiVersion, kind }]));
  for (const kind of kinds.values())
    await eachMetadata(kind, ({ uid = '', namespace }) => uids.has(uid) && owners.set(uid, { namespace }));
  return owners;
}
