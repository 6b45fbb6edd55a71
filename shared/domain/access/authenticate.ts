import { sameSecret } from '../../util/text';
import { Problem } from '../errors';
import type { ApiPorts } from '../ports';
import { callerOfApiToken, FIRST_ADMIN } from './api-tokens';
import type { Caller } from './authorize';
import type { Session } from './sessions';
import { callerOfPerson, SESSION_PREFIX, sessionOf } from './sessions';

const JWT = /^eyJ[\w-]+\.[\w-]+\.[\w-]*$/;
const MEANT_FOR: Partial<Record<string, string>> = { 'fmc.': "a forwarder's", 'fmg.': "an agent's" };

export async function commandLineSessionOf(ports: ApiPorts, token: string): Promise<Session> {
  const session = await sessionOf(ports, token);
  if (session.origin)
    throw new Problem(401, 'That is a browser\'s session, and works only as its cookie. Run "fleetmend login".');
  return session;
}

/** Who holds a bearer token. Only an ID token needs the identity provider, so its outage locks no other out. */
export async function callerOfToken(ports: ApiPorts, token: string): Promise<Caller> {
  const caller = await callerOfApiToken(ports, token);
  if (caller) return caller;
  if (sameSecret(token, await ports.adminToken())) return { by: FIRST_ADMIN, scopes: ['admin'], teams: [] };
  if (token.startsWith(SESSION_PREFIX)) {
    const { person, expiresAt } = await commandLineSessionOf(ports, token);
    return callerOfPerson(ports, person, expiresAt);
  }
  if (JWT.test(token)) {
    const provider = await ports.identityProvider();
    if (!provider)
      throw new Problem(401, 'That is a JSON Web Token, but single sign-on is not set up here. Use an API token.');
    const { expiresAt, ...person } = await provider.verify(token);
    return callerOfPerson(ports, person, expiresAt);
  }
  const whose = MEANT_FOR[token.slice(0, 4)];
  throw new Problem(
    401,
    whose
      ? `That is ${whose} token, which this route does not take. Use an API token, or "fleetmend login".`
      : 'The token is unknown or revoked. Check that it is whole, and was made by this back end.',
  );
}
