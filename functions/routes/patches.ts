import * as z from 'zod';
import { askForRetirement } from '../../shared/domain/decisions/decisions';
import { patchPage, patchViewSchema } from '../../shared/domain/patches/inventory';
import { incidentViewSchema } from '../../shared/domain/queries/view-schema';
import { FIELD_FORMS } from '../../shared/findings/names';
import { clusterWarnings } from './filters';
import { onIncident } from './own-incidents';
import { pageOf, paging, type Route, teamDecisionRoute, teamReadRoute, word } from './route';

export const PATCH_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/patches',
    summary: 'List what fleetmend has in place, oldest first',
    query: z.strictObject({
      ...paging,
      cluster: word.optional(),
      namespace: z.string().regex(FIELD_FORMS.namespace, 'must be the name of a namespace').optional(),
      owner: word.optional().describe("Part of the owner's description, such as a Helm release's name"),
      olderThanSeconds: z.coerce.number().int().min(0).optional(),
      live: z.stringbool().optional().describe('Whether to ask the clusters now. By default, only if one is named'),
    }),
    response: pageOf(patchViewSchema),
    handle: async ({ ports, caller, query }) => ({
      ...(await patchPage(ports, { ...query, viewer: caller }, query, query.live ?? query.cluster !== undefined)),
      warnings: await clusterWarnings(ports, caller, query),
    }),
  }),
  teamDecisionRoute({
    path: '/v1/patches/{id}/retire',
    summary: 'Retire a patch now, if it is no longer needed. Its incident is busy until that is done',
    params: z.object({ id: word }),
    body: z.strictObject({}),
    response: incidentViewSchema,
    handle: (input) => onIncident(input, 'approve', ({ id }) => askForRetirement(input.ports, id, input.by)),
  }),
];
