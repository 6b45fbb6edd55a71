import * as z from 'zod';
import { apiTokens, createToken, revokeToken } from '../../shared/domain/access/api-tokens';
import { SCOPES } from '../../shared/domain/access/authorize';
import { labelsSchema } from '../../shared/domain/fleet/registration-schema';
import { shortName, TEAM_SCOPES } from '../../shared/domain/policy/access-schema';
import { voidApprovalsOf } from '../../shared/domain/rollouts/rollouts';
import { DAY, iso, SECOND } from '../../shared/util/time';
import { pageOf, paging, type Route, route, time } from './route';

const name = z.string().regex(/^[\w@+-][\w.@+-]{0,99}$/, 'must be 1 to 100 letters, digits or any of . @ + - _');
const scopes = z.array(z.enum(SCOPES)).min(1).max(SCOPES.length);

const ENROLMENT_LIFETIME = 7 * DAY;

const enrolmentSchema = z.object({
  namePattern: z
    .string()
    .regex(/^[\w.*-]{1,100}$/, 'must be a cluster name, in which * matches anything')
    .describe('For the scope enrol: the names that it may register. Any, by default'),
  labels: labelsSchema.describe('For the scope enrol: the labels that its clusters get'),
});

const newTokenSchema = z
  .strictObject({
    name,
    scopes,
    team: shortName.optional().describe('With it, the scopes hold only for what this team of the policy owns'),
    expiresInSeconds: z
      .int()
      .min(1)
      .max((3650 * DAY) / SECOND)
      .optional()
      .describe('By default never, or for enrol, 7 days'),
    ...enrolmentSchema.partial().shape,
  })
  .refine(({ scopes }) => !scopes.includes('enrol') || scopes.length === 1, 'the scope enrol must stand alone')
  .refine(
    ({ scopes, team }) => !team || scopes.every((scope) => TEAM_SCOPES.some((each) => each === scope)),
    'a team may have only the scopes read and approve',
  )
  .refine(
    ({ scopes, namePattern, labels }) => scopes.includes('enrol') || !(namePattern || labels),
    'only the scope enrol takes a name pattern and labels',
  );

const tokenViewSchema = z.object({
  name,
  scopes,
  team: z.string().optional(),
  createdBy: z.string(),
  createdAt: time,
  revokedAt: time.optional(),
  expiresAt: time.optional(),
  enrolment: enrolmentSchema.optional(),
});

export type TokenView = z.infer<typeof tokenViewSchema>;

export const TOKEN_ROUTES: Route[] = [
  route({
    method: 'POST',
    path: '/v1/tokens',
    scope: 'admin',
    summary: 'Make an API token. It is shown only this once',
    body: newTokenSchema,
    response: z.object({ name, scopes, team: z.string().optional(), token: z.string(), expiresAt: time.optional() }),
    statuses: [201],
    async handle({ ports, caller, body: { name, scopes, team, expiresInSeconds, namePattern = '*', labels = {} } }) {
      const enrolment = scopes.includes('enrol') ? { namePattern, labels } : undefined;
      const lifetime = expiresInSeconds ? expiresInSeconds * SECOND : enrolment && ENROLMENT_LIFETIME;
      const expiresAt = lifetime && ports.now() + lifetime;
      const token = await createToken(ports, { name, scopes, team, enrolment, expiresAt }, caller);
      return { name, scopes, team, token, expiresAt: expiresAt ? iso(expiresAt) : undefined };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/tokens',
    scope: 'admin',
    summary: 'List API tokens',
    query: z.strictObject(paging),
    response: pageOf(tokenViewSchema),
    async handle({ ports, query }) {
      const { items, next } = await apiTokens.page(ports, query);
      return {
        items: items.map((token) => ({
          ...token,
          createdAt: iso(token.createdAt),
          expiresAt: token.expiresAt ? iso(token.expiresAt) : undefined,
          revokedAt: token.revokedAt ? iso(token.revokedAt) : undefined,
        })),
        next,
      };
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/tokens/{name}',
    scope: 'admin',
    summary: 'Revoke an API token. Its approvals become void, and its rollouts stop',
    params: z.object({ name }),
    response: z.object({ revoked: name }),
    async handle({ ports, by, params }) {
      await revokeToken(ports, params.name, by);
      await voidApprovalsOf(ports, params.name, by);
      return { revoked: params.name };
    },
  }),
];
