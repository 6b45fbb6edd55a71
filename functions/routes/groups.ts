import * as z from 'zod';
import { Problem } from '../../shared/domain/errors';
import { clusterNameSchema } from '../../shared/domain/fleet/registration-schema';
import { VERBS } from '../../shared/domain/incident/refusals';
import { BY_URGENCY } from '../../shared/domain/incident/statuses';
import type { CorePorts } from '../../shared/domain/ports';
import { byState, type Counts, totalsFor } from '../../shared/domain/queries/counts';
import { heldByPause, withHeldAsPaused } from '../../shared/domain/queries/held-by-pause';
import { allIncidents, groupOf } from '../../shared/domain/queries/incidents';
import { statusShown } from '../../shared/domain/queries/next';
import { withDetails } from '../../shared/domain/queries/next-group-details';
import {
  countsByStatus,
  groupsByUrgency,
  groupsInOrderOfId,
  type SummedGroup,
} from '../../shared/domain/queries/next-groups';
import { summaryOf, summaryOfCounts, summarySchema } from '../../shared/domain/queries/next-status';
import { incidentViewSchema } from '../../shared/domain/queries/view-schema';
import type { Viewer } from '../../shared/domain/queries/visibility';
import { decideGroup } from '../../shared/domain/rollouts/group-decisions';
import { MAX_GROUP } from '../../shared/domain/rollouts/rollouts';
import { collect } from '../../shared/engine/kube';
import { iso } from '../../shared/util/time';
import { pausesFor } from './circumstances';
import { comment, counts, filters, fingerprint, groupWarnings, withoutFor } from './filters';
import { rolloutView, rolloutViewSchema } from './rollouts';
import { pageOf, paging, type Route, teamDecisionRoute, teamReadRoute, time, word } from './route';

const groupViewSchema = incidentViewSchema
  .pick({ fingerprint: true, repair: true, target: true, scope: true, headline: true })
  .extend({
    next: summarySchema,
    cluster: z
      .string()
      .optional()
      .describe('One that matches the filters and has the status of "next", if one is known'),
    pausedIn: z.array(z.string()).describe('The clusters in which it waits for their own pause to end'),
    clusters: z.int().describe('How many have it, in the states that were asked for'),
    states: counts,
    newestAt: time.describe('When the last cluster to have it first reported it'),
  });

export type GroupView = z.infer<typeof groupViewSchema>;

const groupView = ({ newestAt, ...group }: SummedGroup & Pick<GroupView, 'headline' | 'pausedIn'>): GroupView => ({
  ...group,
  clusters: Object.values(group.states).reduce((sum, count) => sum + count, 0),
  newestAt: iso(newestAt),
});

const countsViewSchema = z.object({ states: counts, next: summarySchema });

export type CountsView = z.infer<typeof countsViewSchema>;

const TOO_MANY = 'There are too many faults to look at them all, so an urgent one may be missing. Narrow the filters.';

/** The counters know no clusters, but one cluster's incidents are few. */
async function countsIn(
  ports: CorePorts,
  viewer: Viewer,
  filter: { cluster: string; ignored: boolean },
): Promise<CountsView> {
  const [own, pauseIn] = await Promise.all([
    collect(allIncidents(ports, { cluster: filter.cluster, viewer }), (each) => filter.ignored || !each.ignored),
    pausesFor(ports, viewer, [filter]),
  ]);
  const states: Counts = {};
  for (const { state } of own) states[state] = (states[state] ?? 0) + 1;
  return { states, next: summaryOf(own.map((each) => ({ code: statusShown(pauseIn(each.cluster), each) }))) };
}

export const GROUP_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/groups',
    summary: 'List faults, each once however many clusters have it',
    query: z.strictObject({
      ...paging,
      ...filters,
      search: z.string().max(200).optional().describe('Words that must all be in its target, repair or fingerprint'),
      status: z
        .string()
        .transform((statuses) => statuses.split(','))
        .pipe(z.array(z.enum(BY_URGENCY)))
        .optional()
        .describe('One code of "next", or several with commas'),
      order: z.enum(['id', 'urgency']).default('id'),
    }),
    response: pageOf(groupViewSchema).extend({
      total: z.int().optional().describe('In order of urgency: how many there are, on all pages'),
    }),
    async handle({ ports, caller: viewer, query }) {
      const isByUrgency = query.order === 'urgency';
      if (query.after && query.after.includes('/') !== isByUrgency)
        throw new Problem(400, 'The "after" is not the "next" of a list in this order. Start again without it.');
      const read: typeof groupsByUrgency = isByUrgency ? groupsByUrgency : groupsInOrderOfId;
      const { items, next, total } = await read(ports, { ...query, viewer }, query);
      const warnings = isByUrgency && total === undefined ? [TOO_MANY] : await groupWarnings(ports, viewer, query);
      return { items: (await withDetails(ports, { ...query, viewer }, items)).map(groupView), next, total, warnings };
    },
  }),
  teamReadRoute({
    path: '/v1/counts',
    summary: 'Count incidents by state, and by what they wait for',
    query: z.strictObject({ ignored: filters.ignored, cluster: clusterNameSchema.optional() }),
    response: countsViewSchema,
    async handle({ ports, caller, query: { ignored, cluster } }) {
      if (cluster) return countsIn(ports, caller, { cluster, ignored });
      const [totals, held] = await Promise.all([totalsFor(ports, caller), heldByPause(ports, { viewer: caller })]);
      const buckets = withHeldAsPaused(totals, held);
      const states = byState(buckets, { ignored });
      return { states, next: summaryOfCounts(countsByStatus(states, buckets)) };
    },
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
