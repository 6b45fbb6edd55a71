import * as z from 'zod';
import { snoozeIncident } from '../../shared/domain/decisions/snooze';
import { Problem } from '../../shared/domain/errors';
import type { SnoozeRequest } from '../../shared/domain/incident/transitions/on-snooze';
import { groupOf } from '../../shared/domain/queries/incidents';
import { incidentViewSchema } from '../../shared/domain/queries/view-schema';
import { snoozeGroup } from '../../shared/domain/rollouts/group-snooze';
import { MAX_GROUP } from '../../shared/domain/rollouts/rollouts';
import { LONGEST_SNOOZE } from '../../shared/domain/timeline/snooze';
import { DAY, lengthOf } from '../../shared/util/time';
import { comment, fingerprint } from './filters';
import { onIncident } from './own-incidents';
import { rolloutView, rolloutViewSchema } from './rollouts';
import { type Route, teamDecisionRoute, word } from './route';

const LONGEST = `${LONGEST_SNOOZE / DAY}d`;

const terms = z.strictObject({
  for: z
    .string()
    .refine((text) => lengthOf(text) !== undefined, 'must be a whole number and s, m, h or d, such as 4h or 7d')
    .refine((text) => lengthOf(text) !== 0, 'must be longer than nothing')
    .refine((text) => (lengthOf(text) ?? 0) <= LONGEST_SNOOZE, `must be at most ${LONGEST}`)
    .optional()
    .describe(`How long, from now, such as 4h or 7d. At most ${LONGEST}. It replaces an earlier snooze`),
  clear: z.literal(true).optional().describe('End the snooze now'),
  reason: comment,
});

function requestOf({ for: length, clear, reason }: z.infer<typeof terms>, by: string, at: number): SnoozeRequest {
  if (Boolean(length) === Boolean(clear))
    throw new Problem(400, 'Give either "for", with a length such as 7d, or "clear".');
  return { by, at, comment: reason, until: length ? at + (lengthOf(length) ?? 0) : undefined };
}

export const SNOOZE_ROUTES: Route[] = [
  teamDecisionRoute({
    path: '/v1/incidents/{id}/snooze',
    summary: 'Stop its messages and pages for a while, or end that. It approves and rejects nothing',
    params: z.object({ id: word }),
    body: terms,
    response: incidentViewSchema,
    handle: (input) =>
      onIncident(input, 'approve', ({ id }, guard) =>
        snoozeIncident(input.ports, id, requestOf(input.body, input.by, input.ports.now()), guard),
      ),
  }),
  teamDecisionRoute({
    path: '/v1/groups/{fingerprint}/snooze',
    summary:
      'Snooze some incidents of one fingerprint, or end that. A cluster that gets the fault later is not snoozed',
    params: z.object({ fingerprint }),
    body: terms.extend({ incidents: z.array(word).min(1).max(MAX_GROUP).describe('Their ids') }),
    response: rolloutViewSchema,
    statuses: [202],
    async handle({ ports, caller, by, params, body }) {
      const request = requestOf(body, by, ports.now());
      const group = await groupOf(ports, params.fingerprint);
      return rolloutView(await snoozeGroup(ports, caller, group, body.incidents, request));
    },
  }),
];
