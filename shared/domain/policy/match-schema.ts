import * as z from 'zod';
import { REPAIR_NAMES } from '../../engine/repairs/registry';
import { windowSchema } from './windows';

const listOf = <T extends z.ZodType>(item: T): z.ZodArray<T> =>
  z.array(item).min(1, 'must not be an empty list').max(200);

/** A list holds if any of its entries does. */
export const oneOrMany = <T extends z.ZodType>(item: T, what: string): z.ZodUnion<[T, z.ZodArray<T>]> =>
  z.union([item, listOf(item)], `must be ${what}, or a list of them`);

const glob = z.string().regex(/^[\w.*-]{1,253}$/, 'must be a name, in which * matches anything');
const globs = oneOrMany(glob.describe('A name, in which * matches any run of characters'), 'a name');
const resource = z
  .string()
  .regex(/^[a-z0-9.*/-]{1,253}$/, 'must be a resource in lower case, such as secrets, deployments.apps or pods/log');

const labels = z
  .record(z.string().max(317), oneOrMany(z.string().max(63), 'text (put quotes around a number, true or false)'))
  .describe('In a value, * matches anything');

export const namespaceGlob = z
  .string()
  .regex(/^[a-z0-9*](?:[a-z0-9*-]{0,61}[a-z0-9*])?$/, 'must be a namespace, in which * matches anything');

/** How rules, teams and waves choose clusters. */
export const clusterFields = { cluster: globs.optional(), clusterLabels: labels.optional() };

export const matchSchema = z.strictObject({
  repair: oneOrMany(z.enum(REPAIR_NAMES), `one of ${REPAIR_NAMES.join(', ')}`).optional(),
  ...clusterFields,
  namespace: globs.optional(),
  namespaceLabels: labels.optional(),
  name: globs.optional(),
  namespaceGuessed: z.boolean().optional().describe('Whether the report left the namespace to be worked out'),
  verbs: oneOrMany(z.string().regex(/^[a-z*]{1,40}$/, 'must be a verb in lower case, such as get'), 'a verb')
    .optional()
    .describe("A grant's verbs"),
  resources: oneOrMany(resource, 'a resource')
    .optional()
    .describe("A grant's resources, with or without their API group"),
  scope: z.enum(['namespace', 'cluster']).optional().describe('Whether a grant is a Role or a ClusterRole'),
});

export const ruleMatchSchema = matchSchema.extend({
  during: z
    .array(windowSchema, 'must be a list of time windows')
    .min(1)
    .max(20)
    .optional()
    .describe('Time windows, of which one must be open'),
});

type Match = z.infer<typeof ruleMatchSchema>;
/** In a sink's match, `repair` may also name an alert. */
export type RouteMatch = Omit<Match, 'repair'> & { repair?: string | string[] };
export type ClusterSelector = Pick<Match, 'cluster' | 'clusterLabels'>;
export type LabelSelector = z.infer<typeof labels>;
