import { plain, sha256, some } from '../../util/text';
import { DAY, HOUR, iso } from '../../util/time';
import { newSecret } from '../../util/tokens';
import { Problem } from '../errors';
import type { Person } from '../identity';
import { currentPolicy } from '../policy/stored';
import type { CorePorts } from '../ports';
import { audit } from '../store/audit';
import { collection } from '../store/collection';
import type { Caller, Mandate } from './authorize';
import { teamsUnder } from './authorize';

/** A person's groups are read when they sign in, so this is how long a change at the provider can go unseen. */
export const SESSION_LIFETIME = 8 * HOUR;
export const PERSON_PREFIX = 'user:';
export const SESSION_PREFIX = 'fms.';

export interface Session {
  /** The hash of its token. */
  id: string;
  person: Person;
  /** For a browser's: where it signed in. Its token then counts only as a cookie. */
  origin?: string;
  expiresAt: number;
}

/** Kept a little longer than they last, so that the holder can be told that one has expired. */
const sessions = collection<Session>('sessions', { expiresAt: ({ expiresAt }) => expiresAt + 7 * DAY });

/** What today's policy gives a person's groups. */
export async function callerOfPerson(
  ports: CorePorts,
  { id, name, groups }: Person,
  expiresAt: number,
): Promise<Caller> {
  const { teams = [], access = [] } = await currentPolicy(ports);
  const entries = [...access, ...teams.map((team) => ({ ...team, team: team.name }))];
  const given = entries.filter((entry) => entry.groups.some((group) => groups.includes(group)));
  if (given.length === 0) {
    const theirs =
      groups.length > 0
        ? `Their groups are: ${some(groups.map(plain), 20)}.`
        : 'The identity provider named no groups for them.';
    throw new Problem(
      403,
      `${name} has no access to fleetmend. ${theirs} An admin can add a group under "access" or "teams" in the policy.`,
    );
  }
  const mandate: Mandate = teams.flatMap(({ name }) => {
    const scopes = given.flatMap(({ team, scope }) => (team === name ? scope : []));
    return scopes.length > 0 ? { name, scope: scopes.includes('approve') ? 'approve' : 'read' } : [];
  });
  const scopes = [...new Set(given.flatMap(({ team, scope }) => (team ? [] : scope)))];
  return { by: PERSON_PREFIX + name, personId: id, scopes, teams: teamsUnder(mandate, teams), expiresAt };
}

/** The token is stored only as its hash. */
export async function startSession(
  ports: CorePorts,
  person: Person,
  origin?: string,
): Promise<{ token: string; caller: Caller }> {
  const [token, expiresAt] = [SESSION_PREFIX + newSecret(), ports.now() + SESSION_LIFETIME];
  const caller = await callerOfPerson(ports, person, expiresAt);
  await sessions.create(ports, sha256(token), { id: sha256(token), person, origin, expiresAt });
  const detail = `${origin ? 'In a browser' : 'On the command line'}, as the provider's user ${plain(person.id)}, until ${iso(expiresAt)}`;
  await audit(ports, { action: 'login', by: caller.by, detail });
  return { token, caller };
}

export async function sessionOf(ports: CorePorts, token: string): Promise<Session> {
  const session = await sessions.get(ports, sha256(token));
  const again = 'Sign in again: on the command line, with "fleetmend login".';
  if (!session) throw new Problem(401, `That sign-in has ended, or was made at another back end. ${again}`);
  if (session.expiresAt <= ports.now())
    throw new Problem(401, `The sign-in of ${session.person.name} expired at ${iso(session.expiresAt)}. ${again}`);
  return session;
}

export async function endSession(ports: CorePorts, { id, person }: Session): Promise<void> {
  await sessions.update(ports, id, () => undefined);
  await audit(ports, { action: 'logout', by: PERSON_PREFIX + person.name });
}

/** Signs a person out everywhere, and returns how many sessions that ended. */
export async function endSessionsOf(ports: CorePorts, name: string, by: string): Promise<number> {
  let ended = 0;
  for await (const { id, person, expiresAt } of sessions.all(ports)) {
    const names = [person.name, PERSON_PREFIX + person.name].map((each) => each.toLowerCase());
    if (!names.includes(name.toLowerCase()) || expiresAt <= ports.now()) continue;
    await sessions.update(ports, id, () => undefined);
    ended++;
  }
  if (ended === 0)
    throw new Problem(404, `${plain(name)} is not signed in. The audit trail's "login" entries give people's names.`);
  await audit(ports, { action: 'logout', by, detail: `Ended every session of ${plain(name)}.` });
  return ended;
}
