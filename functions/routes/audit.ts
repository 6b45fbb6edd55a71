import * as z from 'zod';
import { seesEverything } from '../../shared/domain/access/authorize';
import { findIncident } from '../../shared/domain/queries/incidents';
import { ownEntries } from '../../shared/domain/queries/own-audit';
import { visibleAmong } from '../../shared/domain/queries/visibility';
import { auditEntrySchema, auditPage } from '../../shared/domain/timeline/audit';
import { plain } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { clusterWarnings, moment } from './filters';
import { pageOf, paging, type Route, teamReadRoute, word } from './route';

export const AUDIT_ROUTE: Route = teamReadRoute({
  path: '/v1/audit',
  summary: 'List decisions and writes',
  query: z.strictObject({
    ...paging,
    since: moment.optional(),
    cluster: word.optional(),
    incident: word.optional(),
    fault: z.string().min(1).max(320).optional().describe("Its object's name, or namespace/name, or its fingerprint"),
    by: word.optional().describe('Part of the name of whoever did it'),
    order: z.enum(['oldest', 'newest']).default('oldest'),
  }),
  response: pageOf(auditEntrySchema),
  async handle({ ports, caller, query: { limit, after, since, cluster, incident, fault, by, order } }) {
    const page = await auditPage(
      ports,
      { cluster, incident, fault, by, since: since && iso(Date.parse(since)) },
      { limit, after, isReversed: order === 'newest' },
      seesEverything(caller) ? undefined : (source) => ownEntries(ports, caller, source),
    );
    if (after) return page;
    const found = incident && (await findIncident(ports, incident));
    const isUnknown = incident && (await visibleAmong(ports, caller, found ? [found] : [])).length === 0;
    const unknown = isUnknown
      ? [`There is no incident ${plain(incident)}, or it has expired. This needs a whole id, and not a fingerprint.`]
      : undefined;
    return { ...page, warnings: unknown ?? (await clusterWarnings(ports, caller, { cluster })) };
  },
});
