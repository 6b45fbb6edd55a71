import * as z from 'zod';
import { randomId } from '../../util/text';
import { DAY, iso } from '../../util/time';
import type { CorePorts, Page, Range } from '../ports';
import { isIndexed } from '../store/backfills';
import { collection } from '../store/collection';
import { filteredPage, inOrderOfId, inOrderOfIndex, type Source } from '../store/pages';

const AUDIT_RETENTION = 400 * DAY;

const INDEX = 'audit-index';
const FACETS = ['incident', 'cluster'] as const;

export const auditEntrySchema = z.object({
  id: z.string().describe('Begins with the time, so entries sort by it'),
  at: z.iso.datetime(),
  action: z.string(),
  by: z.string().describe("A token's name, user:<name> for someone who signed in, slack:<member id>, or policy"),
  cluster: z.string().optional(),
  incident: z.string().optional(),
  planHash: z.string().optional(),
  detail: z.string().optional(),
  reason: z.string().optional().describe('The one that was given with a decision'),
});

/** `namespaces` are those that the detail of an incident's entry names. */
export type AuditEntry = z.infer<typeof auditEntrySchema> & { namespaces?: string[] };

export const auditTrail = collection<AuditEntry>('audit', {
  expiresAt: ({ at }) => Date.parse(at) + AUDIT_RETENTION,
  index: {
    name: INDEX,
    keysOf: (entry) => FACETS.flatMap((facet) => (entry[facet] ? `${facet}/${entry[facet]}/${entry.id}` : [])),
  },
});

interface AuditFilter extends Pick<AuditEntry, 'cluster' | 'incident'> {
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
  const facet = FACETS.find((each) => filter[each]);
  const source =
    facet && (await isIndexed(ports))
      ? inOrderOfIndex(
          ports,
          INDEX,
          `${facet}/${filter[facet]}/`,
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
      FACETS.every((each) => !filter[each] || entry[each] === filter[each]),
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
