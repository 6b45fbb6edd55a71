import type { KubeReader } from '../../kube';
import { type Inventory, inventoryOf } from '../inventory';
import type { Location, Manifested, Outline } from '../outline';
import { readCluster } from '../read-cluster';
import { type ScanOptions, type ScanResult, scan } from '../scan';
import { gravestFirst, type Snapshot, type World } from '../world';
import type { Change } from './change';
import { compare, isRepeatOf, type Removals } from './compare';
import { deployedTo } from './deployed';
import { givesLess } from './gifts';

export interface DeployOptions extends ScanOptions {
  kube: KubeReader;
  manifests: Manifested[];
  /** The objects of other units that are deployed with these. */
  beside?: Outline[];
  /** See `Deploy.pruned`. */
  pruned?: Set<string>;
  /** The file to point at when a removal and its users are in none. */
  source?: Location;
}

/** The scans of one run share a client, and so they share this read. */
const wideReads = new WeakMap<KubeReader, Promise<Snapshot>>();

/** Users can be in any namespace. Secrets are left out, because the scan has read those that a deploy can change. */
function readEverywhere({ kube, now, home, onProgress }: DeployOptions, { table }: Inventory): Promise<Snapshot> {
  const withoutSecrets = new Map([...table].filter(([, { kind }]) => kind !== 'Secret'));
  const read =
    wideReads.get(kube) ?? readCluster({ ...kube, table: withoutSecrets }, { now, home, onProgress, isCompared: true });
  wideReads.set(kube, read);
  return read;
}

/** Each removal is reported once, and not again as what a check makes of its result. */
export const withRemovals = (result: ScanResult, { problems, silenced }: Removals): ScanResult => ({
  ...result,
  problems: gravestFirst([
    ...problems,
    ...result.problems.filter((problem) => !problems.some((removal) => isRepeatOf(removal, problem))),
  ]),
  silenced: result.silenced + silenced,
});

/** Checks manifests against a cluster, and adds what their deploy would take away from anything there. It only reads. */
export async function scanDeploy(options: DeployOptions): Promise<ScanResult> {
  const { release, pruned, beside = [], source } = options;
  const read: Partial<World> = {};
  const result = await scan({ ...options, isCompared: true, onRead: (world) => Object.assign(read, world) });
  const { cluster, manifests } = read;
  if (!cluster || !manifests) return result;

  const changeOf = (live: Inventory): Change => {
    const before = beside.length > 0 ? deployedTo(live, { manifests: beside }) : live;
    return { before, after: deployedTo(before, { manifests: manifests.all, release, pruned }) };
  };
  const near = changeOf(cluster.inventory);
  // A generated Secret gets a new name, so it can lose a key while nothing in the cluster is touched.
  if (!givesLess(near)) return withRemovals(result, compare({ ...near, knows: cluster.knows }));

  const wide = await readEverywhere(options, cluster.inventory);
  const others = wide.inventory.all.filter(({ ref }) => !cluster.inventory.find(ref));
  const change = changeOf(inventoryOf([...cluster.inventory.all, ...others], cluster.inventory.table));
  const knows = (kind: string, namespace?: string): boolean =>
    [cluster, wide].some((each) => each.knows(kind, namespace));
  const gaps = wide.unread.filter((sentence) => !result.unread.includes(sentence));
  const unread = gaps.map((sentence) => `Not every user of what the deploy removes could be looked for. ${sentence}`);
  return withRemovals(
    { ...result, unread: [...result.unread, ...unread] },
    compare({ ...change, knows }, { fallback: source }),
  );
}
