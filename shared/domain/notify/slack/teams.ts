import { authorize } from '../../access/authorize';
import { asApprovers } from '../../access/holders';
import type { Incident } from '../../incident/incident';
import { territoryOf } from '../../incident/reach';
import type { NamedCluster } from '../../policy/match';
import type { Policy } from '../../policy/schema';
import type { CorePorts } from '../../ports';
import { type Access, accessTo } from '../../queries/visibility';

/** The channel of the first team that may decide on an incident. What no team may goes to those who can. */
export const teamChannelFor = ({ teams = [] }: Policy, cluster: NamedCluster, incident: Incident): string | undefined =>
  asApprovers(teams).find(
    (team) =>
      team.slack?.channel &&
      authorize({ scopes: [], teams: [team] }, 'approve', territoryOf(incident, cluster)) === 'allowed',
  )?.slack?.channel;

/** For a channel that only teams have, what they may read. Nothing if policy sends the fleet's messages there too. */
export async function accessInChannel(
  ports: CorePorts,
  { slack, teams = [] }: Policy,
  channel: string,
  about: Incident[],
): Promise<Access | undefined> {
  const theirs = teams.filter((team) => team.slack?.channel === channel);
  const isShared = [slack, ...slack.routes].some((each) => each.channel === channel);
  return theirs.length > 0 && !isShared ? accessTo(ports, { scopes: [], teams: theirs }, about) : undefined;
}
