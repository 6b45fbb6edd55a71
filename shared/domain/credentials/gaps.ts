import { some } from '../../util/text';
import { dateOf } from '../../util/time';
import { clusterLookup } from '../fleet/clusters';
import { CREDENTIAL_INDEX, GAPS_PREFIX, type Gap, type Inventory, inventories } from '../fleet/inventories';
import { matchesCluster } from '../policy/match';
import { pendingTeamChanges } from '../policy/recheck-requests';
import type { Team } from '../policy/schema';
import type { CorePorts } from '../ports';
import { inOrderOfIndex } from '../store/pages';

// Says what the fleet's credentials leave out. The sentences name clusters and kinds, and never a namespace.

/** No more clusters than this are read for one answer. */
const MAX_NAMED = 20;
const REASSIGNING = 'Teams have changed, and some credentials are still counted for their earlier teams.';

function describeGap(gap: Gap): string {
  switch (gap.code) {
    case 'unscanned':
      return 'No scan has listed the credentials yet';
    case 'scans-off':
      return 'Policy has switched scans off, so credentials are missing or out of date';
    case 'old-agent':
      return 'The agent is too old to list credentials, and its chart needs an upgrade';
    case 'unreadable':
      return "The agent's list of credentials could not be read, so the back end may need an upgrade";
    case 'arriving':
      return 'Only some of the credentials have arrived so far';
    case 'outdated':
      return `The last scan failed or could not start, so the credentials are as they were on ${dateOf(gap.scannedAt)}`;
    default: {
      const kinds = gap.unreadKinds.length > 0 && `could not read every ${some(gap.unreadKinds, 10)}`;
      const missed = [kinds, gap.leftOut > 0 && 'left out some credentials'].filter(Boolean).join(', and ');
      return `The scan ${missed}, so credentials or their users may be missing`;
    }
  }
}

async function withGaps(ports: CorePorts, cluster?: string): Promise<{ found: Inventory[]; hasMore: boolean }> {
  if (cluster) return { found: [(await inventories.get(ports, cluster)) ?? []].flat(), hasMore: false };
  const source = inOrderOfIndex(ports, CREDENTIAL_INDEX, GAPS_PREFIX, (_, ids) => inventories.getMany(ports, ids));
  const { items } = await source(undefined, MAX_NAMED + 1);
  return { found: items.slice(0, MAX_NAMED).flatMap(({ record }) => record ?? []), hasMore: items.length > MAX_NAMED };
}

interface Gaps {
  /** Whole sentences. */
  unread: string[];
  /** Whether some credentials may still be indexed under the teams that they had before a change. */
  isReassigning: boolean;
}

/** About one cluster or about all. With `teams`, only about the clusters where those have namespaces. */
export async function gapsIn(ports: CorePorts, teams: Team[] | undefined, cluster?: string): Promise<Gaps> {
  const [{ found, hasMore }, changes] = await Promise.all([withGaps(ports, cluster), pendingTeamChanges(ports)]);
  const lookUp = await clusterLookup(ports, teams ? found.map((each) => each.cluster) : []);
  const clustersByGap = new Map<string, string[]>();
  for (const { cluster: name, gap, isObsolete } of found) {
    if (!gap || (teams && !teams.some((team) => matchesCluster(team, lookUp(name))))) continue;
    const text = isObsolete
      ? 'The credentials of a removed or replaced cluster are still being deleted'
      : describeGap(gap);
    clustersByGap.set(text, [...(clustersByGap.get(text) ?? []), name]);
  }
  const isReassigning = changes.length > 0 || found.some(({ dueAt, isObsolete }) => dueAt !== undefined && !isObsolete);
  const unread = [
    ...[...clustersByGap].map(([text, names]) => `In ${names.join(', ')}: ${text}.`),
    ...(hasMore
      ? ["Other clusters may be incomplete too. Ask for one cluster's credentials to see whether it is."]
      : []),
    ...(isReassigning ? [REASSIGNING] : []),
  ];
  return { unread, isReassigning };
}
