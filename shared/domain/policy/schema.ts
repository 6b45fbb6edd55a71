import * as z from 'zod';
import { REPAIR_NAMES } from '../../engine/repairs/registry';
import { SEVERITIES } from '../../engine/scan/world';
import { secretSourceSchema } from '../../engine/secret-sources';
import { checkDestination, destinationFields } from './git';

const glob = z
  .string()
  .regex(/^[\w.*-]{1,253}$/, 'must be a name, in which * matches anything')
  .describe('A name, in which * matches any run of characters');

const matchSchema = z.strictObject({
  repair: z.enum(REPAIR_NAMES).optional(),
  cluster: glob.optional(),
  clusterLabels: z
    .record(z.string().max(317), z.string().max(63))
    .optional()
    .describe('In a value, * matches anything'),
  namespace: glob.optional(),
  name: glob.optional(),
  namespaceGuessed: z.boolean().optional().describe('Whether the report left the namespace to be worked out'),
});

const channel = z.string().regex(/^(?:[A-Z0-9]{2,30}|#[\w-]{1,80})$/, 'must be a channel id such as C0123456789');
const perHour = z.int().min(0).max(1_000_000);

export const policySchema = z
  .strictObject({
    version: z.literal(1).default(1),
    rules: z
      .array(
        z.strictObject({
          match: matchSchema.default({}),
          action: z.enum(['auto', 'approve', 'pull-request', 'observe', 'ignore']),
        }),
      )
      .max(500)
      .default([])
      .describe('Tried in order; the first match wins'),
    graceSeconds: z
      .int()
      .min(0)
      .max(86_400)
      .default(60)
      .describe('How long a missing Secret or account may wait for its own producer'),
    budgets: z
      .strictObject({
        perNamespacePerHour: perHour.optional().describe("By default half of the cluster's, and at least 3"),
        perClusterPerHour: perHour.default(20),
        perFleetPerHour: perHour.default(200),
      })
      .prefault({})
      .describe('The most automatic repairs in any hour'),
    secretSources: z.array(secretSourceSchema).max(200).default([]).describe('Where a missing Secret may come from'),
    protectedNamespaces: z
      .array(
        z
          .string()
          .regex(/^[a-z0-9*](?:[a-z0-9*-]{0,61}[a-z0-9*])?$/, 'must be a namespace, in which * matches anything'),
      )
      .max(200)
      .default([])
      .describe("Never written to, like kube-* and fleetmend's own"),
    scan: z
      .strictObject({
        intervalSeconds: z.literal(0).or(z.int().min(60).max(2_592_000)).default(86_400).describe('0 switches it off'),
        severity: z
          .enum(SEVERITIES)
          .default('error')
          .describe('The mildest problem that becomes an incident. An expiry always does'),
      })
      .optional()
      .describe("The back end's own scan of each cluster"),
    git: z
      .array(z.strictObject({ match: matchSchema.default({}), ...destinationFields }).superRefine(checkDestination))
      .max(200)
      .optional()
      .describe('Where pull requests go; the first match wins'),
    slack: z
      .strictObject({
        channel: channel.optional(),
        approvers: z
          .array(z.string().regex(/^[UW][A-Z0-9]{1,30}$/, 'must be a member id such as U0123456789'))
          .max(500)
          .default([]),
        routes: z
          .array(z.strictObject({ match: matchSchema.default({}), channel }))
          .max(200)
          .default([]),
      })
      .prefault({}),
  })
  .meta({ title: 'fleetmend policy' });

export type Policy = z.infer<typeof policySchema>;
export type Match = z.infer<typeof matchSchema>;
export type Action = Policy['rules'][number]['action'];

export const scanSettingsOf = ({ scan }: Policy): NonNullable<Policy['scan']> =>
  policySchema.shape.scan.unwrap().parse(scan ?? {});
