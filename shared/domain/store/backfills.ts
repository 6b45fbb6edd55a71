import type { CorePorts, Store } from '../ports';
import { collection } from './collection';

/** How far the indexing of what an earlier release stored has got. */
interface Backfill {
  /** How many collections are done. */
  stage: number;
  after?: string;
  /** Unset once it is finished. */
  dueAt?: number;
}

/** Give it a new id when records gain index keys. */
export const BACKFILL_ID = 'indexes-1';

export const backfills = collection<Backfill>('backfills', { due: ({ dueAt }) => ({ remediate: dueAt }) });

const finished = new WeakSet<Store>();

export async function backfillProgress(ports: CorePorts): Promise<'unstarted' | 'running' | 'finished'> {
  if (finished.has(ports.store)) return 'finished';
  const backfill = await backfills.get(ports, BACKFILL_ID);
  if (!backfill) return 'unstarted';
  if (backfill.dueAt !== undefined) return 'running';
  finished.add(ports.store);
  return 'finished';
}

/** Until this is so, a query must read the records themselves. */
export const isIndexed = async (ports: CorePorts): Promise<boolean> => (await backfillProgress(ports)) === 'finished';
