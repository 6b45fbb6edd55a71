import { canonical, plain, some } from '../../util/text';
import type { Policy, Team } from '../policy/schema';
import type { Permissions } from './authorize';
import { accessEntriesOf, accessOfPerson, callerOfMember } from './holders';

const MOST_CHANGES = 50;
const MOST_NAMES = 20;

const groupsIn = (policy: Policy): string[] => accessEntriesOf(policy).flatMap(({ groups }) => groups);
const peopleIn = (policy: Policy): string[] => accessEntriesOf(policy).flatMap(({ people = [] }) => people);

const slackMembersIn = ({ slack, teams = [] }: Policy): string[] =>
  [{ slack }, ...teams].flatMap((each) => each.slack?.approvers ?? []);

const teamNamesIn = ({ teams = [] }: Policy): string[] => teams.map(({ name }) => name);

const describePermissions = ({ scopes, teams }: Permissions): string[] => [
  ...scopes.map((scope) => `${scope} for the whole fleet`),
  ...teams.map(({ name, scope }) => `${scope} for the team ${name}`),
];

function describeClusters({ cluster, clusterLabels = {} }: Team): string {
  const labels = Object.entries(clusterLabels).map(([key, values]) => `${key}=${[values].flat().join(' or ')}`);
  const conditions = [
    ...(cluster ? [`named ${[cluster].flat().join(' or ')}`] : []),
    ...(labels.length > 0 ? [`labelled ${labels.sort().join(' and ')}`] : []),
  ];
  return conditions.length > 0 ? `clusters ${conditions.join(' and ')}` : 'every cluster';
}

/** One sentence on what someone gains and loses, or none if nothing changes. */
function gainsAndLosses(who: string, before: string[], after: string[]): string[] {
  const onlyIn = (these: string[], others: string[]): string =>
    some(these.filter((each) => !others.includes(each)).map(plain), MOST_NAMES);
  const [gained, lost] = [onlyIn(after, before), onlyIn(before, after)];
  const parts = [gained && `gains ${gained}`, lost && `loses ${lost}`].filter(Boolean);
  return parts.length > 0 ? [`${who} ${parts.join(', and ')}.`] : [];
}

function changeOfTeam(name: string, policies: Policy[]): string[] {
  const [before, after] = policies.map(({ teams }) => teams?.find((team) => team.name === name));
  if (!after) return [`The team ${name} is removed, and its tokens stop working.`];
  const namespacesOf = (team: Team): string[] =>
    team.namespaces.map((namespace) => `${namespace} in ${describeClusters(team)}`);
  if (!before) return gainsAndLosses(`The new team ${name}`, [], namespacesOf(after));
  return gainsAndLosses(`The team ${name}`, namespacesOf(before), namespacesOf(after));
}

/** Says who may see or do more, or less, once `after` replaces `before`. */
export function changesOfAccess(before: Policy, after: Policy): string[] {
  const partsOf = ({ access, teams, slack }: Policy): string => canonical([access, teams, slack.approvers]);
  if (partsOf(before) === partsOf(after)) return [];
  const inEither = (namesIn: (policy: Policy) => string[]): string[] => [...new Set([before, after].flatMap(namesIn))];
  const changeOf = (who: string, permissionsIn: (policy: Policy) => Permissions): string[] =>
    gainsAndLosses(who, describePermissions(permissionsIn(before)), describePermissions(permissionsIn(after)));
  const changes = [
    ...inEither(groupsIn).flatMap((group) =>
      changeOf(`The group ${plain(group)}`, (policy) => accessOfPerson(policy, { groups: [group] })),
    ),
    ...inEither(peopleIn).flatMap((id) =>
      changeOf(`The person ${plain(id)}`, (policy) => accessOfPerson(policy, { id })),
    ),
    ...inEither(slackMembersIn).flatMap((member) =>
      changeOf(`The Slack member ${member}`, (policy) => callerOfMember(policy, member)),
    ),
    ...inEither(teamNamesIn).flatMap((name) => changeOfTeam(name, [before, after])),
  ];
  const more = changes.length - MOST_CHANGES;
  return more > 0 ? [...changes.slice(0, MOST_CHANGES), `There are ${more} more changes of access.`] : changes;
}
