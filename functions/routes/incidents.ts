import * as z from 'zod';
import { ALERT_NAMES } from '../../shared/domain/alerts/alerts';
import { Problem } from '../../shared/domain/errors';
import { VERBS } from '../../shared/domain/incidents/decided';
import { decideIncident, noSuchIncident } from '../../shared/domain/incidents/decisions';
import { withLiveRepairs } from '../../shared/domain/incidents/in-place';
import { groupOf, type Incident, incidents, isListed, STATES } from '../../shared/domain/incidents/incident';
import { decideGroup, MAX_GROUP, type Rollout, rollouts } from '../../shared/domain/incidents/rollouts';
import { incidentViewSchema, viewOf } from '../../shared/domain/incidents/view';
import { filteredPage } from '../../shared/domain/store/collection';
import { REPAIR_NAMES } from '../../shared/engine/repairs/registry';
import { iso } from '../../shared/util/time';
import { clusterWarnings } from './filters';
import { flag, pageOf, paging, type Route, route, time, word } from './route';

const params = z.object({ id: word });
const fingerprint = z
  .string()
  .regex(/^[a-z0-9]{12}$/, 'must be a fingerprint: the first 12 characters of an incident id');

const rolloutViewSchema = z.object({
  id: z.string(),
  verb: z.enum(VERBS),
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

export const INCIDENT_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/v1/incidents',
    scope: 'read',
    summary: 'List incidents. Those of one fingerprint are adjacent',
    query: z.strictObject({
      ...paging,
      cluster: word.optional(),
      namespace: word.optional(),
      repair: z.enum([...REPAIR_NAMES, ...ALERT_NAMES]).optional(),
      fingerprint: fingerprint.optional(),
      state: z
        .string()
        .transform((states) => states.split(','))
        .pipe(z.array(z.enum(STATES)))
        .optional()
        .describe('One state, or several with commas'),
      ignored: flag.describe('Also those that policy ignores'),
    }),
    response: pageOf(incidentViewSchema),
    async handle({ ports, query }) {
      const isWanted = ({ cluster, repair, state, target, scope, ignored }: Incident): boolean =>
        cluster === (query.cluster ?? cluster) &&
        repair === (query.repair ?? repair) &&
        (!query.namespace || [target.namespace, scope].includes(query.namespace)) &&
        (query.state?.includes(state) ?? true) &&
        (query.ignored || !ignored);
      const range = { prefix: query.fingerprint, after: query.after, limit: query.limit };
      const { items, next } = await filteredPage(
        incidents,
        ports,
        range,
        ({ id }) => id,
        (each) => isListed(each) && isWanted(each),
      );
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
      const incident = await incidents.get(ports, id);
      if (!incident) throw noSuchIncident(id);
      return viewOf(await withLiveRepairs(ports, incident));
    },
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
        revision: z.int().optional().describe('If given, it holds only while the incident is as it was shown'),
      }),
      response: incidentViewSchema,
      handle: async ({ ports, by, params, body }) =>
        viewOf(await decideIncident(ports, params.id, { verb, by, ...body })),
    }),
  ),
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
    params,
    response: rolloutViewSchema,
    async handle({ ports, params: { id } }) {
      const rollout = await rollouts.get(ports, id);
      if (!rollout) throw new Problem(404, `There is no rollout ${id}.`);
      return rolloutView(rollout);
    },
  }),
];
