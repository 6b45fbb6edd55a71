import type { CorePorts, Store } from '../ports';
import { collection } from './collection';

/** How far the walk has got that brings up to date what an earlier release stored. */
interface Backfill {
  /** How many stages are done. */
  stage: number;
  after?: string;
  /** Unset once it is finished. */
  dueAt?: number;
}

export const BACKFILL_ID = 'indexes-1';
const BACKFILL_STAGES = 9;
/** The first few stages make the indexes. */
const INDEXING_STAGES = 3;
/** After this many, the index also has each record by name and by reason code. */
const LOOKUP_STAGES = 8;

export const backfills = collection<Backfill>('backfills', { due: ({ dueAt }) => ({ remediate: dueAt }) });

const finished = new WeakMap<Store, Backfill>();

async function progressOf(ports: CorePorts): Promise<Backfill> {
  const backfill = finished.get(ports.store) ?? (await backfills.get(ports, BACKFILL_ID)) ?? { stage: 0 };
  if (backfill.stage >= BACKFILL_STAGES) finished.set(ports.store, backfill);
  return backfill;
}

/** Whether it has stages left, and nothing is due that would begin them. */
export async function needsStarting(ports: CorePorts): Promise<boolean> {
  const { stage, dueAt } = await progressOf(ports);
  return stage < BACKFILL_STAGES && dueAt === undefined;
}

/** Until this is so, a query must read the records themselves. */
export const isIndexed = async (ports: CorePorts): Promise<boolean> =>
  (await progressOf(ports)).stage >= INDEXING_STAGES;

/** Until this is so, the index lacks some names and reason codes. */
export const hasLookups = async (ports: CorePorts): Promise<boolean> =>
  (await progressOf(ports)).stage >= LOOKUP_STAGES;
