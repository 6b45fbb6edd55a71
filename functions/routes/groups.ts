import * as z from 'zod';
import { Problem } from '../../shared/domain/errors';
import type { Group } from '../../shared/domain/incidents/counts';
import { countsByState, groupPage } from '../../shared/domain/incidents/counts';
import { VERBS } from '../../shared/domain/incidents/decided';
import { groupOf } from '../../shared/domain/incidents/queries';
import type { Rollout } from '../../shared/domain/incidents/rollouts';
import { decideGroup, MAX_GROUP, rollouts } from '../../shared/domain/incidents/rollouts';
import { incidentViewSchema } from '../../shared/domain/incidents/view';
import { STATES } from '../../shared/domain/store/timeline';
import { iso } from '../../shared/util/time';
import { filters, fingerprint, without } from './filters';
import type { Route } from './route';
import { pageOf, paging, route, time, word } from './route';

const rolloutViewSchema = z.object({
  id: z.string(),
  verb: z.enum([...VERBS, 'pull-request']),
  by: z.string(),
  at: time,
  phase: z.enum(['canary', 'spreading', 'halting', 'done', 'halted']),
  reason: z.string().optional(),
  paused: z.boolean().describe('Whether it waits for a pause to end'),
  leftOut: z.array(z.string()).describe('Incidents that were rejected or undone, and must be approved one by one'),
  incidents: z.array(z.string()),
});

export type RolloutView = z.infer<typeof rolloutViewSchema>;

const rolloutView = (rollout: Rollout): RolloutView => ({
  ...rollout,
  at: iso(rollout.at),
  paused: rollout.paused ?? false,
  leftOut: rollout.leftOut ?? [],
  incidents: rollout.members.map(({ id }) => id),
});

const counts = z.partialRecord(z.enum(STATES), z.int());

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
  route({
    method: 'GET',
    path: '/v1/groups',
    scope: 'read',
    summary: 'List faults, each once however many clusters have it',
    query: z.strictObject({ ...paging, ...filters }),
    response: pageOf(groupViewSchema),
    async handle({ ports, query }) {
      const { items, next } = await groupPage(ports, query, query);
      return { items: items.map(groupView), next };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/counts',
    scope: 'read',
    summary: 'Count incidents by state',
    query: z.strictObject({ ignored: filters.ignored }),
    response: z.object({ states: counts }),
    handle: async ({ ports, query }) => ({ states: await countsByState(ports, query.ignored) }),
  }),
  ...VERBS.map((verb) =>
    route({
      method: 'POST',
      path: `/v1/groups/{fingerprint}/${verb}`,
      scope: 'approve',
      summary: `One ${verb} for incidents of one fingerprint${verb === 'approve' ? '. For each plan, one cluster goes first. It never lifts a rejection' : ''}`,
      params: z.object({ fingerprint }),
      body: z.strictObject({
        plans: z
          .record(word, word.nullable())
          .refine(
            (plans) => Object.keys(plans).length >= 1 && Object.keys(plans).length <= MAX_GROUP,
            `must name 1 to ${MAX_GROUP} incidents`,
          )
          .describe("Each incident's id, with the hash of the plan that was shown, or null if it has none"),
        without: verb === 'approve' ? without : z.never('only an approval leaves rights out').optional(),
      }),
      response: rolloutViewSchema,
      statuses: [202],
      handle: async ({ ports, by, params, body }) =>
        rolloutView(await decideGroup(ports, await groupOf(ports, params.fingerprint), { verb, by, ...body })),
    }),
  ),
  route({
    method: 'GET',
    path: '/v1/rollouts/{id}',
    scope: 'read',
    summary: 'Follow a decision on a group',
    params: z.object({ id: word }),
    response: rolloutViewSchema,
    async handle({ ports, params: { id } }) {
      const rollout = await rollouts.get(ports, id);
      if (!rollout) throw new Problem(404, `There is no rollout ${id}.`);
      return rolloutView(rollout);
    },
  }),
];
