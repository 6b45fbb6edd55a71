import * as z from 'zod';
import { recordSignOut } from '../../shared/domain/access/approvers';
import { type Credential, commandLineSessionOf, credentialOfToken } from '../../shared/domain/access/authenticate';
import { authorize, type Caller, SCOPES } from '../../shared/domain/access/authorize';
import { PERSON_PREFIX } from '../../shared/domain/access/holders';
import {
  createLink,
  endSession,
  endSessionsOf,
  LINK_PREFIX,
  redeemLink,
  SESSION_LIFETIME,
  SESSION_PREFIX,
  sessionOf,
  startSession,
} from '../../shared/domain/access/sessions';
import { Problem } from '../../shared/domain/errors';
import type { IdentityProvider } from '../../shared/domain/identity';
import { teamSchema } from '../../shared/domain/policy/access-schema';
import type { ApiPorts } from '../../shared/domain/ports';
import { voidApprovalsOf } from '../../shared/domain/rollouts/rollouts';
import { iso, SECOND } from '../../shared/util/time';
import { newSecret } from '../../shared/util/tokens';
import { bearerToken, json, type Request, type Response } from '../http';
import { browserSessionOf, callerWith } from '../http/callers';
import { cookieIn, isSecure, setCookie } from '../http/cookies';
import { flag, openRoute, type Route, route, teamReadRoute, time } from './route';

const CALLBACK = '/v1/auth/callback';
export const LOGIN_SECONDS = 600;

export const callerViewSchema = z.object({
  name: z.string().describe('As the audit trail has it'),
  scopes: z.array(z.enum(SCOPES)).describe('Those for the whole fleet'),
  teams: z.array(
    z.object(teamSchema.pick({ name: true, namespaces: true, cluster: true, clusterLabels: true, scope: true }).shape),
  ),
  expiresAt: time.optional(),
});

export type CallerView = z.infer<typeof callerViewSchema>;

export const callerView = ({ by, scopes, teams, expiresAt }: Caller): CallerView => ({
  ...{ name: by, scopes, teams },
  expiresAt: expiresAt ? iso(expiresAt) : undefined,
});

/** Anything else could send someone who has just signed in to another site. */
const ownPath = z
  .string()
  .max(1000)
  .regex(/^\/(?![/\\])[!-~]*$/, 'must be a path on this host');

export async function providerOf(ports: ApiPorts): Promise<IdentityProvider> {
  const provider = await ports.identityProvider();
  if (provider) return provider;
  throw new Problem(
    501,
    'Single sign-on is not set up on this back end. Use an API token, or have FLEETMEND_OIDC_ISSUER and FLEETMEND_OIDC_CLIENT_ID set there.',
  );
}

export function publicUrlOf({ publicUrl }: IdentityProvider): string {
  if (publicUrl) return publicUrl;
  throw new Problem(501, 'Single sign-on needs FLEETMEND_PUBLIC_URL to be set on the back end.');
}

