import * as z from 'zod';
import { type CredentialFilter, credentialSchema, matchesFilter } from '../../engine/credentials/credential';
import { type Permissions, seesEverything } from '../access/authorize';
import { clusterLookup } from '../fleet/clusters';
import { CREDENTIAL_INDEX } from '../fleet/inventories';
import { matchesAny, matchesCluster, type NamedCluster } from '../policy/match';
import type { Team } from '../policy/schema';
import { ownsNamespace } from '../policy/teams';
import type { CorePorts, Page, Range } from '../ports';
import { filteredPage, inOrderOfId, inOrderOfIndex, merged, type Source } from '../store/pages';
import { ownedBy } from './owners';
import {
  credentials,
  expiryIn,
  idOf,
  indexPrefixOf,
  prefixOfCluster,
  type StoredCredential,
  sortableTime,
} from './stored';

export const credentialViewSchema = z.object({
  cluster: z.string(),
  ...credentialSchema.shape,
  team: z.string().optional().describe('A team that owns its namespace'),
});
export type CredentialView = z.infer<typeof credentialViewSchema>;

export interface FleetFilter extends CredentialFilter {
  cluster?: string;
  namespace?: string;
  /** Only what one of these teams owns. It must be set for a viewer who does not see everything. */
  teams?: Team[];
  /** Set while the index by team cannot be relied on to hold all of a team's credentials. */
  isReassigning?: boolean;
}

/** The narrowest range of the store that holds every match. */
async function sourceFor(ports: CorePorts, filter: FleetFilter): Promise<Source<StoredCredential>> {
  const { cluster, namespace, teams, stale, unused } = filter;
  const indexed = (range?: Parameters<typeof indexPrefixOf>[1]): Source<StoredCredential> => {
    const prefix = indexPrefixOf(stale ? 'stale' : unused ? 'unused' : 'all', range);
    return inOrderOfIndex(ports, CREDENTIAL_INDEX, prefix, (_, ids) => credentials.getMany(ports, ids));
  };
  if (cluster) return inOrderOfId(ports, credentials, idOf, prefixOfCluster(cluster));
  if (namespace || !teams || filter.isReassigning) return indexed({ namespace });
  return merged((await ownedBy(ports, teams)).map(indexed));
}

/** Every source is in order of expiry, so it can end at the first credential that expires too late. */
const endingAt =
  (expiresBy: number | undefined, source: Source<StoredCredential>): Source<StoredCredential> =>
  async (after, limit) => {
    const { items, next } = await source(after, limit);
    const isPast = expiresBy !== undefined && next !== undefined && expiryIn(next) > sortableTime(expiresBy);
    return { items, next: isPast ? undefined : next };
  };

/** Nothing unless it is one of `limitedTo`'s. Policy and the labels of this moment decide that, and never the index. */
function viewOf(
  { teams, ...credential }: StoredCredential,
  cluster: NamedCluster,
  viewer: Permissions,
  limitedTo: Team[] | undefined,
): CredentialView | undefined {
  if (!limitedTo) return { ...credential, team: teams[0] };
  const ownerAmong = (some: Team[], { namespace }: { namespace?: string }): Team | undefined =>
    some.find((team) => namespace && ownsNamespace(team, cluster, namespace));
  const team = ownerAmong(limitedTo, credential)?.name;
  if (!team) return undefined;
  if (seesEverything(viewer)) return { ...credential, team };
  const isOwn = (ref: { namespace?: string }): boolean => ownerAmong(viewer.teams, ref) !== undefined;
  const { users, moreUsers = 0, mayBeReadBy } = credential;
  const own = users.filter(isOwn);
  // A user in another team's namespace is counted, so that nobody takes the Secret for unused.
  const others = moreUsers + users.length - own.length;
  return { ...credential, team, users: own, moreUsers: others || undefined, mayBeReadBy: mayBeReadBy?.filter(isOwn) };
}

/** One page of the credentials that match, the earliest expiry first. */
export async function credentialPage(
  ports: CorePorts,
  viewer: Permissions,
  filter: FleetFilter,
  range: Range,
): Promise<Page<CredentialView>> {
  const { teams, namespace } = filter;
  // A cluster's record is needed only for its labels.
  const lookUpAll = (names: string[]): ReturnType<typeof clusterLookup> =>
    clusterLookup(ports, [...(teams ?? []), ...viewer.teams].some(({ clusterLabels }) => clusterLabels) ? names : []);
  const cluster = filter.cluster ? (await lookUpAll([filter.cluster]))(filter.cluster) : undefined;
  const mayMatch = (team: Team): boolean =>
    (!namespace || matchesAny(team.namespaces, namespace)) && (!cluster || matchesCluster(team, cluster));
  if (teams && !teams.some(mayMatch)) return { items: [] };

  const source = endingAt(filter.expiresBy, await sourceFor(ports, filter));
  const views: Source<CredentialView> = async (after, limit) => {
    const { items, next } = await source(after, limit);
    const lookUp = await lookUpAll(items.flatMap(({ record }) => record?.cluster ?? []));
    return {
      items: items.map(({ cursor, record }) => ({
        cursor,
        record: record && viewOf(record, lookUp(record.cluster), viewer, teams),
      })),
      next,
    };
  };
  return filteredPage(
    views,
    range,
    (each) => matchesFilter(each, filter) && (!namespace || each.namespace === namespace),
  );
}
