import * as z from 'zod';
import { authorize, type Caller } from '../../shared/domain/access/authorize';
import { ALERT_NAMES, FLEET } from '../../shared/domain/alerts/alert';
import { clusters } from '../../shared/domain/fleet/clusters';
import { removedClusters } from '../../shared/domain/fleet/identity';
import type { Verb } from '../../shared/domain/incident/refusals';
import type { CorePorts } from '../../shared/domain/ports';
import { STATES } from '../../shared/domain/timeline/timeline';
import { REPAIR_NAMES } from '../../shared/engine/repairs/registry';
import { plain } from '../../shared/util/text';
import { flag } from './route';

/** An empty list must not pass for good news when its filter names no cluster. Only the first page warns. */
export async function clusterWarnings(
  ports: CorePorts,
  caller: Caller,
  { cluster: name, after }: { cluster?: string; after?: string },
): Promise<string[] | undefined> {
  if (!name || after) return undefined;
  const cluster = await clusters.get(ports, name);
  const isKnown = cluster || name === FLEET || (await removedClusters.get(ports, name));
  if (isKnown && authorize(caller, 'read', cluster ? { cluster } : 'fleet') === 'allowed') return undefined;
  return [`There is no cluster ${plain(name)}. "fleetmend cluster list" shows their names.`];
}

export const fingerprint = z
  .string()
  .regex(/^[a-z0-9]{12}$/, 'must be a fingerprint: the first 12 characters of an incident id');

export const moment = z.union([z.iso.datetime({ offset: true }), z.iso.date()], 'must be a date or a time in ISO 8601');

/** What both incidents and groups are filtered by. */
export const filters = {
  repair: z.enum([...REPAIR_NAMES, ...ALERT_NAMES]).optional(),
  state: z
    .string()
    .transform((states) => [...new Set(states.split(','))])
    .pipe(z.array(z.enum(STATES)))
    .optional()
    .describe('One state, or several with commas'),
  ignored: flag.describe('Also those that policy ignores'),
};

const without = z
  .array(z.string().max(900))
  .min(1)
  .max(300)
  .optional()
  .describe(
    'Rights to leave out of the plan, such as "delete secrets", or "secrets" for every verb. Each is remembered as a rejection',
  );

export const withoutFor = (verb: Verb): typeof without | z.ZodOptional<z.ZodNever> =>
  verb === 'approve' ? without : z.never('only an approval leaves rights out').optional();

export const counts = z.partialRecord(z.enum(STATES), z.int());

/** It is shown in terminals and in Slack, so it is kept to one line. */
export const comment = z
  .string()
  .max(300)
  .overwrite((text) => text.replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ').trim())
  .optional()
  .describe('Why, for the history and the audit trail');
