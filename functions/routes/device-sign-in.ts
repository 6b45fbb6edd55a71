import * as z from 'zod';
import { createLinkFor, LINK_PREFIX, takeLink } from '../../shared/domain/access/sessions';
import { Problem } from '../../shared/domain/errors';
import { digest, sha256 } from '../../shared/util/text';
import { newSecret } from '../../shared/util/tokens';
import { json } from '../http';
import { openRoute, type Route, route } from './route';
import { callerView, callerViewSchema, LOGIN_SECONDS, providerOf, publicUrlOf, signIn } from './sign-in';

// The command line signs in through the console, so the identity provider needs no device flow and no second client.
// 1. The command line is given a secret code. Nothing is stored, so a stranger's requests cost nothing.
// 2. A person signs in with a browser, at an address that holds the code's hash. They type what the terminal shows.
// 3. That makes the secret code a sign-in link, which the command line trades for a session.

const POLL_SECONDS = 2;

const startedSchema = z.object({
  deviceCode: z.string(),
  userCode: z.string(),
  verificationUrl: z.string(),
  expiresInSeconds: z.number(),
  intervalSeconds: z.number(),
});

export type StartedSignIn = z.infer<typeof startedSchema>;

const pollSchema = z.object({
  state: z.enum(['pending', 'done']),
  token: z.string().optional(),
  caller: callerViewSchema.optional(),
});

export type SignInPoll = z.infer<typeof pollSchema>;

/** It must be typed, so that one click on a link from someone else cannot give them a session. */
const userCodeOf = (request: string): string => digest(request, 8).toUpperCase();

/** Letters that look like digits are read as those. */
const asTyped = (code: string): string =>
  code.toUpperCase().replace(/[\s-]/g, '').replace(/O/g, '0').replace(/[IL]/g, '1');

export const DEVICE_SIGN_IN_ROUTES: Route[] = [
  openRoute({
    method: 'POST',
    path: '/v1/auth/device',
    summary: 'Begin a sign-in from the command line',
    body: z.strictObject({}),
    response: startedSchema,
    async respond({ ports }) {
      const origin = publicUrlOf(await providerOf(ports));
      const deviceCode = LINK_PREFIX + newSecret();
      const request = sha256(deviceCode);
      return json(200, {
        deviceCode,
        userCode: userCodeOf(request).replace(/^.{4}/, '$&-'),
        // The person signs in afresh, so that the command line's session has its full length.
        verificationUrl: `${origin}/v1/auth/login?next=/login/${request}`,
        expiresInSeconds: LOGIN_SECONDS,
        intervalSeconds: POLL_SECONDS,
      } satisfies StartedSignIn);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/auth/device/confirm',
    scope: 'read',
    forTeams: true,
    summary: 'Let the command line that shows a code sign in as the caller',
    body: z.strictObject({
      request: z
        .string()
        .regex(/^[0-9a-f]{64}$/, 'is cut short or changed. Open the whole address that the terminal shows')
        .describe('The last part of the address that the command line printed'),
      userCode: z.string().max(100),
    }),
    response: z.object({}),
    async handle({ ports, holder, caller, body: { request, userCode } }) {
      if (asTyped(userCode) !== asTyped(userCodeOf(request)))
        throw new Problem(400, 'That is not the code which the terminal shows. Check it, and type it again.');
      await createLinkFor(ports, request, holder, caller.expiresAt);
      return {};
    },
  }),
  openRoute({
    method: 'POST',
    path: '/v1/auth/device/token',
    summary: "Ask whether that sign-in has been confirmed, and if so get its session's token",
    body: z.strictObject({ deviceCode: z.string().min(1).max(4000) }),
    response: pollSchema,
    async respond({ ports, body }) {
      const link = await takeLink(ports, body.deviceCode);
      if (!link) return json(200, { state: 'pending' });
      const { token, caller } = await signIn(ports, link);
      return json(200, pollSchema.parse({ state: 'done', token, caller: callerView(caller) }));
    },
  }),
];
