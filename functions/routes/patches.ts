import * as z from 'zod';
import { patchPage, patchViewSchema } from '../../shared/domain/fixes/inventory';
import { askForRetirement } from '../../shared/domain/incidents/decisions';
import { incidentViewSchema, viewOf } from '../../shared/domain/incidents/view';
import { clusterWarnings } from './filters';
import { pageOf, paging, type Route, route, word } from './route';

export const PATCH_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/v1/patches',
    scope: 'read',
    summary: 'List what fleetmend has in place, oldest first',
    query: z.strictObject({
      ...paging,
      cluster: word.optional(),
      namespace: word.optional(),
      owner: word.optional().describe("Part of the owner's description, such as a Helm release's name"),
      olderThanSeconds: z.coerce.number().int().min(0).optional(),
      live: z.stringbool().optional().describe('Whether to ask the clusters now. By default, only if one is named'),
    }),
    response: pageOf(patchViewSchema),
    handle: async ({ ports, query }) => ({
      ...(await patchPage(ports, query, query, query.live ?? query.cluster !== undefined)),
      warnings: query.after ? undefined : await clusterWarnings(ports, query.cluster),
    }),
  }),
  route({
    method: 'POST',
    path: '/v1/patches/{id}/retire',
    scope: 'approve',
    summary: 'Remove a grant now, if other bindings give all of its rights. Its incident is busy until that is done',
    params: z.object({ id: word }),
    body: z.strictObject({}),
    response: incidentViewSchema,
    handle: async ({ ports, by, params }) => viewOf(await askForRetirement(ports, params.id, by)),
  }),
];
