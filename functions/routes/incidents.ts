import * as z from 'zod';
import { wakePullRequest } from '../../shared/domain/fixes/pull-request';
import { VERBS } from '../../shared/domain/incidents/decided';
import { askForPullRequest, decideIncident, noSuchIncident, recheckNow } from '../../shared/domain/incidents/decisions';
import { withLiveRepairs } from '../../shared/domain/incidents/in-place';
import { incidents } from '../../shared/domain/incidents/incident';
import { findIncident, incidentPage, ORDERS } from '../../shared/domain/incidents/queries';
import { incidentViewSchema, viewOf } from '../../shared/domain/incidents/view';
import { TooNew } from '../../shared/domain/store/definition';
import { STATES } from '../../shared/domain/store/timeline';
import { clusterWarnings, filters, fingerprint, moment, without } from './filters';
import { pageOf, paging, type Route, route, word } from './route';

const params = z.object({ id: word });
export const INCIDENT_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/v1/incidents',
    scope: 'read',
    summary: 'List incidents. In order of id, those of one fingerprint are adjacent',
    query: z.strictObject({
      ...paging,
      cluster: word.optional(),
      namespace: word.optional(),
      fingerprint: fingerprint.optional(),
      ...filters,
      since: moment.transform(Date.parse).optional().describe('Only those first seen then or later'),
      order: z.enum(ORDERS).default('id'),
    }),
    response: pageOf(incidentViewSchema),
    async handle({ ports, query }) {
      const { items, next } = await incidentPage(ports, query, query, query.order);
      const warnings = query.after ? undefined : await clusterWarnings(ports, query.cluster);
      return { items: items.map(viewOf), next, warnings };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/incidents/{id}',
    scope: 'read',
    summary: 'Show an incident, after asking its cluster which of its repairs are still in place',
    params,
    response: incidentViewSchema,
    async handle({ ports, params: { id } }) {
      const incident = await findIncident(ports, id);
      if (!incident) throw noSuchIncident(id);
      if (!STATES.includes(incident.state)) throw new TooNew(incidents.name, id);
      return viewOf(await withLiveRepairs(ports, incident));
    },
  }),
  route({
    method: 'POST',
    path: '/v1/incidents/{id}/recheck',
    scope: 'approve',
    summary: 'Have it confirmed in its cluster now. It is busy until that is done',
    params,
    body: z.strictObject({}),
    response: incidentViewSchema,
    async handle({ ports, params }) {
      const incident = await recheckNow(ports, params.id);
      if (incident.pullRequest?.state === 'open') await wakePullRequest(ports, incident.pullRequest.id);
      return viewOf(incident);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/incidents/{id}/pull-request',
    scope: 'approve',
    summary: 'Put its lasting fix in a pull request, which is pending until the forge has it',
    params,
    body: z.strictObject({
      revision: z.int().optional().describe('The one that was shown. With it, an earlier No is lifted'),
    }),
    response: incidentViewSchema,
    handle: async ({ ports, by, params, body }) => viewOf(await askForPullRequest(ports, params.id, by, body.revision)),
  }),
  ...VERBS.map((verb) =>
    route({
      method: 'POST',
      path: `/v1/incidents/{id}/${verb}`,
      scope: 'approve',
      summary: {
        approve: 'Approve one plan, for an hour',
        reject: 'Reject its plan, and each right in it',
        undo: 'Take back its repairs',
        cancel: 'Stop its run, and take back what that has written',
      }[verb],
      params,
      body: z.strictObject({
        planHash: verb === 'approve' ? word : word.optional(),
        without: verb === 'approve' ? without : z.never('only an approval leaves rights out').optional(),
        revision: z.int().optional().describe('If given, it holds only while the incident is as it was shown'),
      }),
      response: incidentViewSchema,
      handle: async ({ ports, by, params, body }) =>
        viewOf(await decideIncident(ports, params.id, { verb, by, ...body })),
    }),
  ),
];
