import { startControlPlane } from '../lab/control-plane';
import { cleanUp } from '../lab/processes';
import { workshopOn } from '../lab/workshop';
import { restoreCluster } from '../released/cluster';
import { openBackEnd, release, STORES } from '../released/open';
import {
  grantedIn,
  INCIDENTS,
  incidentIn,
  press,
  testAnswers,
  testBackupExpiry,
  testCommandAndSettings,
  testDecisions,
  testForwarder,
  testHalfDoneRuns,
} from '../released/shared-tests';

const released = release(1);
const { context, answers } = released;
const opened = {};

beforeAll(async () => {
  opened.plane = await startControlPlane({ token: context.token });
});
afterAll(cleanUp);

describe.each(STORES)("format 1's %s", (_, openStore) => {
  beforeAll(async () => {
    await restoreCluster(opened.plane, released.json('cluster-objects.json'));
    Object.assign(opened, await openBackEnd(released, openStore, opened.plane));
  });

  testAnswers(released, opened);
  testHalfDoneRuns(released, opened, ['repairing', 'unwritten', 'grouped']);

  test('is indexed by itself, and then gives the same pages from its old cursors', async () => {
    const { shop } = opened;
    expect((await shop.ports.store.get({ collection: 'backfills', id: 'indexes-1' })).value.record).toEqual({
      stage: 9,
    });
    const all = (await shop.call('GET', INCIDENTS)).items;
    expect(all.map(({ id }) => id)).toEqual(expect.arrayContaining(answers[INCIDENTS].items.map(({ id }) => id)));
    const after = answers[INCIDENTS].items[3].id;
    const { items } = await shop.call('GET', `${INCIDENTS}&cluster=lab&after=${after}`);
    expect(items).toEqual(all.filter(({ cluster, id }) => cluster === 'lab' && id > after));
    const { states } = await shop.call('GET', '/v1/counts?ignored=true');
    expect(Object.values(states).reduce((sum, count) => sum + count)).toBe(all.length);
    const { id } = incidentIn(released, 'repaired');
    const trail = (await shop.call('GET', '/v1/audit?limit=200')).items.filter(({ incident }) => incident === id);
    expect([trail.length > 0, (await shop.call('GET', `/v1/audit?incident=${id}`)).items]).toEqual([true, trail]);
  });

  test('has its alerts moved to a collection of their own', async () => {
    const { shop } = opened;
    const alertsIn = async (collection) =>
      (await shop.ports.store.list(collection, { limit: 200 })).items
        .map(({ id }) => id)
        .filter((id) => frozenAlerts.includes(id));
    const frozenAlerts = answers[INCIDENTS].items.filter(({ target }) => target.kind === 'Cluster').map(({ id }) => id);
    expect([frozenAlerts.length > 0, await alertsIn('incidents'), await alertsIn('alerts')]).toEqual([
      true,
      [],
      frozenAlerts,
    ]);
  });

  test('has its patches in the inventory, and a back end with no record finds them by their labels', async () => {
    const { shop } = opened;
    const patchesOf = async (backEnd) => (await backEnd.call('GET', '/v1/patches?cluster=lab')).items;
    const known = await patchesOf(shop);
    const ids = ['repaired', 'granted', 'linked'].map((namespace) => incidentIn(released, namespace).id);
    expect(known.map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
    expect(known.filter(({ drift }) => drift)).toEqual([]);

    const fresh = await workshopOn(opened.plane);
    const heartbeat = { intervalSeconds: 300, sources: [], dropped: 0 };
    await fresh.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, fresh.tokens.get('lab'));
    await fresh.settle(6000);
    const labelled = known.filter(({ repair }) => repair !== 'secret-type');
    const brief = (patches) =>
      patches
        .map(({ repair, target, objects }) =>
          JSON.stringify([repair, target, objects.map((each) => JSON.stringify(each)).sort()]),
        )
        .sort();
    expect(brief(await patchesOf(fresh))).toEqual(brief(labelled));
  });

  test('refuses the Approve button that it left on a rejected incident', async () => {
    expect(await press(released, opened, 'rejected', 'approve')).toContain('tester');
    expect(await grantedIn(opened.plane, 'rejected')).toEqual([]);
  });

  testDecisions(released, opened);
  testForwarder(released, opened);
  testBackupExpiry(released, opened);
});

describe('format 1', () => testCommandAndSettings(released, opened));
