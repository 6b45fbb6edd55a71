import { BACKFILL_ID, backfills } from '../../shared/domain/store/backfills';
import { joined, naming } from '../../shared/util/words';
import { cleanUp } from '../lab/processes';
import { storeCluster, storeFault } from '../lab/stored-faults';
import { workshop } from '../lab/workshop';

afterAll(cleanUp);

const TEAMS = [
  { name: 'billing', namespaces: ['billing*'], scope: 'approve' },
  { name: 'shop', namespaces: ['shop'], scope: 'approve' },
];

async function pagesOf(shop, path, token) {
  const pages = [];
  for (let after = ''; after !== undefined; after = pages.at(-1).next)
    pages.push(await shop.call('GET', `${path}${after && `&after=${after}`}`, undefined, token));
  return pages;
}
const itemsOf = async (...asked) => (await pagesOf(...asked)).flatMap(({ items }) => items);

describe('in a small fleet', () => {
  let shop;
  let faults;
  let teamToken;

  beforeAll(async () => {
    shop = workshop();
    await shop.policy({ teams: TEAMS });
    await shop.settle();
    await storeCluster(shop, 'prod-1', { env: 'prod', zone: 'eu' });
    await storeCluster(shop, 'prod-2', { env: 'prod' });
    await storeCluster(shop, 'staging', { env: 'production' });
    const summary = joined('It may not list pods.', naming(['vault'], 'A binding in vault was meant to allow that.'));
    faults = {
      db1: await storeFault(shop, 'prod-1', 'billing/db', { workloads: ['api'], code: 'secret-key-missing' }),
      db2: await storeFault(shop, 'staging', 'billing/db', { workloads: ['worker'] }),
      denied: await storeFault(shop, 'prod-2', 'billing-eu/robot', { repair: 'rbac', summary }),
      crowd: await storeFault(shop, 'prod-1', 'shop/tls', { workloads: [...'abcdefghijkl'].map((x) => `web-${x}`) }),
    };
    teamToken = (await shop.call('POST', '/v1/tokens', { name: 'billing', team: 'billing', scopes: ['read'] })).token;
  });

  /** Asks for incidents in both orders, and for groups, and expects the same incidents of each. */
  async function expectToFind(query, names, token) {
    const wanted = names.map((name) => faults[name]);
    for (const order of ['id', 'newest']) {
      const found = await itemsOf(shop, `/v1/incidents?limit=1&order=${order}&${query}`, token);
      expect(found.map(({ id }) => id).sort()).toEqual(wanted.map(({ id }) => id).sort());
    }
    const groups = await itemsOf(shop, `/v1/groups?limit=1&${query}`, token);
    expect(groups.flatMap(({ fingerprint, clusters }) => Array(clusters).fill(fingerprint))).toEqual(
      wanted.map(({ fingerprint }) => fingerprint).sort(),
    );
  }

  test.each([
    ['name=db', ['db1', 'db2']],
    ['name=API', ['db1']],
    ['name=web-l', ['crowd']],
    ['name=w*', ['db2', 'crowd']],
    ['name=*bot', ['denied']],
    ['name=d', []],
    ['namespace=billing', ['db1', 'db2']],
    ['namespace=billing*', ['db1', 'db2', 'denied']],
    ['namespace=*-eu', ['denied']],
    ['cluster=prod*', ['db1', 'denied', 'crowd']],
    ['label=env=prod', ['db1', 'denied', 'crowd']],
    ['label=env=prod,zone=e*&team=billing', ['db1']],
    ['team=shop', ['crowd']],
    ['code=secret-key-missing', ['db1']],
    ['q=Denied', ['denied']],
    ['q=billing/db worker', ['db2']],
    ['q=keeps crashing needs a person', ['db1', 'db2', 'crowd']],
    ['q=vault', ['denied']],
    ['q=vault&team=billing', ['denied']],
    ['q=certificates', []],
  ])('%s', (query, names) => expectToFind(query, names));

  test('a search finds an id, a fingerprint, and the start of one', async () => {
    await expectToFind(`q=${faults.db1.id}`, ['db1']);
    await expectToFind(`q=${faults.db1.fingerprint}`, ['db1', 'db2']);
    await expectToFind(`q=${faults.db1.fingerprint.slice(0, 7)}`, ['db1', 'db2']);
  });

  test("a team finds neither another team's faults, nor its own by words that are withheld from it", async () => {
    for (const query of ['q=vault', `q=${faults.crowd.id}`, 'name=tls', 'namespace=s*'])
      await expectToFind(query, [], teamToken);
    await expectToFind('q=list pods', ['denied'], teamToken);
    await expectToFind('label=env=prod&namespace=*', ['db1', 'denied'], teamToken);
    expect((await shop.request('GET', '/v1/groups?team=shop', undefined, teamToken)).body.detail).toBe(
      'You are in no team shop.',
    );
  });

  test.each([
    ['namespace=Billing', 'must be a namespace'],
    ['namespace=billing,shop', 'must be a namespace'],
    ['name=deployment/api', 'with no kind or namespace before it'],
    ['code=secret-key-misssing', 'Did you mean secret-key-missing'],
    ['team=biling', 'Policy has no team biling. Did you mean billing?'],
    ['label=env', 'must be key=value'],
    ['label=env=a,env=b', 'must name each label once'],
    ['repair=workload', 'repair: Invalid option'],
  ])('%s is refused', async (query, words) => {
    const { status, body } = await shop.request('GET', `/v1/incidents?${query}`);
    expect([status, body.detail]).toEqual([400, expect.stringContaining(words)]);
  });

  test.each([
    ['label=env=prd', 'No cluster has the label env=prd.'],
    ['cluster=dev*', 'No cluster is named dev*.'],
    ['cluster=staging&label=env=prod', 'No cluster is named staging and has the label env=prod.'],
  ])('%s gets a warning', async (query, words) => {
    expect((await shop.call('GET', `/v1/incidents?${query}`)).warnings).toEqual([expect.stringContaining(words)]);
  });

  test('records from before the index of names are found before the backfill, and by the index after it', async () => {
    const { store } = shop.ports;
    const lookups = async () => {
      const pages = ['name/', 'code/'].map((prefix) => store.list('incident-index', { prefix, limit: 99 }));
      return (await Promise.all(pages)).flatMap(({ items }) => items);
    };
    const before = await lookups();
    for (const { id, version } of before) await store.remove({ collection: 'incident-index', id }, version);
    await backfills.update(shop.ports, BACKFILL_ID, () => ({ stage: 6 }));
    // A process remembers that the backfill of its store has ended.
    shop.ports.store = { ...store };
    await expectToFind('name=api&code=secret-key-missing', ['db1']);
    await shop.settle();
    expect((await lookups()).map(({ id }) => id)).toEqual(before.map(({ id }) => id));
    await expectToFind('name=api', ['db1']);
  });
});

