import * as z from 'zod';
import { FLEET } from '../../shared/domain/alerts/alert';
import { setPaused } from '../../shared/domain/fleet/pauses';
import { clusterNameSchema } from '../../shared/domain/fleet/registration-schema';
import { comment } from './filters';
import { type Route, route } from './route';

export const PAUSE_ROUTES: Route[] = (['pause', 'resume'] as const).map((verb) =>
  route({
    method: 'POST',
    path: `/v1/${verb}`,
    scope: 'approve',
    summary: `${verb === 'pause' ? 'Start no new repair' : 'End a pause'}, in one cluster or in the fleet`,
    body: z.strictObject({ cluster: clusterNameSchema.optional(), reason: comment }),
    response: z.object({ paused: z.boolean(), cluster: z.string().optional() }),
    async handle({ ports, by, body: { cluster, reason } }) {
      return { paused: await setPaused(ports, cluster ?? FLEET, verb === 'pause', by, reason), cluster };
    },
  }),
);
