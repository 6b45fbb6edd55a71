import * as z from 'zod';
import { actorOf, decidesOnlyForTeams } from '../../shared/domain/access/authorize';
import { askForPullRequest, decideIncident, recheckNow } from '../../shared/domain/decisions/decisions';
import { rejectionsOfFix } from '../../shared/domain/incident/git-fix';
import { VERBS } from '../../shared/domain/incident/refusals';
import { refuseToLift } from '../../shared/domain/incident/rejections';
import { withLiveRepairs } from '../../shared/domain/patches/in-place';
import { wakePullRequest } from '../../shared/domain/pull-requests/pull-request';
import { incidentPage, ORDERS } from '../../shared/domain/queries/incidents';
import { incidentViewSchema } from '../../shared/domain/queries/view-schema';
import { comment, filters, filterWarnings, fingerprint, moment, withoutFor } from './filters';
import { onIncident, viewsFor } from './own-incidents';
import { pageOf, paging, type Route, teamDecisionRoute, teamReadRoute, word } from './route';

const params = z.object({ id: word });
export const INCIDENT_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/incidents',
    summary: 'List incidents. In order of id, those of one fingerprint are adjacent',
    query: z.strictObject({
      ...paging,
      fingerprint: fingerprint.optional(),
      ...filters,
      since: moment.transform(Date.parse).optional().describe('Only those first seen then or later'),
      order: z.enum(ORDERS).default('id'),
    }),
    response: pageOf(incidentViewSchema),
    async handle({ ports, caller, query }) {
      const { items, next } = await incidentPage(ports, { ...query, viewer: caller }, query, query.order);
      const warnings = await filterWarnings(ports, caller, query);
      return { items: await viewsFor(ports, caller, items), next, warnings };
    },
  }),
  teamReadRoute({
    path: '/v1/incidents/{id}',
    summary: 'Show an incident, after asking its cluster which of its repairs are still in place',
    params,
    response: incidentViewSchema,
    handle: (input) => onIncident(input, 'read', (incident) => withLiveRepairs(input.ports, incident)),
  }),
  teamDecisionRoute({
    path: '/v1/incidents/{id}/recheck',
    summary: 'Have it confirmed in its cluster now. It is busy until that is done',
    params,
    body: z.strictObject({}),
    response: incidentViewSchema,
    handle: (input) =>
      onIncident(input, 'approve', async ({ id }) => {
        const incident = await recheckNow(input.ports, id);
        if (incident.pullRequest?.state === 'open') await wakePullRequest(input.ports, incident.pullRequest.id);
        return incident;
      }),
  }),
  teamDecisionRoute({
    path: '/v1/incidents/{id}/pull-request',
    summary: 'Put its lasting fix in a pull request, which is pending until the forge has it',
    params,
    body: z.strictObject({
      revision: z.int().optional().describe('The one that was shown. With it, an earlier rejection is lifted'),
    }),
    response: incidentViewSchema,
    handle: (input) =>
      onIncident(input, 'pull-request', (incident) => {
        if (decidesOnlyForTeams(input.caller)) refuseToLift(rejectionsOfFix(incident));
        return askForPullRequest(input.ports, incident.id, input.by, input.body.revision);
      }),
  }),
  ...VERBS.map((verb) =>
    teamDecisionRoute({
      path: `/v1/incidents/{id}/${verb}`,
      summary: {
        approve: 'Approve one plan, for an hour',
        reject: 'Reject its plan, and each right in it',
        undo: 'Take back its repairs',
        cancel: 'Stop its run, and take back what that has written',
      }[verb],
      params,
      body: z.strictObject({
        planHash: verb === 'approve' ? word : word.optional(),
        without: withoutFor(verb),
        reason: comment,
        revision: z.int().optional().describe('If given, it holds only while the incident is as it was shown'),
      }),
      response: incidentViewSchema,
      handle(input) {
        const { reason: comment, ...shown } = input.body;
        const byTeam = decidesOnlyForTeams(input.caller) || undefined;
        const decision = { verb, ...actorOf(input.caller), comment, byTeam, ...shown };
        return onIncident(input, 'approve', ({ id }, guard) => decideIncident(input.ports, id, decision, guard));
      },
    }),
  ),
];
