import { setImmediate as letOthersRun } from 'node:timers/promises';
import {
  type CredentialChanges,
  noVersions,
  type Part,
  partNumberOf,
  partsIn,
  type Versions,
  versionOfAll,
} from '../../engine/credentials/changes';
import { canonical } from '../../util/text';
import { MINUTE } from '../../util/time';
import { clusters } from '../fleet/clusters';
import { discardInventory, expectInventory, type Gap, type Inventory, inventories } from '../fleet/inventories';
import { currentPolicy } from '../policy/stored';
import { ownsNamespace } from '../policy/teams';
import type { CorePorts } from '../ports';
import { inBatches, type RecordChange } from '../store/batches';
import { type Claiming, claimField, type Held, whileClaimed } from '../store/claim';
import { CREDENTIALS, credentials, idOf, prefixOfCluster, type StoredCredential } from './stored';

/** No scan gives this version, so a part that has it is sent again. */
const HALF_WRITTEN = '?';
const READ_AT_ONCE = 1000;

const WRITING: Claiming<Inventory> = {
  records: inventories,
  lastsMs: MINUTE,
  take: (inventory) => inventory,
  ...claimField<Inventory>(),
};

const withVersions = (versions: Versions | undefined, parts: Pick<Part, 'number' | 'version'>[]): Versions =>
  (versions ?? noVersions()).map((known, at) => parts.find(({ number }) => number === at)?.version ?? known);

/** What makes a cluster's records hold these parts, and belong to the teams of this moment. */
async function changesFor(
  ports: CorePorts,
  { cluster: name, isObsolete }: Inventory,
  parts: Part[],
): Promise<RecordChange<StoredCredential>[]> {
  const [cluster, { teams = [] }] = await Promise.all([clusters.get(ports, name), currentPolicy(ports)]);
  const stored = new Map<string, StoredCredential>();
  for await (const each of credentials.all(ports, prefixOfCluster(name), READ_AT_ONCE)) stored.set(idOf(each), each);
  const replaced = new Set(parts.map(({ number }) => number));
  const kept = isObsolete ? [] : [...stored.values()].filter((each) => !replaced.has(partNumberOf(each)));

  const wanted = new Map<string, StoredCredential>();
  for (const item of cluster ? [...kept, ...parts.flatMap(({ items }) => items)] : []) {
    const owners = teams.filter((team) => cluster && item.namespace && ownsNamespace(team, cluster, item.namespace));
    const credential = { ...item, cluster: name, teams: owners.map((team) => team.name).sort() };
    wanted.set(idOf(credential), credential);
  }
  return [...new Set([...stored.keys(), ...wanted.keys()])]
    .sort()
    .map((id) => ({ id, before: stored.get(id), after: wanted.get(id) }))
    .filter(({ before = null, after = null }) => canonical(before) !== canonical(after));
}

/** Stores the parts, and does whatever else is due. If `stopAt` comes first, the rest stays due. */
async function write(
  ports: CorePorts,
  held: Held<Inventory>,
  parts: Part[],
  { gapOf, stopAt = Infinity }: { gapOf?(versions: Versions): Gap | undefined; stopAt?: number },
): Promise<void> {
  const begun = held.record;
  const unfinished = parts.map(({ number }) => ({ number, version: HALF_WRITTEN }));
  const markUnfinished = (current: Inventory): Inventory =>
    parts.length > 0 ? { ...current, versions: withVersions(current.versions, unfinished) } : current;
  for (const batch of inBatches(credentials.name, CREDENTIALS, await changesFor(ports, begun, parts))) {
    if (Date.now() > stopAt) return held.save((current) => ({ ...current, claim: undefined }));
    await held.save(markUnfinished, batch);
    // SQLite's writes never wait, so without this a large cluster would hold up every request.
    await letOthersRun();
  }
  await held.save((current) => {
    const isAskedAgain = current.dueAt !== begun.dueAt;
    if (isAskedAgain && current.isObsolete) return { ...current, versions: undefined, claim: undefined };
    const versions = gapOf ? withVersions(current.versions, parts) : current.versions;
    const [gap, dueAt] = [gapOf && versions ? gapOf(versions) : current.gap, isAskedAgain ? current.dueAt : undefined];
    return { ...current, versions, gap, dueAt, isObsolete: undefined, claim: undefined };
  });
}

/** The work of an inventory that is due. */
export async function tidyInventory(ports: CorePorts, name: string, stopAt?: number): Promise<void> {
  const ifDue: Claiming<Inventory> = {
    ...WRITING,
    take: (inventory) => (inventory.dueAt !== undefined || inventory.claim ? inventory : undefined),
  };
  await whileClaimed(ports, ifDue, name, (held) => write(ports, held, [], { stopAt }));
  if (await clusters.get(ports, name)) return;
  const isEmptied = ({ versions, claim, dueAt }: Inventory): boolean => !versions && !claim && dueAt === undefined;
  await inventories.update(ports, name, (current) => (current && isEmptied(current) ? undefined : current));
}

/** Deletes the credentials of a cluster that has been removed. What takes longer than `ms` is left to a worker. */
export async function forgetCredentials(ports: CorePorts, name: string, ms = Infinity): Promise<void> {
  await discardInventory(ports, name);
  await tidyInventory(ports, name, Date.now() + ms);
}

/** Notes why a scan has brought no credentials. Those that are stored stay. */
export async function noteGap(ports: CorePorts, name: string, gap: Gap): Promise<void> {
  await inventories.update(ports, name, (current = { cluster: name }) => {
    const said: Gap = gap.code === 'outdated' && !current.versions ? { code: 'unscanned' } : gap;
    return canonical(current.gap ?? null) === canonical(said) ? current : { ...current, gap: said };
  });
}

/** Takes in what a scan says of a cluster's credentials. It returns whether another scan should follow soon, for the rest. */
export async function takeCredentials(ports: CorePorts, name: string, scanned: CredentialChanges): Promise<boolean> {
  const [parts, { version, unreadKinds, leftOut }] = [partsIn(scanned), scanned];
  if (!parts) {
    await noteGap(ports, name, { code: 'unreadable' });
    return false;
  }
  function gapOf(versions: Versions): Gap | undefined {
    if (versionOfAll(versions) !== version) return { code: 'arriving' };
    return unreadKinds.length > 0 || leftOut > 0 ? { code: 'partial', unreadKinds, leftOut } : undefined;
  }
  const { versions, gap = null } = (await inventories.get(ports, name)) ?? {};
  if (parts.length === 0 && versions && canonical(gap) === canonical(gapOf(versions) ?? null)) return false;

  if (!versions) await expectInventory(ports, name);
  const isWhole = await whileClaimed(ports, WRITING, name, async (held) => {
    await write(ports, held, parts, { gapOf });
    return held.record.gap?.code !== 'arriving';
  });
  return !isWhole;
}
