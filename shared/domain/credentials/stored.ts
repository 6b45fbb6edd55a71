import type { Credential } from '../../engine/credentials/credential';
import { digest } from '../../util/text';
import { iso } from '../../util/time';
import { CREDENTIAL_INDEX } from '../fleet/inventories';
import { collection } from '../store/collection';
import { partOf } from '../store/counters';
import type { Definition, Tally } from '../store/definition';

// Each credential is one record. Its index entries are in order of expiry, so a page reads only what it shows.

export interface StoredCredential extends Credential {
  cluster: string;
  /** Those that own its namespace, in order of name. */
  teams: string[];
}

/** Each has a range of the index. */
export type View = 'all' | 'unused' | 'stale';

export const TOTALS_PREFIX = 'credential-totals/';
const TOTAL_PARTS = 4;
/** What expired earlier is counted on this day, so that odd dates make no counters of their own. */
const FIRST_DAY = '2020-01-01';
/** It sorts after every date. */
const NEVER = 'x';

/** A time as digits that sort in its order. */
export const sortableTime = (time: number): string => iso(time).replace(/\D/g, '').slice(0, 14);

const expiryOf = ({ expiresAt }: Credential): string => (expiresAt ? sortableTime(Date.parse(expiresAt)) : NEVER);

export const prefixOfCluster = (cluster: string): string => `${cluster}:`;

/** A cluster's records are in order of expiry too, and then of name. */
export function idOf(credential: StoredCredential): string {
  const { cluster, kind, namespace = '', name, key } = credential;
  const readable = name.replace(/[^\w.-]/g, '').slice(0, 40);
  return `${prefixOfCluster(cluster)}${expiryOf(credential)}:${namespace}:${readable}:${digest([kind, name, key], 10)}`;
}

/** From an id, or from a cursor that ends in one. */
export const expiryIn = (id: string): string => id.split(':')[1] ?? NEVER;

/** Credentials that belong to the same teams are indexed and counted together, so that none is counted twice. */
export const ownersKeyOf = (teams: string[]): string => digest(teams, 10);

export const monthsPrefixOf = (teams: string[]): string => `credential-months/${ownersKeyOf(teams)}/`;

export function indexPrefixOf(view: View, { namespace, teams }: { namespace?: string; teams?: string[] } = {}): string {
  if (namespace) return `n/${namespace}/${view}/`;
  return teams ? `t/${ownersKeyOf(teams)}/${view}/` : `f/${view}/`;
}

const viewsOf = ({ usage, staleIn }: Credential): View[] => [
  'all',
  ...(usage === 'unused' ? (['unused'] as const) : []),
  ...(staleIn ? (['stale'] as const) : []),
];

function indexKeysOf(credential: StoredCredential): string[] {
  const { namespace, teams } = credential;
  const ranges = [{}, ...(namespace ? [{ namespace }] : []), ...(teams.length > 0 ? [{ teams }] : [])];
  const rest = `${expiryOf(credential)}/${idOf(credential)}`;
  return viewsOf(credential).flatMap((view) => ranges.map((range) => indexPrefixOf(view, range) + rest));
}

/** One counter has the totals of its teams. Another has their expiries in one month, by the day. */
function talliesOf(credential: StoredCredential): Tally[] {
  const { cluster, teams, expiresAt } = credential;
  const total = {
    id: `${TOTALS_PREFIX}${ownersKeyOf(teams)}/${partOf(cluster, TOTAL_PARTS)}`,
    buckets: viewsOf(credential),
    about: { format: 1, record: { teams } },
  };
  if (!expiresAt) return [total];
  const day = expiresAt < FIRST_DAY ? FIRST_DAY : expiresAt;
  return [total, { id: monthsPrefixOf(teams) + day.slice(0, 7), buckets: [day.slice(8, 10)] }];
}

export const CREDENTIALS: Definition<StoredCredential> = {
  index: { name: CREDENTIAL_INDEX, keysOf: indexKeysOf },
  tallies: talliesOf,
};

export const credentials = collection('credentials', CREDENTIALS);
