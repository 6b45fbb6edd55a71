import type { Table } from '../../../graph/table';
import { some } from '../../../util/text';
import type { KubeReader } from '../../kube';
import { Inventory } from '../inventory';
import type { Location, Manifested, Outline } from '../outline';
import { readCluster } from '../read-cluster';
import { type ScanOptions, type ScanResult, scan } from '../scan';
import type { Snapshot, World } from '../world';
import { type Change, detailsIn } from './change';
import { compare } from './compare';
import { type Deploy, deployedTo, releaseIn, releaseNameOf } from './deployed';
import { givesLess } from './gifts';
import { namespacesOfRelease, readEverywhere } from './read-more';
import { withRemovals } from './repeats';

export interface DeployOptions extends ScanOptions, Pick<Deploy, 'pruned' | 'isChart'> {
  kube: KubeReader;
  table: Table;
  manifests: Manifested[];
  /** The objects of other units that are deployed with these. */
  beside?: Outline[];
  /** What to point at when neither a removal nor its users are in a file. */
  source?: Location;
}

/** One graph of several reads of a cluster. */
function joined(reads: Snapshot[], table: Table): Inventory {
  const graph = new Inventory(table);
  for (const { inventory } of reads) for (const each of inventory.all) if (!graph.find(each.ref)) graph.add(each);
  return graph;
}

/** A chart names its objects after its release. Under another name, an upgrade would look like a harmless install. */
function doubtOnRelease(cluster: Inventory, { manifests, release }: Deploy): string[] {
  const isChart = manifests.some(({ manifest }) => manifest?.isFromChart);
  if (release || !isChart || manifests.some(({ ref }) => cluster.find(ref))) return [];
  const namespaces = new Set(manifests.flatMap(({ ref }) => ref.namespace ?? []));
  const near = cluster.all.filter(({ ref }) => ref.namespace && namespaces.has(ref.namespace));
  const releases = [...new Set(near.flatMap((live) => releaseNameOf(live) ?? []))];
  return releases.length > 0
    ? [
        `The chart was checked as a new install. If it is an upgrade, give --release. The releases there are: ${some(releases)}.`,
      ]
    : [];
}

/** Checks manifests against a cluster, and adds what their deploy would take away from anything there. It only reads. */
export async function scanDeploy(options: DeployOptions): Promise<ScanResult> {
  const { kube, table, now, home, onProgress, release, isChart, pruned = [], beside = [] } = options;
  const world: Partial<World> = {};
  const result = await scan({
    ...options,
    // A unit that the change deletes has nothing to check, though it may take much away.
    kube: options.manifests.length > 0 ? kube : undefined,
    isCompared: true,
    onRead: (read) => Object.assign(world, read),
  });
  const deploy = { manifests: world.manifests?.all ?? [], release, isChart, pruned };
  const reading = { table, now, home, onProgress, isCompared: true };
  const reads = world.cluster ? [world.cluster] : [];
  const knows: Change['knows'] = (kind, namespace) => reads.some((read) => read.knows(kind, namespace));

  function changeSoFar(): Change {
    const live = joined(reads, table);
    // A workload that the cluster does not run may be meant for another cluster.
    const present = beside.filter((each) => live.find(each.ref) || !detailsIn(each).images);
    const before = present.length > 0 ? deployedTo(live, { manifests: present }) : live;
    return { before, after: deployedTo(before, deploy), knows };
  }

  const held = world.cluster && releaseIn(world.cluster.inventory, deploy);
  const left = [
    ...pruned.flatMap(({ namespace }) => namespace ?? []),
    ...(held ? await namespacesOfRelease(kube, held) : []),
  ];
  const reached = new Set(deploy.manifests.map(({ ref }) => ref.namespace));
  const namespaces = [...new Set(left)].filter((namespace) => !reached.has(namespace));
  if (namespaces.length > 0) reads.push(await readCluster({ ...kube, table }, { ...reading, namespaces }));

  let change = changeSoFar();
  if (givesLess(change) || pruned.some(({ kind }) => kind.startsWith('ClusterRole'))) {
    reads.push(await readEverywhere(kube, reading));
    change = changeSoFar();
  }
  const doubts = world.cluster && beside.length === 0 ? doubtOnRelease(world.cluster.inventory, deploy) : [];
  const gaps = [...new Set(reads.flatMap(({ unread }) => unread))]
    .filter((sentence) => !result.unread.includes(sentence))
    .map((sentence) => `Not every user of what the deploy removes could be looked for. ${sentence}`);
  return withRemovals(
    { ...result, unread: [...result.unread, ...gaps, ...doubts] },
    compare(change, { fallback: options.source }),
  );
}
