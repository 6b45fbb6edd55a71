import * as z from 'zod';
import { commandLineSessionOf } from '../../shared/domain/access/authenticate';
import type { Caller } from '../../shared/domain/access/authorize';
import { SCOPES } from '../../shared/domain/access/authorize';
import {
  endSession,
  endSessionsOf,
  SESSION_LIFETIME,
  SESSION_PREFIX,
  startSession,
} from '../../shared/domain/access/sessions';
import { Problem } from '../../shared/domain/errors';
import type { IdentityProvider } from '../../shared/domain/identity';
import { teamSchema } from '../../shared/domain/policy/access-schema';
import type { ApiPorts } from '../../shared/domain/ports';
import { iso, SECOND } from '../../shared/util/time';
import { newSecret } from '../../shared/util/tokens';
import { browserSessionOf } from '../callers';
import { cookieIn, isSecure, setCookie } from '../cookies';
import { bearerToken, json, type Response } from '../http';
import { openRoute, type Route, route, time } from './route';

const CALLBACK = '/v1/auth/callback';
const LOGIN_SECONDS = 600;

const callerViewSchema = z.object({
  name: z.string().describe('As the audit trail has it'),
  scopes: z.array(z.enum(SCOPES)).describe('Those for the whole fleet'),
  teams: z.array(
    z.object(teamSchema.pick({ name: true, namespaces: true, cluster: true, clusterLabels: true, scope: true }).shape),
  ),
  expiresAt: time.optional(),
});

export type CallerView = z.infer<typeof callerViewSchema>;

const callerView = ({ by, scopes, teams, expiresAt }: Caller): CallerView => ({
  ...{ name: by, scopes, teams },
  expiresAt: expiresAt ? iso(expiresAt) : undefined,
});

/** Anything else could send someone who has just signed in to another site. */
const ownPath = z
  .string()
  .max(1000)
  .regex(/^\/(?![/\\])[!-~]*$/, 'must be a path on this host');

async function providerOf(ports: ApiPorts): Promise<IdentityProvider> {
  const provider = await ports.identityProvider();
  if (provider) return provider;
  throw new Problem(
    501,
    'Single sign-on is not set up on this back end. Use an API token, or have FLEETMEND_OIDC_ISSUER and FLEETMEND_OIDC_CLIENT_ID set there.',
  );
}

function publicUrlOf({ publicUrl }: IdentityProvider): string {
  if (publicUrl) return publicUrl;
  throw new Problem(501, 'Signing in from a browser needs FLEETMEND_PUBLIC_URL to be set on the back end.');
}

const redirect = (location: string, ...cookies: string[]): Response => ({
  statusCode: 302,
  headers: { location, 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' },
  cookies,
});

export const SIGN_IN_ROUTES: Route[] = [
  openRoute({
    method: 'GET',
    path: '/v1/auth/login',
    summary: 'Send a browser to the identity provider',
    query: z.object({ next: ownPath.default('/v1/me').describe('Where it goes once it has signed in') }),
    statuses: [302],
    async respond({ ports, query }) {
      const [provider, secret] = [await providerOf(ports), newSecret()];
      const origin = publicUrlOf(provider);
      // The cookie holds all that the callback needs, so that a stranger's requests store nothing.
      const pending = `${secret}.${Buffer.from(query.next).toString('base64url')}`;
      return redirect(
        await provider.authorizationUrl(origin + CALLBACK, secret),
        setCookie('login', origin, pending, LOGIN_SECONDS),
      );
    },
  }),
  openRoute({
    method: 'GET',
    path: CALLBACK,
    summary: "Take a browser back from the identity provider, and set its session's cookie",
    query: z.record(z.string(), z.string()),
    statuses: [302],
    async respond({ ports, query, request }) {
      const provider = await providerOf(ports);
      const origin = publicUrlOf(provider);
      const [secret, next = ''] = cookieIn(request, 'login', isSecure(origin))?.split('.') ?? [];
      if (!secret)
        throw new Problem(
          401,
          `This browser began no sign-in in the last ten minutes. Begin at ${origin}/v1/auth/login.`,
        );
      const person = await provider.redeemCode(new URL(`${origin}${CALLBACK}?${new URLSearchParams(query)}`), secret);
      const { token } = await startSession(ports, person, origin);
      return redirect(
        origin + (ownPath.safeParse(Buffer.from(next, 'base64url').toString()).data ?? '/'),
        setCookie('session', origin, token, SESSION_LIFETIME / SECOND),
        setCookie('login', origin, '', 0),
      );
    },
  }),
  openRoute({
    method: 'POST',
    path: '/v1/auth/device',
    summary: 'Begin a sign-in from the command line',
    body: z.strictObject({}),
    response: z.object({
      deviceCode: z.string(),
      userCode: z.string(),
      verificationUrl: z.string(),
      expiresInSeconds: z.number(),
      intervalSeconds: z.number(),
    }),
    respond: async ({ ports }) => json(200, await (await providerOf(ports)).startDevice()),
  }),
  openRoute({
    method: 'POST',
    path: '/v1/auth/device/token',
    summary: "Ask whether that sign-in has been confirmed, and if so get its session's token",
    body: z.strictObject({ deviceCode: z.string().min(1).max(4000) }),
    response: z.object({
      state: z.enum(['pending', 'slow-down', 'done']),
      token: z.string().optional(),
      caller: callerViewSchema.optional(),
    }),
    async respond({ ports, body }) {
      const person = await (await providerOf(ports)).redeemDevice(body.deviceCode);
      if (typeof person === 'string') return json(200, { state: person });
      const { token, caller } = await startSession(ports, person);
      return json(200, { state: 'done', token, caller: callerViewSchema.parse(callerView(caller)) });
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
      return {
        ...json(200, { ended: 1 }),
        cookies: session.origin ? [setCookie('session', session.origin, '', 0)] : [],
      };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/me',
    scope: 'read',
    forTeams: true,
    summary: 'Say who the caller is, and what they may do',
    response: callerViewSchema,
    handle: async ({ caller }) => callerView(caller),
  }),
  route({
    method: 'DELETE',
    path: '/v1/sessions/{person}',
    scope: 'admin',
    summary: 'Sign a person out everywhere',
    params: z.object({ person: z.string().max(210) }),
    response: z.object({ ended: z.int() }),
    handle: async ({ ports, by, params }) => ({ ended: await endSessionsOf(ports, params.person, by) }),
  }),
];
