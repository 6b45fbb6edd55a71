import { join } from 'node:path';
import { consentOfRun } from '../../shared/domain/incident/parts/active-run';
import { approvalsIn, lapsesAt } from '../../shared/domain/incident/parts/consent';
import { valuesIn } from './facts';
import { restoreDataFolder, rowsIn } from './open';
import { collectionNames, exportedCollections } from './source';

/** What an earlier format stored, and an incident now says in another way. */
function impliedBy(incident) {
  const approvals = approvalsIn(consentOfRun(incident) ?? incident.consent);
  const isAnyLeftOut = incident.hold.rejections.some(({ verb }) => verb === 'leave-out');
  return [...approvals.map(lapsesAt), ...(isAnyLeftOut ? ['reject'] : [])];
}

/** Format 2 left nothing due for a rejected fault. It is now looked at, from the start. */
function dueNow(name, due, { state, abandoned, since, recheckAt }) {
  const isUnwatched = name === 'incidents' && ['rejected', 'undone'].includes(state) && !abandoned && !recheckAt;
  return isUnwatched ? { ...due, recheck: since } : due;
}

/** Declares tests of the stored rows themselves. They must come before any test that writes to the store. */
export function testRecords(released, opened) {
  /** The frozen rows that had not expired. The data folder and the table hold the same ones. */
  let rows, collections;
  const rowsOf = (name) => rows.filter(({ collection }) => collection === name);

  beforeAll(async () => {
    const all = rowsIn(join(restoreDataFolder(released, opened.adapt), 'fleetmend.db'));
    rows = all.filter(({ expiresAt = Infinity }) => expiresAt > released.context.at);
    collections = await exportedCollections();
  });

  test('has no collection that the product has forgotten', () => {
    expect(collectionNames()).toEqual(expect.arrayContaining([...new Set(rows.map(({ collection }) => collection))]));
  });

  test('gives every row of every collection, with its counts and its due times', async () => {
    const byId = (some) => Object.fromEntries(some.map(({ id, value, due, counts }) => [id, { value, due, counts }]));
    for (const name of new Set(rows.map(({ collection }) => collection))) {
      const { items } = await opened.shop.ports.store.list(name, { limit: 2000 });
      expect({ [name]: byId(items) }).toEqual({ [name]: byId(rowsOf(name)) });
    }
  });

  // A migration may move or rename a field. It may not lose a name, a time or an id.
  test('reads every record without losing a value', async () => {
    expect([...collections.keys()]).toEqual(expect.arrayContaining(['incidents', 'alerts', 'rollouts', 'clusters']));
    for (const [name, collection] of collections) {
      const ids = rowsOf(name).map(({ id }) => id);
      const read = await collection.getMany(opened.shop.ports, ids);
      for (const { id, value } of rowsOf(name)) {
        const record = read.get(id)?.record;
        const kept = new Set([...valuesIn(record), ...(name === 'incidents' ? impliedBy(record) : [])]);
        // A cancel has ended the approval of its run.
        const stored = value.record.cancelBy ? { ...value.record, runApproval: undefined } : value.record;
        const lost = valuesIn(stored).filter((each) => !kept.has(each));
        expect({ name, id, lost }).toEqual({ name, id, lost: [] });
      }
    }
  });

  // Leases, pauses, errors and turns of the agent show here, because the due times are worked out from them.
  test('would store every record again with the same due times, and with no change to what was counted', async () => {
    const { ports } = opened.shop;
    // The release counted no statuses, so an incident may join the bucket of its own.
    const joinsStatus = ({ amounts }) =>
      Object.entries(amounts).every(([bucket, amount]) => bucket.includes('>') && amount === 1);
    let written;
    const store = {
      ...ports.store,
      async put({ due, expiresAt }, _, effects) {
        written = { due, expiresAt, counted: effects.filter((effect) => 'count' in effect && !joinsStatus(effect)) };
        return true;
      },
    };
    const dryRun = { ...ports, store, bus: { wake: async () => {} } };
    for (const [name, collection] of collections) {
      const ids = rowsOf(name).map(({ id }) => id);
      const read = await collection.getMany(ports, ids);
      for (const { id, value, due, expiresAt } of rowsOf(name)) {
        written = undefined;
        await collection.update(dryRun, id, (record) => ({ ...record }), read.get(id));
        expect({ name, id, ...written }).toEqual({
          name,
          id,
          due: dueNow(name, due, value.record),
          expiresAt,
          counted: [],
        });
      }
    }
  });
}
