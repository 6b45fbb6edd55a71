import * as z from 'zod';
import { snoozeIncident } from '../../shared/domain/decisions/snooze';
import { Problem } from '../../shared/domain/errors';
import type { SnoozeRequest } from '../../shared/domain/incident/transitions/on-snooze';
import { incidentViewSchema } from '../../shared/domain/queries/view';
import { LONGEST_SNOOZE } from '../../shared/domain/timeline/snooze';
import { DAY, lengthOf } from '../../shared/util/time';
import { comment } from './filters';
import { onIncident } from './own-incidents';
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
];
