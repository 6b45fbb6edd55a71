import { startControlPlane } from '../lab/control-plane';
import { cleanUp } from '../lab/processes';
import { denial, stageOn } from '../lab/stage';
import { workshop } from '../lab/workshop';

// What a team's counts, groups, lists and metrics read while a request for rechecks has not been worked through.

const MINUTE = 60_000;
const SHOP = { name: 'shop', namespaces: ['shop'], clusterLabels: { env: 'prod' } };
const BANK = { name: 'bank', namespaces: ['bank'] };
const CLUSTERS = { east: 'prod', west: 'prod', trial: 'test' };
let plane, shop, tokens, read;

beforeAll(async () => {
  plane = await startControlPlane();
  const stage = stageOn(plane);
  for (const name of ['shop', 'bank']) await stage.account(await stage.namespace(name), 'app');
});
beforeEach(async () => {
  [shop, tokens] = [workshop(), {}];
  await shop.policy({ teams: [SHOP, BANK] });
  for (const [name, env] of Object.entries(CLUSTERS)) {
    await shop.registerAgent(plane, name, { labels: { env } });
    for (const namespace of ['shop', 'bank'])
      await shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace }, name);
  }
  await shop.settle();
  for (const team of ['shop', 'bank'])
    tokens[team] = (await shop.call('POST', '/v1/tokens', { name: team, scopes: ['read'], team })).token;
  const { store } = shop.ports;
  const noting =
    (call) =>
    async (collection, ...rest) => {
      const found = await call(collection, ...rest);
      if (collection === 'incidents') read?.push(...(found.items ?? found).map(({ value }) => value.record));
      return found;
    };
  Object.assign(store, { list: noting(store.list), getMany: noting(store.getMany) });
});
afterAll(cleanUp);

/** What a team is shown, and which incidents were read for its figures and for its list. */
async function seenBy(team) {
  const get = (path) => shop.call('GET', path, undefined, tokens[team]);
  const taken = () =>
    [...new Set(read.splice(0).map(({ cluster, target }) => `${cluster}/${target.namespace}`))].sort();
  read = [];
  const figures = [
    (await get('/v1/counts')).states['awaiting-approval'],
    Number(/^fleetmend_incidents\{state="awaiting-approval"\} (\d+)/m.exec(await get('/metrics'))[1]),
  ];
  const readForFigures = taken();
  figures.push((await get('/v1/groups')).items[0].states['awaiting-approval']);
  // A group reads one more incident, for its headline.
  expect(taken().filter((each) => !readForFigures.includes(each)).length).toBeLessThanOrEqual(1);
  const listed = (await get('/v1/incidents')).items.map(({ cluster }) => cluster).sort();
  return { figures, readForFigures, listed, readForList: taken() };
}

test.each([
  [
    'an agent has come back',
    async () => {
      shop.skip(10 * MINUTE);
      await shop.agents.get('east').step();
    },
  ],
  ['a cluster has been resumed', () => shop.call('POST', '/v1/resume', { cluster: 'east' })],
  ["a cluster's mode has changed", () => shop.call('PATCH', '/v1/clusters/east', { mode: 'observe' })],
  ['another team has changed', () => shop.policy({ teams: [SHOP, { ...BANK, namespaces: ['bank', 'vault'] }] })],
])('when %s, a team is counted without reading any incident', async (_, change) => {
  await change();
  expect((await shop.ports.store.list('rechecks', { limit: 10 })).items).toHaveLength(1);
  expect(await seenBy('shop')).toEqual({
    figures: [2, 2, 2],
    readForFigures: [],
    listed: ['east', 'west'],
    readForList: ['east/shop', 'west/shop'],
  });
});

test.each([
  ['trial', 'prod', ['east', 'trial', 'west']],
  ['east', 'test', ['west']],
])(
  'when %s is labelled %s, the figures are right at once, and only that cluster is read',
  async (name, env, listed) => {
    await shop.call('PATCH', `/v1/clusters/${name}`, { labels: { env } });
    const figures = Array(3).fill(listed.length);
    expect(await seenBy('shop')).toMatchObject({ figures, listed, readForFigures: [`${name}/bank`, `${name}/shop`] });
    expect(await seenBy('bank')).toMatchObject({ figures: [3, 3, 3], readForFigures: [] });
    await shop.settle();
    expect(await seenBy('shop')).toMatchObject({ figures, listed, readForFigures: [] });
  },
);

test('a team whose own clusters have changed in policy is counted rightly at once', async () => {
  await shop.policy({ teams: [{ ...SHOP, clusterLabels: { env: 'test' } }, BANK] });
  expect(await seenBy('shop')).toMatchObject({ figures: [1, 1, 1], listed: ['trial'] });
});
