import { posix } from 'node:path';
import { companionsAmong } from '../../shared/engine/scan/changes/companions';
import { scanDeploy } from '../../shared/engine/scan/changes/live';
import { keyOf } from '../../shared/engine/scan/inventory';
import type { Manifested } from '../../shared/engine/scan/outline';
import { type ScanResult, scan } from '../../shared/engine/scan/scan';
import type { Table } from '../../shared/graph/table';
import type { Group, Sources } from '../../shared/sources/read-sources';
import { againstBase, type GroupPart, partsOf, withBaseFailures } from './against-base';
import type { Cluster } from './clusters';
import { scanGroups } from './groups';
import type { ScanSettings } from './settings';
import { withKeysOfOthers } from './suppliers';

/** The working tree, and with --base the same paths in that revision. */
export interface Revisions {
  head: Sources;
  base?: Sources;
}

/** Those that state no namespace go where kubectl would put them. */
const placedIn = (namespace: string, manifests: Manifested[]): Manifested[] =>
  manifests.map((each) =>
    each.isPlaced
      ? each
      : { ...each, isPlaced: true, object: { ...each.object, metadata: { ...each.object.metadata, namespace } } },
  );

function placed(sources: Sources, cluster: Cluster | undefined): Sources {
  if (!cluster) return sources;
  const groups = sources.groups.map((group) => ({ ...group, manifests: placedIn(cluster.home, group.manifests) }));
  return { ...sources, groups };
}

/** Checks each overlay, chart or cluster of a repository, and compares it with its base and with a cluster. */
export async function scanSources(
  revisions: Revisions,
  { upgradeTo, release, onProgress }: ScanSettings,
  table: Table,
  cluster?: Cluster,
): Promise<ScanResult> {
  const [head, base] = [placed(revisions.head, cluster), revisions.base && placed(revisions.base, cluster)];
  const options = { table, upgradeTo, release, now: Date.now() };
  const checkAlone = (manifests: Manifested[]): Promise<ScanResult> =>
    scan({ ...options, ...(manifests.length > 0 && cluster), manifests });
  const checkAmong = ({ groups }: Sources): ((group: Group) => Promise<ScanResult>) =>
    cluster ? ({ manifests }) => checkAlone(manifests) : withKeysOfOthers(groups, checkAlone);
  const check = checkAmong(head);
  if (!base && !cluster) return scanGroups(head, check, onProgress);

  const parts = await partsOf(head, base, table);
  const companionsOf = companionsAmong(cluster ? parts : []);
  function checkDeploy(part: GroupPart, within: Cluster): Promise<ScanResult> {
    const { manifests, isChart, isPartial, name } = part.group;
    const beside = companionsOf(part).flatMap(({ after }) => after);
    const kept = new Set([...part.after, ...beside].map(({ ref }) => keyOf(ref)));
    const pruned = part.before.map(({ ref }) => ref).filter((ref) => !kept.has(keyOf(ref)));
    const first = manifests[0] ?? part.before[0]?.manifest;
    const source = isChart
      ? { file: posix.join(name, 'Chart.yaml'), line: 1 }
      : first && { ...first.locate([]), line: 1 };
    return scanDeploy({ ...options, ...within, manifests, isChart: isChart && !isPartial, beside, pruned, source });
  }

  const amend = base && againstBase(parts, base, table);
  const checkEarlier = checkAmong(base ?? head);
  const byGroup = new Map(parts.map((part) => [part.group, part]));
  async function scanOne(group: Group): Promise<ScanResult> {
    const part = byGroup.get(group) as GroupPart;
    const result = await (cluster ? checkDeploy(part, cluster) : check(group));
    return amend ? amend(part, result, checkEarlier) : result;
  }
  return scanGroups({ ...withBaseFailures(head, base), groups: [...byGroup.keys()] }, scanOne, onProgress);
}
