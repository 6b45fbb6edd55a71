import * as z from 'zod';
import { gapsIn } from '../../shared/domain/credentials/gaps';
import { teamsAskedFor } from '../../shared/domain/credentials/owners';
import { credentialPage, credentialViewSchema } from '../../shared/domain/credentials/page';
import { credentialSummary, credentialSummarySchema } from '../../shared/domain/credentials/summary';
import { clusterNameSchema } from '../../shared/domain/fleet/registration-schema';
import { FIELD_FORMS } from '../../shared/findings/names';
import { DAY, SECOND } from '../../shared/util/time';
import { clusterWarnings } from './filters';
import { flag, pageOf, paging, type Route, teamReadRoute, word } from './route';

const LONGEST_SECONDS = (36_500 * DAY) / SECOND;

const team = word.optional().describe("Only this team's");

export const CREDENTIAL_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/credentials',
    summary: "List the Secrets, certificates and tokens of each cluster's last scan, the earliest expiry first",
    query: z.strictObject({
      ...paging,
      after: z.string().max(400).optional().describe('The "next" of the page before'),
      cluster: clusterNameSchema.optional(),
      namespace: z.string().regex(FIELD_FORMS.namespace, 'must be the name of a namespace').optional(),
      team,
      expiresWithinSeconds: z.coerce
        .number()
        .int()
        .min(0)
        .max(LONGEST_SECONDS)
        .optional()
        .describe('Only those that have expired, or will within this time'),
      unused: flag.describe('Only those that nothing uses'),
      stale: flag.describe('Only those of which a pod holds an old value'),
    }),
    response: pageOf(credentialViewSchema).extend({
      unread: z.array(z.string()).describe('Which clusters were not scanned, or only in part'),
    }),
    async handle({ ports, caller, query }) {
      const { cluster, namespace, unused, stale, expiresWithinSeconds: seconds, after, limit } = query;
      const teams = await teamsAskedFor(ports, caller, query.team);
      const expiresBy = seconds === undefined ? undefined : ports.now() + seconds * SECOND;
      const { unread, isReassigning } = await gapsIn(ports, teams, cluster);
      const filter = { cluster, namespace, teams, unused, stale, expiresBy, isReassigning };
      const page = await credentialPage(ports, caller, filter, { after, limit });
      return { ...page, unread, warnings: await clusterWarnings(ports, caller, query) };
    },
  }),
  teamReadRoute({
    path: '/v1/credentials/summary',
    summary: 'Count credentials by team, and their expiries by the day',
    query: z.strictObject({ team }),
    response: credentialSummarySchema,
    async handle({ ports, caller, query }) {
      const teams = await teamsAskedFor(ports, caller, query.team);
      const [summary, { unread }] = await Promise.all([credentialSummary(ports, teams), gapsIn(ports, teams)]);
      return { ...summary, unread };
    },
  }),
];
