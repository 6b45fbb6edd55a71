import { takeCredentials } from '../../shared/domain/credentials/update';
import { registerLocal } from '../../shared/domain/fleet/registration';
import { newTable, startMoto } from '../lab/aws';
import { madeUpCredentials, scanned } from '../lab/credentials';
import { cleanUp } from '../lab/processes';
import { everyPage } from '../lab/records';
import { queueEvent, workshop } from '../lab/workshop';

// The fleet's credentials on both stores. No cluster is needed for how they are kept and who may see them.

const DAY = 86_400_000;
const TEAMS = [
  { name: 'teens', namespaces: ['apps-1*'] },
  { name: 'ones', namespaces: ['*1'], clusterLabels: { env: 'prod' } },
];
let moto;

beforeAll(async () => {
  moto = await startMoto();
});
afterAll(cleanUp);

const register = ({ ports }, name, env) =>
  registerLocal(ports, { name, server: `https://${name}.example`, mode: 'observe', labels: { env } });

/** Does the work that needs no cluster. */
async function inBackground(shop) {
  while (shop.wakeUps.length > 0)
    for (const wakeUp of shop.wakeUps.splice(0))
      if (['rechecks', 'inventories'].includes(wakeUp.collection))
        await shop.handlers.remediate(queueEvent(wakeUp), {});
}

const idsOf = (items) => items.map(({ cluster, name }) => `${cluster} ${name}`).sort();
const datesOf = (items) => items.map(({ expiresAt = 'never' }) => expiresAt.slice(0, 19));

/** Holds each list and count to the credentials that were scanned. `isOwn` says which the team "ones" owns. */
async function expectToMatch(shop, byCluster, isOwn) {
  const all = Object.entries(byCluster).flatMap(([cluster, items]) => items.map((item) => ({ ...item, cluster })));
  const soon = new Date(shop.ports.now() + 30 * DAY).toISOString();
  const filters = {
    'unused=false': () => true,
    'unused=true': ({ usage }) => usage === 'unused',
    'stale=true&cluster=b': ({ staleIn, cluster }) => staleIn && cluster === 'b',
    'namespace=apps-11': ({ namespace }) => namespace === 'apps-11',
    [`expiresWithinSeconds=${(30 * DAY) / 1000}`]: ({ expiresAt = 'never' }) => expiresAt <= soon,
    'team=ones': isOwn,
  };
  for (const [query, keep] of Object.entries(filters)) {
    const listed = await everyPage(shop, `/v1/credentials?limit=40&${query}`);
    expect([query, idsOf(listed), datesOf(listed)]).toEqual([query, idsOf(all.filter(keep)), datesOf(listed).sort()]);
  }
  for (const [query, items] of [
    ['', all],
    ['team=ones', all.filter(isOwn)],
  ]) {
    const { total, unused, expired, timeline, unread } = await shop.call('GET', `/v1/credentials/summary?${query}`);
    expect([total, unused, timeline.reduce((sum, { count }) => sum + count, expired), unread]).toEqual([
      items.length,
      items.filter(({ usage }) => usage === 'unused').length,
      items.filter(({ expiresAt }) => expiresAt).length,
      [],
    ]);
  }
}

test.each([
  ['SQLite', 300, async () => workshop()],
  ['DynamoDB', 24, async () => workshop({ store: await newTable(moto, Date.now) })],
])('on %s, lists and counts follow scans, labels and removals', async (_, size, open) => {
  const shop = await open();
  const made = (seed) => madeUpCredentials(size, Date.now(), seed);
  const endsInOne = ({ namespace }) => namespace.endsWith('1');
  await shop.policy({ teams: TEAMS });
  await register(shop, 'a', 'prod');
  await register(shop, 'b', 'dev');
  const fleet = { a: made(0), b: made(1) };
  for (const [name, items] of Object.entries(fleet)) await scanned(shop.ports, name, items);
  fleet.a = [...made(4).slice(0, size / 2), ...fleet.a.slice(size / 2, -3)];
  await scanned(shop.ports, 'a', fleet.a);
  await inBackground(shop);
  await expectToMatch(shop, fleet, (each) => each.cluster === 'a' && endsInOne(each));

  // A list follows the labels at once, before any credential has been stored again.
  await register(shop, 'a', 'dev');
  await register(shop, 'b', 'prod');
  const early = await everyPage(shop, '/v1/credentials?team=ones');
  expect(idsOf(early)).toEqual(idsOf(fleet.b.filter(endsInOne).map((item) => ({ ...item, cluster: 'b' }))));
  await inBackground(shop);
  await shop.call('DELETE', '/v1/clusters/a');
  await inBackground(shop);
  await expectToMatch(shop, { b: fleet.b }, endsInOne);
});

describe('a cluster with many credentials', () => {
  const items = madeUpCredentials(300, Date.now());
  const summaryOf = (shop) => shop.call('GET', '/v1/credentials/summary');

  test('takes several scans if one answer cannot hold them', async () => {
    const shop = workshop();
    await register(shop, 'a', 'prod');
    expect(await scanned(shop.ports, 'a', items, 4000)).toBeGreaterThan(2);
    await inBackground(shop);
    expect(await summaryOf(shop)).toMatchObject({ total: 300, unread: [] });
  });

  test('is put right by the next scan if a worker dies halfway, even though the cluster is as it was', async () => {
    const shop = workshop();
    const { store } = shop.ports;
    await register(shop, 'a', 'prod');
    await scanned(shop.ports, 'a', items);
    let writes = 0;
    const dying = {
      ...store,
      put: (...write) => (++writes > 4 ? Promise.reject(new Error('died')) : store.put(...write)),
    };
    await expect(scanned({ ...shop.ports, store: dying }, 'a', [])).rejects.toThrow('died');
    expect((await summaryOf(shop)).total).toBeLessThan(300);
    shop.skip(61_000);
    await scanned(shop.ports, 'a', items);
    expect((await summaryOf(shop)).total).toBe(300);
  });

  test('keeps what is stored if the changes cannot be read, and says so', async () => {
    const shop = workshop();
    await register(shop, 'a', 'prod');
    await scanned(shop.ports, 'a', items);
    await takeCredentials(shop.ports, 'a', { changes: 'AAAA', version: '', unreadKinds: [], leftOut: 0 });
    await inBackground(shop);
    expect(await summaryOf(shop)).toMatchObject({ total: 300, unread: [expect.stringContaining('could not be read')] });
  });
});
