import { plain, sameSecret, sha256, some } from '../../util/text';
import { Problem } from '../errors';
import type { Person } from '../identity';
import type { Policy, Team } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { ApiPorts, CorePorts } from '../ports';
import { callerOfApiToken, FIRST_ADMIN } from './api-tokens';
import { type Caller, type Mandate, type Permissions, teamsUnder } from './authorize';

export const PERSON_PREFIX = 'user:';
export const SLACK_PREFIX = 'slack:';
export const UNKNOWN_TOKEN = 'The token is unknown or revoked. Check that it is whole, and was made by this back end.';

/** Whom a credential stands for. A session keeps this, and not what it may do, so that a revocation or a new policy holds at once. */
export type Holder = { person: Person } | { token: { name: string; hash: string } };

export const nameOf = (holder: Holder): string =>
  'person' in holder ? PERSON_PREFIX + holder.person.name : holder.token.name;

export const firstAdmin = async (ports: ApiPorts): Promise<Holder> => ({
  token: { name: FIRST_ADMIN, hash: sha256(await ports.adminToken()) },
});

/** What policy can know a person by. */
type Known = Partial<Pick<Person, 'id' | 'verifiedEmail' | 'groups'>>;

/** The entries of a policy that give access to people who sign in. */
export const accessEntriesOf = ({ access = [], teams = [] }: Policy): NonNullable<Policy['access']> => [
  ...access,
  ...teams.map((team) => ({ ...team, team: team.name })),
];

/** What a policy gives a person, by name and through their groups. */
export function accessOfPerson(policy: Policy, { id, verifiedEmail, groups = [] }: Known): Permissions {
  const { teams = [] } = policy;
  const given = accessEntriesOf(policy).filter(
    (entry) =>
      entry.groups.some((group) => groups.includes(group)) ||
      entry.people?.some((person) => person === id || person.toLowerCase() === verifiedEmail),
  );
  const mandate: Mandate = teams.flatMap(({ name }) => {
    const scopes = given.flatMap(({ team, scope }) => (team === name ? scope : []));
    return scopes.length > 0 ? { name, scope: scopes.includes('approve') ? 'approve' : 'read' } : [];
  });
  return {
    scopes: [...new Set(given.flatMap(({ team, scope }) => (team ? [] : scope)))],
    teams: teamsUnder(mandate, teams),
  };
}

export const asApprovers = (teams: Team[]): Team[] => teams.map((team) => ({ ...team, scope: 'approve' }));

export const callerOfMember = ({ slack, teams = [] }: Policy, member: string): Caller => ({
  by: SLACK_PREFIX + member,
  scopes: slack.approvers.includes(member) ? ['approve'] : [],
  teams: asApprovers(teams.filter((team) => team.slack?.approvers.includes(member))),
});

function describeGroups({ groups, hasTooManyGroups }: Person): string {
  if (groups.length > 0) return `Their groups are: ${some(groups.map(plain), 20)}.`;
  return hasTooManyGroups
    ? 'They are in too many groups for the identity provider to list. Have it send only the groups that are assigned to this application.'
    : 'The identity provider named no groups for them.';
}

async function callerOfPerson(ports: CorePorts, person: Person): Promise<Caller> {
  const { id, name, verifiedEmail } = person;
  const policy = await currentPolicy(ports);
  const named = accessEntriesOf(policy).flatMap((entry) => entry.groups);
  const groups = person.groups.filter((group) => named.includes(group));
  const { scopes, teams } = accessOfPerson(policy, person);
  if (scopes.length + teams.length > 0)
    return { by: PERSON_PREFIX + name, personId: id, verifiedEmail, groups, scopes, teams };
  const unverified = verifiedEmail
    ? ''
    : ' An address under "people" does not count, because the provider did not say that theirs is verified.';
  throw new Problem(
    403,
    `${name} has no access to fleetmend. ${describeGroups(person)}${unverified} Under "access" or "teams" in the policy, an admin can add a group to "groups", or add ${plain(verifiedEmail ?? id)} to "people".`,
  );
}

export async function callerOfHolder(ports: ApiPorts, holder: Holder): Promise<Caller> {
  if ('person' in holder) return callerOfPerson(ports, holder.person);
  const { name, hash } = holder.token;
  if (name === FIRST_ADMIN && sameSecret(hash, sha256(await ports.adminToken())))
    return { by: name, scopes: ['admin'], teams: [] };
  const caller = await callerOfApiToken(ports, name, hash);
  if (caller) return caller;
  throw new Problem(401, UNKNOWN_TOKEN);
}
