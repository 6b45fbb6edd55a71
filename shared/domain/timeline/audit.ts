import * as z from 'zod';
import { digest, randomId } from '../../util/text';
import { DAY, iso } from '../../util/time';
import type { CorePorts, Page, Range } from '../ports';
import { isIndexed } from '../store/backfills';
import { collection } from '../store/collection';
import { filteredPage, inOrderOfId, inOrderOfIndex, type Source } from '../store/pages';

const AUDIT_RETENTION = 400 * DAY;

const INDEX = 'audit-index';
/** What entries are found by, narrowest first. */
const FACETS = ['incident', 'fault', 'cluster'] as const;
type Facet = (typeof FACETS)[number];

const faultSchema = z.object({
  repair: z.string(),
  target: z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  scope: z.string().optional(),
});

type Fault = z.infer<typeof faultSchema>;

/** What an entry keeps of its incident, which expires long before the entry does. */
export const faultOf = ({ repair, target: { kind, namespace, name }, scope }: Fault): Fault => ({
  repair,
  target: { kind, namespace, name },
  scope,
});

export const auditEntrySchema = z.object({
  id: z.string().describe('Begins with the time, so entries sort by it'),
  at: z.iso.datetime(),
  action: z.string(),
  by: z.string().describe("A token's name, user:<name> for someone who signed in, slack:<member id>, or policy"),
  cluster: z.string().optional(),
  incident: z.string().optional(),
  fault: faultSchema.optional().describe('What that incident is about'),
  planHash: z.string().optional(),
  detail: z.string().optional(),
  diff: z.string().optional().describe('For a change of policy: a unified diff from the version before'),
  reason: z.string().optional().describe('The one that was given with a decision'),
});

/** `namespaces` are those that the detail of an incident's entry names. */
export type AuditEntry = z.infer<typeof auditEntrySchema> & { namespaces?: string[] };

/** A name may be long, and may hold a slash, so the index has a digest of it. */
const keyOfName = (name: string): string => digest(name.toLowerCase(), 12);

/** A fault is found by its object's name, with or without the namespace, and by its fingerprint. */
function valuesOf(entry: AuditEntry, facet: Facet): string[] {
  if (facet !== 'fault') return entry[facet] ? [entry[facet]] : [];
  if (!entry.fault) return [];
  const { namespace, name } = entry.fault.target;
  const names = [name, namespace && `${namespace}/${name}`, entry.incident?.split('-')[0]];
  return [...new Set(names.flatMap((each) => (each ? keyOfName(each) : [])))];
}

export const auditTrail = collection<AuditEntry>('audit', {
  expiresAt: ({ at }) => Date.parse(at) + AUDIT_RETENTION,
  index: {
    name: INDEX,
    keysOf: (entry) =>
      FACETS.flatMap((facet) => valuesOf(entry, facet).map((value) => `${facet}/${value}/${entry.id}`)),
  },
});

interface AuditFilter extends Partial<Record<Facet, string>> {
  /** In UTC, as entries have it. */
  since?: string;
  /** Part of the name of whoever did it. */
  by?: string;
}

/** Oldest first, unless the range is reversed. An entry's id is its cursor, whichever way it was found. */
export async function auditPage(
  ports: CorePorts,
  filter: AuditFilter,
  { isReversed, ...range }: Range,
  narrowed: (source: Source<AuditEntry>) => Source<AuditEntry> = (source) => source,
): Promise<Page<AuditEntry>> {
  const { since = '', by = '' } = filter;
  const wanted = { ...filter, fault: filter.fault && keyOfName(filter.fault) };
  const facet = FACETS.find((each) => wanted[each]);
  const source =
    facet && (await isIndexed(ports))
      ? inOrderOfIndex(
          ports,
          INDEX,
          `${facet}/${wanted[facet]}/`,
          (_, ids) => auditTrail.getMany(ports, ids),
          isReversed,
        )
      : inOrderOfId(ports, auditTrail, ({ id }) => id, undefined, isReversed);
  const { items, next } = await filteredPage(
    narrowed(source),
    { ...range, after: range.after ?? (isReversed ? undefined : filter.since) },
    (entry) =>
      entry.at >= since &&
      entry.by.toLowerCase().includes(by.toLowerCase()) &&
      FACETS.every((each) => !wanted[each] || valuesOf(entry, each).includes(wanted[each])),
  );
  return { items, next: isReversed && next && next < since ? undefined : next };
}

/** With the same time and `key`, a repeat is kept once. */
export async function audit(
  ports: CorePorts,
  entry: Omit<AuditEntry, 'id' | 'at'>,
  { at, key }: { at: number; key: string } = { at: ports.now(), key: randomId() },
): Promise<void> {
  const id = `${iso(at)}-${key}`;
  await auditTrail.create(ports, id, { id, at: iso(at), ...entry });
}
