import * as z from 'zod';
import { VERBS } from '../../shared/domain/incident/refusals';
import { countsByState, type Group, groupPage } from '../../shared/domain/queries/counts';
import { groupOf } from '../../shared/domain/queries/incidents';
import { incidentViewSchema } from '../../shared/domain/queries/view';
import { decideGroup } from '../../shared/domain/rollouts/group-decisions';
import { MAX_GROUP } from '../../shared/domain/rollouts/rollouts';
import { iso } from '../../shared/util/time';
import { clusterWarnings, comment, counts, filters, fingerprint, withoutFor } from './filters';
import { rolloutView, rolloutViewSchema } from './rollouts';
import { pageOf, paging, type Route, teamDecisionRoute, teamReadRoute, time, word } from './route';

const groupViewSchema = incidentViewSchema.pick({ fingerprint: true, repair: true, target: true, scope: true }).extend({
  clusters: z.int().describe('How many have it, in the states that were asked for'),
  states: counts,
  newestAt: time.describe('When the last cluster to have it first reported it'),
});

export type GroupView = z.infer<typeof groupViewSchema>;

const groupView = ({ newestAt, ...group }: Group): GroupView => ({
  ...group,
  clusters: Object.values(group.states).reduce((sum, count) => sum + count, 0),
  newestAt: iso(newestAt),
});

export const GROUP_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/groups',
    summary: 'List faults, each once however many clusters have it',
    query: z.strictObject({
      ...paging,
      ...filters,
      cluster: word.optional(),
      namespace: word.optional(),
      search: z.string().max(200).optional().describe('Words that must all be in its target, repair or fingerprint'),
    }),
    response: pageOf(groupViewSchema),
    async handle({ ports, caller: viewer, query }) {
      const { items, next } = await groupPage(ports, { ...query, viewer }, query);
      return { items: items.map(groupView), next, warnings: await clusterWarnings(ports, viewer, query) };
    },
  }),
  teamReadRoute({
    path: '/v1/counts',
    summary: 'Count incidents by state',
    query: z.strictObject({ ignored: filters.ignored }),
    response: z.object({ states: counts }),
    handle: async ({ ports, caller, query }) => ({ states: await countsByState(ports, query.ignored, caller) }),
  }),
  ...VERBS.map((verb) =>
    teamDecisionRoute({
      path: `/v1/groups/{fingerprint}/${verb}`,
      summary: `One ${verb} for incidents of one fingerprint${verb === 'approve' ? '. It goes in waves, and for each plan one cluster goes first. It never lifts a rejection' : ''}`,
      params: z.object({ fingerprint }),
      body: z.strictObject({
        plans: z
          .record(word, word.nullable())
          .refine(
            (plans) => Object.keys(plans).length >= 1 && Object.keys(plans).length <= MAX_GROUP,
            `must name 1 to ${MAX_GROUP} incidents`,
          )
          .describe("Each incident's id, with the hash of the plan that was shown, or null if it has none"),
        reason: comment,
        force: z.boolean().optional().describe('For an approval: heed no earlier wave that is not part of it'),
        without: withoutFor(verb),
      }),
      response: rolloutViewSchema,
      statuses: [202],
      async handle({ ports, caller, params, body: { reason: comment, ...body } }) {
        const group = await groupOf(ports, params.fingerprint);
        return rolloutView(await decideGroup(ports, caller, group, { verb, comment, ...body }));
      },
    }),
  ),
];
