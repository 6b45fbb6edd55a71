import * as z from 'zod';
import { authorize, seesEverything } from '../../shared/domain/access/authorize';
import { FLEET } from '../../shared/domain/alerts/alert';
import { agents } from '../../shared/domain/fleet/agents';
import { clusters, hasAgent } from '../../shared/domain/fleet/clusters';
import { HEALTH_STATES, healths } from '../../shared/domain/fleet/health';
import { pauses } from '../../shared/domain/fleet/pauses';
import { ACTIVITY_DAYS, activitySince, WHOLE_FLEET } from '../../shared/domain/incident/activity';
import { audiencesOf } from '../../shared/domain/queries/audiences';
import { pauseShownTo, pauseViewOf, pauseViewSchema } from '../../shared/domain/queries/next-circumstances';
import { collect } from '../../shared/engine/kube';
import { DAY } from '../../shared/util/time';
import { healthView } from './clusters';
import { type Route, teamReadRoute, time } from './route';

const NAMED_CLUSTERS = 10;

const fleetViewSchema = z.object({
  clusters: z.int(),
  enforcing: z.int().describe('Those in enforce mode, unless their agent only observes'),
  health: z.partialRecord(z.enum(HEALTH_STATES), z.int()),
  unwell: z
    .array(z.object({ name: z.string(), state: z.enum(HEALTH_STATES) }))
    .describe('The first ten that are not ok'),
  paused: z.array(z.string()).describe('The clusters that have a pause of their own'),
  pause: pauseViewSchema.optional().describe("The whole fleet's"),
});

export type FleetView = z.infer<typeof fleetViewSchema>;

export const OVERVIEW_ROUTES: Route[] = [
  teamReadRoute({
    path: '/v1/fleet',
    summary: 'Count clusters by health, and say whether the fleet is paused',
    response: fleetViewSchema,
    async handle({ ports, caller }) {
      const visible = await collect(
        clusters.all(ports),
        (cluster) => authorize(caller, 'read', { cluster }) === 'allowed',
      );
      const names = visible.map(({ name }) => name);
      const enforced = visible.filter(({ mode }) => mode === 'enforce');
      const [known, paused, heard] = await Promise.all([
        healths.getMany(ports, names),
        collect(pauses.all(ports)),
        agents.getMany(
          ports,
          enforced.filter(hasAgent).map(({ name }) => name),
        ),
      ]);
      const pause = paused.find(({ cluster }) => cluster === FLEET);
      const states = visible.map((cluster) => ({
        name: cluster.name,
        state: healthView(ports, cluster, known.get(cluster.name)?.record).state,
      }));
      const health: FleetView['health'] = {};
      for (const { state } of states) health[state] = (health[state] ?? 0) + 1;
      return {
        clusters: visible.length,
        enforcing: enforced.filter(({ name }) => !heard.get(name)?.record?.hello?.limits.onlyObserves).length,
        health,
        unwell: states.filter(({ state }) => state !== 'ok').slice(0, NAMED_CLUSTERS),
        paused: paused.map(({ cluster }) => cluster).filter((name) => names.includes(name)),
        pause: pause && pauseViewOf(pauseShownTo(caller, pause)),
      };
    },
  }),
  teamReadRoute({
    path: '/v1/activity',
    summary: 'Count new faults, repairs and failed repairs, for each hour that had any',
    query: z.strictObject({
      days: z.coerce
        .number()
        .int()
        .min(1)
        .max(ACTIVITY_DAYS - 1)
        .default(14),
    }),
    response: z.object({ items: z.array(z.object({ at: time, faults: z.int(), repaired: z.int(), failed: z.int() })) }),
    async handle({ ports, caller, query }) {
      const audiences = seesEverything(caller) ? [WHOLE_FLEET] : (await audiencesOf(ports, caller)).audiences;
      return { items: await activitySince(ports, audiences, ports.now() - query.days * DAY) };
    },
  }),
];
