import { type Credential, credentialOfToken } from '../../shared/domain/access/authenticate';
import type { Caller } from '../../shared/domain/access/authorize';
import { callerOfHolder } from '../../shared/domain/access/holders';
import { type Session, sessionOf } from '../../shared/domain/access/sessions';
import { Problem } from '../../shared/domain/errors';
import type { ApiPorts } from '../../shared/domain/ports';
import { earliest } from '../../shared/util/time';
import { cookieIn, isSecure } from './cookies';
import { bearerToken, type Request } from './index';

/** Nothing if the request has a bearer token, or no cookie. */
export async function browserSessionOf(ports: ApiPorts, request: Request): Promise<Session | undefined> {
  const secure = cookieIn(request, 'session', true);
  const token = secure ?? cookieIn(request, 'session', false);
  if (!token || request.headers.authorization) return undefined;
  const session = await sessionOf(ports, token);
  if (!session.origin || isSecure(session.origin) !== Boolean(secure))
    throw new Problem(401, 'That cookie was not set by this back end. Sign in again.');
  // A browser sends its cookie whichever page asks, but no page can forge this header.
  if (request.requestContext.http.method !== 'GET' && request.headers.origin !== session.origin)
    throw new Problem(403, `A browser's session may change things only from a page of ${session.origin}.`);
  return session;
}

export const credentialOf = async (ports: ApiPorts, request: Request): Promise<Credential> =>
  (await browserSessionOf(ports, request)) ?? credentialOfToken(ports, bearerToken(request));

export async function callerWith(ports: ApiPorts, { holder, expiresAt }: Credential): Promise<Caller> {
  const caller = await callerOfHolder(ports, holder);
  return { ...caller, expiresAt: earliest(expiresAt, caller.expiresAt) };
}
