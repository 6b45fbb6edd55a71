import { collect } from '../../engine/kube';
import { digest } from '../../util/text';
import type { CorePorts, Effect, Row } from '../ports';
import { everyItem } from './every-item';

export const COUNTERS = 'incident-counts';

export type Buckets = Partial<Record<string, number>>;

/** Writers that add to one counter at the same moment must take turns, so each is kept in parts. */
export const partOf = (id: string, parts: number): number => Number.parseInt(digest(id, 4), 36) % parts;

/** Adds to the part of a counter that a record's id falls in. */
export function counterPart(
  prefix: string,
  id: string,
  parts: number,
  amounts: Record<string, number>,
  expiresAt?: number,
): Effect[] {
  const changed = Object.entries(amounts).filter(([, amount]) => amount !== 0);
  const count = { collection: COUNTERS, id: prefix + partOf(id, parts), expiresAt };
  return changed.length > 0 ? [{ count, amounts: Object.fromEntries(changed), value: { format: 1, record: {} } }] : [];
}

export function sumOf(parts: Pick<Row, 'counts'>[]): Buckets {
  const sums: Buckets = {};
  for (const [bucket, count] of parts.flatMap(({ counts = {} }) => Object.entries(counts)))
    sums[bucket] = (sums[bucket] ?? 0) + count;
  return sums;
}

export const partsUnder = (ports: CorePorts, prefix: string, from?: string): Promise<Row[]> =>
  collect(everyItem((after = from) => ports.store.list(COUNTERS, { prefix, after, limit: 2000 })));

export const sumUnder = async (ports: CorePorts, prefix: string): Promise<Buckets> =>
  sumOf(await partsUnder(ports, prefix));
