import type { Caller } from '../../access/authorize';
import { authorize } from '../../access/authorize';
import { SLACK_PREFIX } from '../../incident/approvals';
import type { Incident } from '../../incident/incident';
import type { NamedCluster } from '../../policy/match';
import type { Policy, Team } from '../../policy/schema';
import type { CorePorts } from '../../ports';
import type { Access } from '../../queries/visibility';
import { accessTo, territoryOf } from '../../queries/visibility';

const asApprovers = (teams: Team[]): Team[] => teams.map((team) => ({ ...team, scope: 'approve' }));

export const callerOfMember = ({ slack, teams = [] }: Policy, member: string): Caller => ({
  by: SLACK_PREFIX + member,
  scopes: slack.approvers.includes(member) ? ['approve'] : [],
  teams: asApprovers(teams.filter((team) => team.slack?.approvers.includes(member))),
});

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
