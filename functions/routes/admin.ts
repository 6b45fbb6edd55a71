import * as z from 'zod';
import { apiTokens, createToken, revokeToken } from '../../shared/domain/access/api-tokens';
import { SCOPES, seesEverything } from '../../shared/domain/access/authorize';
import { FLEET } from '../../shared/domain/alerts/alert';
import { Problem } from '../../shared/domain/errors';
import { setPaused } from '../../shared/domain/fleet/pauses';
import { clusterNameSchema, labelsSchema } from '../../shared/domain/fleet/registration-schema';
import { ownEntries } from '../../shared/domain/incidents/own-audit';
import { findIncident } from '../../shared/domain/incidents/queries';
import { stopRolloutsOf } from '../../shared/domain/incidents/rollouts';
import { visibleAmong } from '../../shared/domain/incidents/visibility';
import { retryHeldBack, testChannel } from '../../shared/domain/notify/slack/try-out';
import { shortName, TEAM_SCOPES } from '../../shared/domain/policy/access-schema';
import { currentPolicy } from '../../shared/domain/policy/stored';
import { ChatError } from '../../shared/domain/ports';
import { auditEntrySchema, auditPage } from '../../shared/domain/store/audit';
import { plain } from '../../shared/util/text';
import { DAY, iso, SECOND } from '../../shared/util/time';
import { clusterWarnings, comment, moment } from './filters';
import { pageOf, paging, type Route, route, time, word } from './route';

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

export const ADMIN_ROUTES: Route[] = [
  ...(['pause', 'resume'] as const).map((verb) =>
    route({
      method: 'POST',
      path: `/v1/${verb}`,
      scope: 'approve',
      summary: `${verb === 'pause' ? 'Start no new repair' : 'End a pause'}, in one cluster or in the fleet`,
      body: z.strictObject({ cluster: clusterNameSchema.optional(), reason: comment }),
      response: z.object({ paused: z.boolean(), cluster: z.string().optional() }),
      async handle({ ports, by, body: { cluster, reason } }) {
        return { paused: await setPaused(ports, cluster ?? FLEET, verb === 'pause', by, reason), cluster };
      },
    }),
  ),
  route({
    method: 'POST',
    path: '/v1/tokens',
    scope: 'admin',
    summary: 'Make an API token. It is shown only this once',
    body: newTokenSchema,
    response: z.object({ name, scopes, team: z.string().optional(), token: z.string(), expiresAt: time.optional() }),
    statuses: [201],
    async handle({ ports, by, body: { name, scopes, team, expiresInSeconds, namePattern = '*', labels = {} } }) {
      const enrolment = scopes.includes('enrol') ? { namePattern, labels } : undefined;
      const lifetime = expiresInSeconds ? expiresInSeconds * SECOND : enrolment && ENROLMENT_LIFETIME;
      const expiresAt = lifetime && ports.now() + lifetime;
      const token = await createToken(ports, { name, scopes, team, enrolment, expiresAt }, by);
      return { name, scopes, team, token, expiresAt: expiresAt ? iso(expiresAt) : undefined };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/tokens',
    scope: 'admin',
    summary: 'List API tokens',
    query: z.strictObject(paging),
    response: pageOf(
      z.object({
        name,
        scopes,
        team: z.string().optional(),
        createdBy: z.string(),
        createdAt: time,
        revokedAt: time.optional(),
        expiresAt: time.optional(),
        enrolment: enrolmentSchema.optional(),
      }),
    ),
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
    summary: 'Revoke an API token, and stop the rollouts that it approved',
    params: z.object({ name }),
    response: z.object({ revoked: name }),
    async handle({ ports, by, params }) {
      await revokeToken(ports, params.name, by);
      await stopRolloutsOf(ports, params.name, by);
      return { revoked: params.name };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/audit',
    scope: 'read',
    forTeams: true,
    summary: 'List decisions and writes',
    query: z.strictObject({
      ...paging,
      since: moment.optional(),
      cluster: word.optional(),
      incident: word.optional(),
      by: word.optional().describe('Part of the name of whoever did it'),
      order: z.enum(['oldest', 'newest']).default('oldest'),
    }),
    response: pageOf(auditEntrySchema),
    async handle({ ports, caller, query: { limit, after, since, cluster, incident, by, order } }) {
      const page = await auditPage(
        ports,
        { cluster, incident, by, since: since && iso(Date.parse(since)) },
        { limit, after, isReversed: order === 'newest' },
        seesEverything(caller) ? undefined : (source) => ownEntries(ports, caller, source),
      );
      if (after) return page;
      const found = incident && (await findIncident(ports, incident));
      const isUnknown = incident && (await visibleAmong(ports, caller, found ? [found] : [])).length === 0;
      const unknown = isUnknown
        ? [`There is no incident ${plain(incident)}, or it has expired. This needs a whole id, and not a fingerprint.`]
        : undefined;
      return { ...page, warnings: unknown ?? (await clusterWarnings(ports, caller, cluster)) };
    },
  }),
  route({
    method: 'POST',
    path: '/v1/slack/test',
    scope: 'admin',
    summary: "Post a test message to one channel, or to each of the policy's",
    body: z.strictObject({ channel: word.optional() }),
    response: z.object({ channels: z.array(z.string()) }),
    async handle({ ports, body }) {
      const { slack, teams = [] } = await currentPolicy(ports);
      const channels = body.channel
        ? [body.channel]
        : [
            ...new Set(
              [slack, ...slack.routes, ...teams.map((team) => team.slack)].flatMap((each) => each?.channel ?? []),
            ),
          ];
      if (channels.length === 0)
        throw new Problem(409, 'The policy names no channel. Set slack.channel, or name one here.');
      for (const channel of channels) {
        await testChannel(ports, channel).catch((error) => {
          throw error instanceof ChatError ? new Problem(502, `${channel}: ${error.message}`) : error;
        });
      }
      await retryHeldBack(ports);
      return { channels };
    },
  }),
];
