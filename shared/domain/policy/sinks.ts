import * as z from 'zod';
import { REPAIR_NAMES } from '../../engine/repairs/registry';
import { canonical } from '../../util/text';
import { whyForbidden } from '../addresses';
import { ALERT_NAMES } from '../alerts/alert';
import { STATES } from '../timeline/timeline';
import { shortName } from './access-schema';
import { matchSchema, oneOrMany } from './match-schema';

export const SINK_TYPES = ['webhook', 'pagerduty', 'alertmanager', 'teams'] as const;

const FAULT_NAMES = [...REPAIR_NAMES, ...ALERT_NAMES];

/** Its credential is in this variable, because everyone who may read can read the policy. */
export const variableOf = ({ name }: { name: string }): string =>
  `FLEETMEND_SINK_${name.toUpperCase().replace(/[^A-Z0-9]/g, '_')}`;

const fieldsSchema = z.strictObject(
  {
    name: shortName,
    type: z.enum(SINK_TYPES),
    url: z.string().max(500).optional().describe('PagerDuty needs none, and that of Teams is its credential'),
    match: matchSchema
      .extend({
        repair: oneOrMany(z.enum(FAULT_NAMES), `one of ${FAULT_NAMES.join(', ')}`).optional(),
        team: oneOrMany(shortName, "a team's name").optional().describe('Only what these teams may read'),
      })
      .default({}),
    states: z.array(z.enum(STATES), 'must be a list of states').min(1, 'must not be an empty list').optional(),
    severity: z
      .enum(['critical', 'error', 'warning', 'info'])
      .optional()
      .describe('For PagerDuty and Alertmanager. By default critical'),
  },
  {
    error: (issue) =>
      issue.code === 'unrecognized_keys' && issue.keys.some((key) => /secret|key|token|password|credential/i.test(key))
        ? 'must hold no credential. Put that in the variable FLEETMEND_SINK_<NAME>'
        : undefined,
  },
);

export type Sink = z.infer<typeof fieldsSchema>;

const isPager = ({ type }: Sink): boolean => type === 'pagerduty' || type === 'alertmanager';

/**
 * The members of an Alertmanager cluster each have a sink, and they notify once only if every label is the same.
 * So sinks that differ only in their name and address all send under the name of the first of them.
 */
export function sharedNameOf(sink: Sink, all: Sink[] = []): string {
  const settingsOf = ({ name, url, ...settings }: Sink): string => canonical(settings);
  return (all.find((each) => settingsOf(each) === settingsOf(sink)) ?? sink).name;
}

function whyWrongUrl(sink: Sink): string | undefined {
  if (sink.type === 'teams')
    return sink.url && `is the credential of a Teams sink, so it goes in ${variableOf(sink)}, and not in the policy`;
  if (sink.url === undefined) return sink.type === 'pagerduty' ? undefined : `is needed for the type ${sink.type}`;
  return whyForbidden(sink.url, 'service');
}

export const sinkSchema = fieldsSchema.superRefine((sink, context) => {
  const ended = isPager(sink) && sink.states?.find((state) => state === 'repaired' || state === 'resolved');
  const problems = {
    url: whyWrongUrl(sink),
    states: ended && `cannot hold ${ended}. A page stands while a fault is in one of these states, and then resolves`,
    severity: sink.severity && !isPager(sink) && 'is only for pagerduty and alertmanager',
  };
  for (const [field, message] of Object.entries(problems))
    if (message) context.addIssue({ code: 'custom', path: [field], message });
});
