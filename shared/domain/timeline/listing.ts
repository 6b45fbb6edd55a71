import { namespacesOf } from '../../engine/inspect/inspect';
import type { Description, Target } from '../../engine/repairs/repair';
import { digest } from '../../util/text';
import type { CorePorts, Row } from '../ports';
import type { Collection } from '../store/collection';
import { COUNTERS, partOf } from '../store/counters';
import type { Definition, Tally } from '../store/definition';
import type { State } from './timeline';

export const LISTING_INDEX = 'incident-index';
export const GROUP_PREFIX = 'group/';
export const TOTAL_PREFIX = 'total/';
export const TEAM_TOTAL_PREFIX = 'team-total/';
export const IGNORED_SUFFIX = '/ignored';

const GROUP_PARTS = 8;
const TOTAL_PARTS = 32;
const TEAM_TOTAL_PARTS = 8;
/** A record's index entries are stored in one transaction, which has room for only so many. */
const MAX_INDEXED_NAMES = 8;
const END_OF_TIME = 9_999_999_999_999;

/**
 * Who sees a record: for each of its namespaces, the teams that own that. It is indexed under the whole of this, and not under
 * each team, so that a write costs the same however many teams overlap, and someone in two of them counts it once.
 */
export type Audience = string[][];

export const audienceKeyOf = (audience: Audience): string => digest(audience, 12);
export const groupsOfAudience = (key: string): string => `team-group/${key}/`;

/** What incidents and alerts are listed and counted by. */
export interface Listing {
  id: string;
  fingerprint: string;
  cluster: string;
  repair: string;
  target: Target;
  scope?: string;
  state: State;
  ignored?: boolean;
  /**
   * A further bucket that counts it, if its state does not say how it stands. The record keeps this, so that it leaves the very
   * bucket that it joined, whichever version stored it.
   */
  statusBucket?: string;
  audience?: Audience;
  firstSeen: number;
  description?: Pick<Description, 'code' | 'workloads'>;
}

type Facet = 'cluster' | 'namespace' | 'name' | 'code' | 'state' | 'repair' | 'fingerprint' | 'team' | 'team-state';

/** Where the index has those with one value of a facet, in order of id. */
export const byId = (facet: Facet, value: string): string => `${facet}/${value}/`;
/** The same, newest first. With no facet, all of them. */
export const byTime = (facet?: Facet, value?: string): string => `newest/${facet ? `${facet}/${value}` : 'all'}/`;
export const timeCursorOf = ({ firstSeen, id }: Pick<Listing, 'firstSeen' | 'id'>): string =>
  `${END_OF_TIME - Math.floor(firstSeen)}/${id}`;

/** The names of its target and of the workloads that it affects, in lower case. */
export const objectNamesOf = ({ target, description }: Listing): string[] =>
  [target, ...(description?.workloads ?? [])].map(({ name }) => name.toLowerCase());

/** A name as the index has it. Two names may share a key, and the start of a name gives the start of its key. */
export const nameKeyOf = (name: string): string =>
  name
    .toLowerCase()
    .slice(0, 100)
    .replace(/[^a-z0-9.:-]/g, '_');

/** The key of the records that have too many names to index. Every search for a name reads these too. */
export const MANY_NAMES = '*';

/** Where the index has a record by the names of its objects, and by its reason code. */
export function lookupKeysOf(listing: Listing): string[] {
  const names = [...new Set(objectNamesOf(listing).map(nameKeyOf))];
  const code = listing.description?.code;
  return [
    ...(names.length > MAX_INDEXED_NAMES ? [MANY_NAMES] : names).map((name) => byId('name', name)),
    ...(code ? [byId('code', code)] : []),
  ].map((prefix) => prefix + listing.id);
}

