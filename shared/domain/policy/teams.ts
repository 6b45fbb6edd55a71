import { namespacesOf } from '../../engine/inspect/inspect';
import type { Claim } from '../../engine/repairs/repair';
import { distinct } from '../../util/text';
import type { Audience } from '../timeline/listing';
import { matchesAny, matchesCluster, type NamedCluster } from './match';
import type { Policy, Team } from './schema';

export const ownsNamespace = (team: Team, cluster: NamedCluster, namespace: string): boolean =>
  matchesAny(team.namespaces, namespace) && matchesCluster(team, cluster);

/** The namespaces that one must own to see a fault. None if its target is in no namespace, or in an unknown one. */
export const namespacesToOwn = (claim: Claim): string[] => (claim.target.namespace ? namespacesOf(claim) : []);

/** Nothing if no team's people could see the fault. */
export function audienceOf({ teams = [] }: Policy, cluster: NamedCluster, claim: Claim): Audience | undefined {
  const owners = namespacesToOwn(claim).map((namespace) =>
    teams.flatMap((team) => (ownsNamespace(team, cluster, namespace) ? team.name : [])).sort(),
  );
  return owners.length > 0 && owners.every(({ length }) => length > 0) ? distinct(owners) : undefined;
}

/** All that decides which team owns what. */
export const boundariesOf = ({
  teams = [],
}: Policy): Pick<Team, 'name' | 'namespaces' | 'cluster' | 'clusterLabels'>[] =>
  teams.map(({ name, namespaces, cluster, clusterLabels }) => ({ name, namespaces, cluster, clusterLabels }));
