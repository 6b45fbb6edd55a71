import pMap from 'p-map';
import { alerts, changeAlert, isAlertName, listingOf } from '../alerts/alert';
import { clusters } from '../fleet/clusters';
import { healths } from '../fleet/health';
import { expectInventory } from '../fleet/inventories';
import { noteName } from '../fleet/names';
import { isListed } from '../incident/incident';
import { incidents } from '../incident/stored';
import { nameFaultInAudit } from '../notify/audit-trail';
import type { CorePorts, Row } from '../ports';
import { indexRejection } from '../reconcile/rejection-index';
import { backfills } from '../store/backfills';
import type { Collection } from '../store/collection';
import type { Stored } from '../store/definition';
import { dueAgain } from '../store/wake-ups';
import { auditTrail } from '../timeline/audit';
import { LISTING_INDEX, type Listing, lookupKeysOf } from '../timeline/listing';

const BATCH_SIZE = 100;
const WRITES_AT_ONCE = 10;

async function backfillIncident(ports: CorePorts, row: Row): Promise<void> {
  const { format, record } = row.value as { format: number; record: Stored };
  if (format === 1 && isAlertName(record.repair)) {
    await changeAlert(ports, row.id, (alert) => alert);
    const key = { collection: incidents.name, id: row.id };
    // A worker may have put it off since it was read.
    let left: Row | undefined = row;
    while (left && !(await ports.store.remove(key, left.version))) left = await ports.store.get(key);
    return;
  }
  const incident = format === 1 && record.overruled ? await incidents.get(ports, row.id) : undefined;
  if (incident) await indexRejection(ports, incident);
  await incidents.refresh(ports, row);
}

/** Format 2 left nothing due for what was rejected or undone. Storing it again gives it a recheck. */
async function watchRejected(ports: CorePorts, row: Row): Promise<void> {
  if (['rejected', 'undone'].includes((row.value as Stored).record.state)) await incidents.refresh(ports, row);
}

async function noteClusterName(ports: CorePorts, { id, value }: Row): Promise<void> {
  const { uid } = (value as Stored).record;
  if (uid) await noteName(ports, uid, id);
}

/** Adds the index entries by name and code. The record is stored again as it is, so that they are added only if it has not changed. */
const addLookups =
  <T>(records: Collection<T>, listed: (record: T) => Listing | undefined) =>
  async (ports: CorePorts, { id }: Row): Promise<void> => {
    const { name: collection } = records;
    for (;;) {
      const { row, record } = (await records.getMany(ports, [id])).get(id) ?? {};
      const listing = record && listed(record);
      if (!row || !listing) return;
      const value = { format: 1, record: { collection } };
      const entries = lookupKeysOf(listing).map((key) => ({ put: { collection: LISTING_INDEX, id: key, value } }));
      if (await ports.store.put({ collection, id, value: row.value, due: row.due }, row.version, entries)) return;
    }
  };

/** A release only adds to the end of these, and raises `BACKFILL_STAGES`. */
const STAGES: [collection: string, backfill: (ports: CorePorts, row: Row) => Promise<void>][] = [
  [incidents.name, backfillIncident],
  [auditTrail.name, auditTrail.refresh],
  [healths.name, healths.refresh],
  [incidents.name, watchRejected],
  [clusters.name, noteClusterName],
  [clusters.name, (ports, { id }) => expectInventory(ports, id)],
  [incidents.name, addLookups(incidents, (incident) => (isListed(incident) ? incident : undefined))],
  [alerts.name, addLookups(alerts, listingOf)],
  [auditTrail.name, nameFaultInAudit],
];

/** Brings up to date the next batch of what an earlier release stored. Any batch may be repeated, so it can be cut off anywhere. */
export async function advanceBackfill(ports: CorePorts, id: string): Promise<void> {
  const { stage, after } = await backfills.update(ports, id, (current) => current ?? { stage: 0, dueAt: ports.now() });
  const [collection, backfill] = STAGES[stage] ?? [];
  if (!collection || !backfill) return;
  const { items, next } = await ports.store.list(collection, { after, limit: BATCH_SIZE });
  await pMap(items, (row) => backfill(ports, row), { concurrency: WRITES_AT_ONCE });
  await backfills.update(ports, id, (current) => {
    if (current?.stage !== stage || current.after !== after) return current;
    const isFinished = !next && stage + 1 === STAGES.length;
    return {
      stage: next ? stage : stage + 1,
      after: next,
      dueAt: isFinished ? undefined : dueAgain(current.dueAt, ports.now()),
    };
  });
}
