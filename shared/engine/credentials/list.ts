import pMap from 'p-map';
import { TOKEN_TYPE } from '../../findings/names';
import { isBuiltInGroup } from '../../graph/table';
import { counted, distinct, some } from '../../util/text';
import { iso } from '../../util/time';
import { type KubeReader, pathOf, type Ref, whyUnreadable } from '../kube';
import { keyOf } from '../scan/inventory';
import { type ReadOptions, readCluster } from '../scan/read-cluster';
import type { Snapshot } from '../scan/world';
import type { Credential } from './credential';
import { type Noted, Notes } from './notes';
import { staleAmong } from './stale';
import { judgeOf, type Usage } from './usage';

const READS_AT_ONCE = 8;
/** The first minor version of Kubernetes that records the use of tokens unless it is told not to. */
const TRACKS_TOKENS_FROM = 27;
const OF_BUNDLE: Usage = { usage: 'used', users: [] };

export interface CredentialList {
  /** The earliest expiry comes first, and those that never expire come last. */
  items: Credential[];
  /** Whole sentences about what could not be read. */
  unread: string[];
  /** The kinds that those sentences are about. */
  unreadKinds: string[];
  /** Whole sentences about possible readers that "unused" does not count. */
  notCounted: string[];
}

const compare = (a = '~', b = '~'): number => (a < b ? -1 : Number(a > b));
const byRef = (a: Ref<string>, b: Ref<string>): number => compare(keyOf(a), keyOf(b));

async function tracksTokensIn(kube: KubeReader, { credentials }: Notes): Promise<boolean> {
  if (!credentials.some(({ outline }) => outline.secret?.type === TOKEN_TYPE)) return false;
  const version = await kube.version().catch((error) => (whyUnreadable(error) ? '' : Promise.reject(error)));
  return Number(/^v?1\.(\d+)/.exec(version)?.[1]) >= TRACKS_TOKENS_FROM;
}

function producerOf({ inventory }: Snapshot, { outline, owner }: Noted): string | undefined {
  const [product] = outline.secret ? inventory.productsNamed(outline.ref, outline) : [];
  if (product) return `${product.by.ref.kind} ${product.by.ref.name}`;
  const account = outline.references.find(({ use }) => use === 'account');
  return account ? `ServiceAccount ${account.to.name}` : owner;
}

function describeUncounted({ inventory }: Snapshot, { definedKinds }: Notes, controllers: Ref<string>[]): string[] {
  const known = new Set([...inventory.table.values()].map(({ group }) => group));
  const groups = distinct(definedKinds.map((name) => name.slice(name.indexOf('.') + 1)));
  const unknown = groups.filter((group) => !known.has(group) && !isBuiltInGroup(group));
  return [
    controllers.length > 0 &&
      `These accounts may read every Secret in the cluster, which does not count as a use: ${some(controllers.map(pathOf))}.`,
    unknown.length > 0 &&
      `It does not know whether the custom kinds of these groups name Secrets: ${some(unknown)}. Describe those that do with --kinds.`,
  ].filter((sentence) => sentence !== false);
}

/** The credentials of a cluster that has been read with `notes`. */
export async function credentialsIn(kube: KubeReader, cluster: Snapshot, notes: Notes): Promise<CredentialList> {
  const { usageOf, controllers } = judgeOf({ cluster, notes, tracksTokens: await tracksTokensIn(kube, notes) });
  let unchecked = 0;

  async function staleOf({ outline: { ref }, writtenAt }: Noted): Promise<Credential['staleIn']> {
    const holdings = notes.holders.before(ref, writtenAt);
    if (holdings.length === 0) return undefined;
    try {
      const stale = await staleAmong(kube, ref, holdings);
      return stale.length > 0 ? stale.sort(byRef) : undefined;
    } catch (error) {
      if (!whyUnreadable(error)) throw error;
      unchecked++;
      return undefined;
    }
  }

  async function itemsOf(noted: Noted): Promise<Credential[]> {
    const { ref, secret } = noted.outline;
    const usage = secret ? usageOf(noted) : OF_BUNDLE;
    const common = { ...usage, users: usage.users.toSorted(byRef), staleIn: await staleOf(noted) };
    return noted.dates.map(({ key, holds, until }) => ({
      ...{ ...ref, key, holds, expiresAt: until === undefined ? undefined : iso(until) },
      ...{ ...common, producer: producerOf(cluster, noted) },
    }));
  }

  const items = (await pMap(notes.credentials, itemsOf, { concurrency: READS_AT_ONCE })).flat();
  const notAgain = `It may not get ${counted(unchecked, 'Secret')} that changed after a pod started, so it cannot tell whether those pods are stale.`;
  return {
    items: items.sort((a, b) => compare(a.expiresAt, b.expiresAt) || byRef(a, b) || compare(a.key, b.key)),
    unread: [...cluster.unread, ...(unchecked > 0 ? [notAgain] : [])],
    unreadKinds: distinct([...cluster.unreadKinds, ...(unchecked > 0 ? ['Secret'] : [])]),
    notCounted: describeUncounted(cluster, notes, controllers),
  };
}

/** Reads a cluster, or some of its namespaces, and lists its credentials. It only reads. */
export async function listCredentials(kube: KubeReader, options: ReadOptions): Promise<CredentialList> {
  const notes = new Notes(options.now);
  const cluster = await readCluster(kube, { ...options, isGraphOnly: true, onObject: notes.take });
  const { items, ...rest } = await credentialsIn(kube, cluster, notes);
  // What is cluster-wide is in none of the namespaces that were asked for.
  return { items: options.namespaces ? items.filter(({ namespace }) => namespace) : items, ...rest };
}