describe('among 4,200 incidents', () => {
  let shop;
  let read = 0;

  beforeAll(async () => {
    shop = workshop();
    await shop.settle();
    for (let cluster = 0; cluster < 14; cluster++) {
      await storeCluster(shop, `c${cluster}`, { number: String(cluster) });
      for (let at = 0; at < 300; at++) {
        const rare = at === 7 && cluster < 3 && { workloads: ['needle'], code: 'secret-key-missing' };
        await storeFault(shop, `c${cluster}`, `apps-${at}/db`, { ...rare });
      }
    }
    const { store } = shop.ports;
    const counted = (collection, rows) => {
      if (collection === 'incidents') read += rows.length;
      return rows;
    };
    shop.ports.store = {
      ...store,
      getMany: async (collection, ids) => counted(collection, await store.getMany(collection, ids)),
      async list(collection, range) {
        const page = await store.list(collection, range);
        return { ...page, items: counted(collection, page.items) };
      },
    };
  });

  test.each([
    ['name=needle', 3],
    ['name=need*', 3],
    ['code=secret-key-missing', 3],
    ['namespace=apps-299*', 14],
    ['label=number=3&q=apps-7/', 300],
  ])('%s reads at most %i of them', async (query, most) => {
    read = 0;
    expect(await itemsOf(shop, `/v1/incidents?${query}`)).not.toEqual([]);
    expect(read).toBeLessThanOrEqual(most);
  });

  test('a search of incidents reads a bounded number for each page, and says that there may be more', async () => {
    read = 0;
    const first = await shop.call('GET', '/v1/incidents?q=nothing-has-this');
    expect([first.items, typeof first.next, read <= 1000]).toEqual([[], 'string', true]);
    expect(await itemsOf(shop, '/v1/incidents?q=needle')).toHaveLength(3);
  });

  test('groups that are made from their incidents are counted whole, wherever a page ends', async () => {
    const all = await itemsOf(shop, '/v1/groups?limit=200&cluster=*');
    expect(all.map(({ clusters }) => clusters)).toEqual(Array(300).fill(14));
    expect(await itemsOf(shop, '/v1/groups?name=*eedle')).toMatchObject([{ clusters: 3 }]);
  });

  test('a search of groups reads only a few incidents of each, and says so', async () => {
    read = 0;
    const { items, warnings } = await shop.call('GET', '/v1/groups?q=missing apps-7/db');
    expect([items, warnings]).toMatchObject([
      [{ clusters: 14 }],
      [expect.stringContaining('only the rows were searched')],
    ]);
    expect(read).toBeLessThanOrEqual(8 * 300);
    expect(await itemsOf(shop, '/v1/groups?limit=70&q=apps-2')).toHaveLength(111);
    const byFingerprint = await shop.call('GET', `/v1/groups?q=${items[0].fingerprint}`);
    expect([byFingerprint.items.length, byFingerprint.warnings]).toEqual([1, undefined]);
  });
});