const redirect = (location: string, ...cookies: string[]): Response => ({
  statusCode: 302,
  headers: { location, 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' },
  cookies,
});

/** A session begins only for someone who could use it. */
export async function signIn(
  ports: ApiPorts,
  credential: Credential,
  origin?: string,
): Promise<{ token: string; caller: Caller }> {
  const caller = await callerWith(ports, credential);
  if (authorize(caller, 'read', 'own') !== 'allowed')
    throw new Problem(403, `The token ${caller.by} lacks the scope "read".`);
  const { token, expiresAt } = await startSession(ports, credential.holder, origin, caller.expiresAt);
  return { token, caller: { ...caller, expiresAt } };
}

async function signInBrowser(
  ports: ApiPorts,
  credential: Credential,
  origin: string,
): Promise<{ cookie: string; caller: Caller }> {
  const { token, caller } = await signIn(ports, credential, origin);
  return { cookie: setCookie('session', origin, token, SESSION_LIFETIME / SECOND), caller };
}

/** What the cookie of a sign-in that this browser has begun holds. */
function pendingIn(request: Request, secure: boolean): { secret?: string; next?: string } {
  const [secret, next = ''] = cookieIn(request, 'login', secure)?.split('.') ?? [];
  return { secret, next: ownPath.safeParse(Buffer.from(next, 'base64url').toString()).data };
}

/**
 * If it fails, a person is sent back to the page that they wanted, and not shown JSON. The reason goes in a cookie, because
 * anyone could put words in a link.
 */
const forBrowser = (request: Request, next: string | undefined, respond: () => Promise<Response>): Promise<Response> =>
  respond().catch((error) => {
    if (!(error instanceof Problem) || !request.headers.accept?.includes('text/html')) throw error;
    const reason = encodeURIComponent(error.message.slice(0, 1000));
    const page = next && !next.startsWith('/v1/') ? next : '/';
    return redirect(page, `fleetmend_problem=${reason}; Path=/; Max-Age=60; SameSite=Lax`);
  });

export const SIGN_IN_ROUTES: Route[] = [
  openRoute({
    method: 'GET',
    path: '/v1/auth/login',
    summary: 'Send a browser to the identity provider',
    query: z.object({
      next: ownPath.default('/').describe('Where it goes once it has signed in'),
      choose: flag.describe('Have the provider ask who is signing in, even if someone is still signed in there'),
    }),
    statuses: [302],
    respond: (input) =>
      forBrowser(input.request, input.query.next, async () => {
        const [provider, secret] = [await providerOf(input.ports), newSecret()];
        const origin = publicUrlOf(provider);
        // The cookie holds all that the callback needs, so that a stranger's requests store nothing.
        const pending = `${secret}.${Buffer.from(input.query.next).toString('base64url')}`;
        const url = await provider.authorizationUrl(origin + CALLBACK, secret, input.query.choose);
        return redirect(url, setCookie('login', origin, pending, LOGIN_SECONDS));
      }),
  }),
  openRoute({
    method: 'GET',
    path: CALLBACK,
    summary: "Take a browser back from the identity provider, and set its session's cookie",
    query: z.record(z.string(), z.string()),
    statuses: [302],
    respond: ({ ports, query, request }) =>
      forBrowser(request, pendingIn(request, true).next ?? pendingIn(request, false).next, async () => {
        const provider = await providerOf(ports);
        const origin = publicUrlOf(provider);
        const { secret, next = '/' } = pendingIn(request, isSecure(origin));
        if (!secret)
          throw new Problem(
            401,
            `This browser began no sign-in at ${origin} in the last ten minutes. Sign in again there.`,
          );
        const person = await provider.redeemCode(new URL(`${origin}${CALLBACK}?${new URLSearchParams(query)}`), secret);
        const { cookie } = await signInBrowser(ports, { holder: { person } }, origin);
        return redirect(origin + next, cookie, setCookie('login', origin, '', 0));
      }),
  }),
  openRoute({
    method: 'GET',
    path: '/v1/auth/methods',
    summary: 'Say whether a browser can use single sign-on',
    response: z.object({ singleSignOnUrl: z.string().optional().describe('Where it begins') }),
    async respond({ ports }) {
      // Set up wrongly, it is offered all the same, so that whoever tries it is told why it fails.
      const origin = await ports.identityProvider().then(
        (provider) => provider?.publicUrl,
        () => '',
      );
      return json(200, { singleSignOnUrl: origin === undefined ? undefined : `${origin}/v1/auth/login` });
    },
  }),
  openRoute({
    method: 'POST',
    path: '/v1/auth/session',
    summary: "Trade a bearer token, or the code of a sign-in link, for a browser's session",
    body: z.strictObject({}),
    response: callerViewSchema,
    async respond({ ports, request }) {
      // No other site can have a browser send this header, so none can sign it in as someone else.
      const [token, { origin = '' }] = [bearerToken(request), request.headers];
      if (!/^https?:\/\/[\w.:[\]-]{1,260}$/.test(origin))
        throw new Problem(400, 'This is for a browser, which sends an Origin header.');
      const credential = await (token.startsWith(LINK_PREFIX) ? redeemLink : credentialOfToken)(ports, token);
      const { cookie, caller } = await signInBrowser(ports, credential, origin);
      // The cookie of the session before is overwritten, so nobody could sign that out later.
      const earlier = await sessionOf(ports, cookieIn(request, 'session', isSecure(origin)) ?? '').catch(() => {});
      if (earlier?.origin === origin) await endSession(ports, earlier);
      return { ...json(200, callerViewSchema.parse(callerView(caller))), cookies: [cookie] };
    },
  }),
  route({
    method: 'POST',
    path: '/v1/auth/links',
    scope: 'read',
    forTeams: true,
    summary: 'Make a link that signs one browser in as the caller',
    body: z.strictObject({}),
    response: z.object({ path: z.string(), expiresAt: time }),
    statuses: [201],
    async handle({ ports, holder, caller }) {
      const { path, expiresAt } = await createLink(ports, holder, caller.expiresAt);
      return { path, expiresAt: iso(expiresAt) };
    },
  }),
  // It asks for no scope, so that someone who has lost their access can still sign out.
  openRoute({
    method: 'POST',
    path: '/v1/auth/logout',
    summary: 'End the session whose token or cookie is sent',
    body: z.strictObject({}),
    response: z.object({ ended: z.int() }),
    async respond({ ports, request }) {
      const inBrowser = await browserSessionOf(ports, request);
      if (!inBrowser && !bearerToken(request).startsWith(SESSION_PREFIX))
        throw new Problem(401, 'That token is not a session\'s. To end an API token, run "fleetmend token revoke".');
      const session = inBrowser ?? (await commandLineSessionOf(ports, bearerToken(request)));
      await endSession(ports, session);
      const cookies = session.origin ? [setCookie('session', session.origin, '', 0)] : [];
      return { ...json(200, { ended: 1 }), cookies };
    },
  }),
  teamReadRoute({
    path: '/v1/me',
    summary: 'Say who the caller is, and what they may do',
    response: callerViewSchema,
    handle: async ({ caller }) => callerView(caller),
  }),
  route({
    method: 'DELETE',
    path: '/v1/sessions/{person}',
    scope: 'admin',
    summary: 'Sign a person out everywhere. Their approvals become void, and their rollouts stop',
    params: z.object({ person: z.string().max(210) }),
    response: z.object({ ended: z.int() }),
    async handle({ ports, by, params: { person } }) {
      const approver = person.startsWith(PERSON_PREFIX) ? person : PERSON_PREFIX + person;
      await recordSignOut(ports, approver);
      await voidApprovalsOf(ports, approver, by);
      return { ended: await endSessionsOf(ports, person, by) };
    },
  }),
];
