import { sameSecret, sha256 } from '../../util/text';
import { Problem } from '../errors';
import type { ApiPorts } from '../ports';
import { nameInApiToken } from './api-tokens';
import { firstAdmin, type Holder, UNKNOWN_TOKEN } from './holders';
import { SESSION_PREFIX, type Session, sessionOf } from './sessions';

const JWT = /^eyJ[\w-]+\.[\w-]+\.[\w-]*$/;
const MEANT_FOR: Partial<Record<string, string>> = {
  'fmc.': "a forwarder's",
  'fmg.': "an agent's",
  'fml.': "a sign-in link's",
};

/** What a request has shown. An API token is checked when its holder is looked up. */
export interface Credential {
  holder: Holder;
  expiresAt?: number;
}

export async function commandLineSessionOf(ports: ApiPorts, token: string): Promise<Session> {
  const session = await sessionOf(ports, token);
  if (session.origin)
    throw new Problem(401, 'That is a browser\'s session, and works only as its cookie. Run "fleetmend login".');
  return session;
}

async function credentialOfIdToken(ports: ApiPorts, token: string): Promise<Credential> {
  const provider = await ports.identityProvider();
  if (!provider)
    throw new Problem(401, 'That is a JSON Web Token, but single sign-on is not set up here. Use an API token.');
  const { expiresAt, ...person } = await provider.verify(token);
  return { holder: { person }, expiresAt };
}

/** Only an ID token needs the identity provider, so its outage locks no other out. */
export async function credentialOfToken(ports: ApiPorts, token: string): Promise<Credential> {
  const name = nameInApiToken(token);
  if (name) return { holder: { token: { name, hash: sha256(token) } } };
  if (sameSecret(token, await ports.adminToken())) return { holder: await firstAdmin(ports) };
  if (token.startsWith(SESSION_PREFIX)) return commandLineSessionOf(ports, token);
  if (JWT.test(token)) return credentialOfIdToken(ports, token);
  const whose = MEANT_FOR[token.slice(0, 4)];
  throw new Problem(
    401,
    whose
      ? `That is ${whose} token, which this route does not take. Use an API token, or "fleetmend login".`
      : UNKNOWN_TOKEN,
  );
}