function keysOf(listing: Listing): string[] {
  const key = listing.audience && audienceKeyOf(listing.audience);
  const ofTeams = (by: typeof byId): string[] =>
    key ? [by('team', key), by('team-state', `${key}/${listing.state}`)] : [];
  const inOrderOfId = [
    ...ofTeams(byId),
    ...(['cluster', 'state', 'repair'] as const).map((facet) => byId(facet, listing[facet])),
    ...namespacesOf(listing).map((namespace) => byId('namespace', namespace)),
  ];
  const inOrderOfTime = [
    byTime(),
    ...ofTeams(byTime),
    ...(['cluster', 'state', 'fingerprint'] as const).map((facet) => byTime(facet, listing[facet])),
  ];
  return [
    ...inOrderOfId.map((prefix) => prefix + listing.id),
    ...inOrderOfTime.map((prefix) => prefix + timeCursorOf(listing)),
    ...lookupKeysOf(listing),
  ];
}

export const bucketOf = ({ state, ignored }: Listing): string => (ignored ? state + IGNORED_SUFFIX : state);

export const bucketOfStatus = (state: State, status: string): string => `${state}>${status}`;

/** What a group counts a record under. */
export const groupBucketsOf = (listing: Listing): string[] =>
  listing.statusBucket ? [bucketOf(listing), listing.statusBucket] : [bucketOf(listing)];

export const bucketOfRepair = (repair: string, bucket: string): string => `${repair}:${bucket}`;
/** What a total counts a record under. */
export const totalBucketsOf = (listing: Listing): string[] => [
  ...groupBucketsOf(listing),
  bucketOfRepair(listing.repair, bucketOf(listing)),
];

function talliesOf(listing: Listing): Tally[] {
  const { id, fingerprint, repair, target, scope, firstSeen, audience } = listing;
  const inGroup = {
    buckets: groupBucketsOf(listing),
    about: { format: 1, record: { id, repair, target, scope, firstSeen } },
  };
  const group = `${fingerprint}/${partOf(id, GROUP_PARTS)}`;
  const buckets = totalBucketsOf(listing);
  const tallies = [
    { id: GROUP_PREFIX + group, ...inGroup },
    { id: TOTAL_PREFIX + partOf(id, TOTAL_PARTS), buckets },
  ];
  if (!audience) return tallies;
  const key = audienceKeyOf(audience);
  return [
    ...tallies,
    // The key comes again at the end, so that the parts of several audiences can be merged.
    { id: `${groupsOfAudience(key)}${group}-${key}`, ...inGroup },
    {
      id: `${TEAM_TOTAL_PREFIX}${key}/${partOf(id, TEAM_TOTAL_PARTS)}`,
      buckets,
      about: { format: 1, record: { audience } },
    },
  ];
}

/** The index and counters of a kind of record. `listingOf` gives nothing for one that is never listed. */
export function listedAs<T>(
  listingOf: (record: T) => Listing | undefined,
): Required<Pick<Definition<T>, 'index' | 'tallies'>> {
  const ifListed =
    <R>(derive: (listing: Listing) => R[]) =>
    (record: T): R[] => {
      const listing = listingOf(record);
      return listing ? derive(listing) : [];
    };
  return {
    index: { name: LISTING_INDEX, keysOf: ifListed(keysOf) },
    tallies: ifListed(talliesOf),
  };
}

/** The fingerprint comes first, so that one range of the store holds a fault's records in every cluster. */
export const idIn = (cluster: string, fingerprint: string): string => `${fingerprint}-${digest(cluster, 8)}`;

/** Deletes a listed record that has expired, and then the parts of its group's counter that count nothing. */
export async function removeExpired<T>(ports: CorePorts, records: Collection<T>, id: string, row?: Row): Promise<void> {
  const { store } = ports;
  await records.refresh(ports, row);
  const audience = (row?.value as { record: Pick<Listing, 'audience'> } | undefined)?.record.audience;
  for (const groups of [GROUP_PREFIX, ...(audience ? [groupsOfAudience(audienceKeyOf(audience))] : [])]) {
    const { items } = await store.list(COUNTERS, {
      prefix: `${groups}${id.split('-')[0]}/`,
      limit: GROUP_PARTS,
    });
    for (const { id: part, version, counts = {} } of items)
      if (Object.values(counts).every((count) => count === 0))
        await store.remove({ collection: COUNTERS, id: part }, version);
  }
}
