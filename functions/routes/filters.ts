import * as z from 'zod';
import { authorize, type Caller } from '../../shared/domain/access/authorize';
import { ALERT_NAMES, FLEET } from '../../shared/domain/alerts/alert';
import { clusters } from '../../shared/domain/fleet/clusters';
import { removedClusters } from '../../shared/domain/fleet/identity';
import type { Verb } from '../../shared/domain/incident/refusals';
import { matchesCluster } from '../../shared/domain/policy/match';
import { namespaceGlob } from '../../shared/domain/policy/match-schema';
import type { CorePorts } from '../../shared/domain/ports';
import { searchesOnlyRows } from '../../shared/domain/queries/counts';
import type { Filter } from '../../shared/domain/queries/filter';
import { isPattern } from '../../shared/domain/queries/ranges';
import { STATES } from '../../shared/domain/timeline/timeline';
import { areNearNames } from '../../shared/engine/clues/near-names';
import { COMMON_CODES, REPAIRS } from '../../shared/engine/repairs/registry';
import { plain, some } from '../../shared/util/text';
import { flag, word } from './route';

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

/** The same for a list that takes `filters`, in which clusters can also be chosen by a pattern or by their labels. */
export async function filterWarnings(
  ports: CorePorts,
  caller: Caller,
  query: Pick<Filter, 'cluster' | 'label'> & { after?: string },
): Promise<string[] | undefined> {
  const { cluster: name, label, after } = query;
  if (after || !(label || (name && isPattern(name)))) return clusterWarnings(ports, caller, query);
  for await (const cluster of clusters.all(ports)) {
    const isChosen = matchesCluster({ cluster: name, clusterLabels: label }, cluster);
    if (isChosen && authorize(caller, 'read', { cluster }) === 'allowed') return undefined;
  }
  const labels = Object.entries(label ?? {}).map((each) => plain(each.join('=')));
  const wanted = [name && `is named ${plain(name)}`, label && `has the label ${labels.join(' and ')}`];
  return [`No cluster ${wanted.filter(Boolean).join(' and ')}. "fleetmend cluster list" shows their names and labels.`];
}

const ONLY_ROWS =
  'There are too many incidents to search each, so only the rows were searched. To find a workload that just a few clusters have, filter by its name.';

/** The same for a list of groups, which also says when a search could not look at every incident. */
export async function groupWarnings(
  ports: CorePorts,
  viewer: Caller,
  query: Filter & { after?: string },
): Promise<string[] | undefined> {
  const isOnlyRows = !query.after && (await searchesOnlyRows(ports, { ...query, viewer }));
  return isOnlyRows ? [ONLY_ROWS] : filterWarnings(ports, viewer, query);
}

export const fingerprint = z
  .string()
  .regex(/^[a-z0-9]{12}$/, 'must be a fingerprint: the first 12 characters of an incident id');

export const moment = z.union([z.iso.datetime({ offset: true }), z.iso.date()], 'must be a date or a time in ISO 8601');

const LISTED_REPAIRS = REPAIRS.filter(({ isHidden }) => !isHidden);
const CODES = [...new Set([COMMON_CODES, ...LISTED_REPAIRS.map(({ codes }) => codes)].flatMap(Object.keys))];

function whyNoCode(text: string): string {
  const near = CODES.filter((code) => code.includes(text) || areNearNames(code, text));
  const hint = near.length > 0 ? `Did you mean ${some(near, 4)}?` : 'The reference in the manual lists them.';
  return `there is no reason code "${plain(text).slice(0, 60)}". ${hint}`;
}

const labels = z
  .string()
  .max(2000)
  .regex(/^[^=,]+=[^=,]*(?:,[^=,]+=[^=,]*)*$/, 'must be key=value, or several with commas')
  .transform((text) => text.split(',').map((label) => label.split('=') as [string, string]))
  .refine((pairs) => new Map(pairs).size === pairs.length, 'must name each label once')
  .transform((pairs) => Object.fromEntries(pairs));

/** What both incidents and groups are filtered by. A value that could never match is refused. */
export const filters = {
  cluster: word.optional().describe('Its name, in which * matches anything'),
  label: labels.optional().describe('key=value, or several with commas. The cluster must have them all'),
  namespace: namespaceGlob.optional().describe('Its name, in which * matches anything'),
  name: z
    .string()
    .regex(/^[^/,?[\]]{1,253}$/, 'must be one name, with no kind or namespace before it. In it, * matches anything')
    .optional()
    .describe("The target's name, or an affected workload's. In it, * matches anything"),
  team: word.optional().describe('Only those that this team sees'),
  code: z
    .enum(CODES, { error: ({ input }) => whyNoCode(String(input)) })
    .optional()
    .describe('What is wrong, as a reason code'),
  q: z.string().trim().max(200).optional().describe('Words that must all be on its row, such as a name or an id'),
  repair: z.enum([...LISTED_REPAIRS.map(({ name }) => name), ...ALERT_NAMES]).optional(),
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
