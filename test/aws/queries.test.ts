import fc from 'fast-check';
import { alertId } from '../../shared/domain/alerts/alert';
import { clear, raise } from '../../shared/domain/alerts/raise';
import { incidentId, newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { allIncidents } from '../../shared/domain/queries/incidents';
import { putOff } from '../../shared/domain/store/collection';
import { said } from '../../shared/domain/timeline/reasons';
import { move, STATES } from '../../shared/domain/timeline/timeline';
import { collect } from '../../shared/engine/kube';
import { newTable, startMoto } from '../lab/aws';
import { cleanUp } from '../lab/processes';
import { everyPage } from '../lab/records';
import { queueEvent, workshop } from '../lab/workshop';

const DAY = 86_400_000;
const CLUSTERS = ['a', 'ab', 'b'];
let moto;

beforeAll(async () => {
  moto = await startMoto();
});
afterAll(cleanUp);

const subjectOf = (namespace, name, repair = 'missing-secret') => ({
  repair,
  target: { kind: 'Secret', namespace, name },
});
const change = fc.record({
  cluster: fc.constantFrom(...CLUSTERS),
  subject: fc
    .tuple(fc.constantFrom('x', 'xy'), fc.constantFrom('one', 'two'), fc.constantFrom('missing-secret', 'token'))
    .map((parts) => subjectOf(...parts)),
  to: fc.constantFrom(...STATES.filter((state) => state !== 'repairing'), 'alert', 'cleared', 'deleted'),
  ignored: fc.constantFrom(false, false, true),
});

async function apply(shop, { cluster, subject, to, ignored }) {
  const { ports } = shop;
  shop.skip(1000);
  const alert = { name: 'flood', cluster, variant: subject.target.namespace };
  if (to === 'alert') return raise(ports, alert, { summary: 'A flood.' });
  if (to === 'cleared') return clear(ports, alert, 'Over.');
  await incidents.update(
    ports,
    incidentId(cluster, subject),
    (current = newIncident(cluster, subject, '', ports.now())) =>
      to === 'deleted' ? undefined : move({ ...current, ignored }, to, said('Moved.'), ports.now()),
  );
}

/** A new incident as the first release stored it. */
function inFormat1({ consent, hold, activeRun, work, schedule, ...incident }) {
  const [reason, [{ sequence, at, to }]] = ['Reported.', incident.history];
  const history = [{ sequence, at, to, reason, voice: 'silent' }];
  return { ...incident, reason, history, returns: [], inspectedAt: 0, errors: 0 };
}

const tally = (items) =>
  Object.fromEntries(
    STATES.map((state) => [state, items.filter((each) => each.state === state).length]).filter(([, count]) => count),
  );

/** Holds every query to a reading of all the records. */
async function expectAnswersToMatch(shop) {
  const all = await collect(allIncidents(shop.ports, {}));
  const shown = all.filter(({ ignored }) => !ignored);
  const since = all[0]?.firstSeen ?? 0;
  const filters = {
    'cluster=a': ({ cluster }) => cluster === 'a',
    'namespace=x': ({ target }) => target.namespace === 'x',
    'repair=flood': ({ repair }) => repair === 'flood',
    'state=needs-human,open,failed': ({ state }) => ['needs-human', 'open', 'failed'].includes(state),
    'cluster=b&state=resolved': ({ cluster, state }) => cluster === 'b' && state === 'resolved',
    [`since=${new Date(since).toISOString()}`]: ({ firstSeen }) => firstSeen >= since,
  };
  const ids = (items) => items.map(({ id }) => id);
  for (const [query, keep] of Object.entries(filters)) {
    const wanted = shown.filter(keep);
    expect(ids(await everyPage(shop, `/v1/incidents?limit=3&${query}`))).toEqual(ids(wanted));
    const newest = wanted.toSorted((a, b) => b.firstSeen - a.firstSeen);
    expect(ids(await everyPage(shop, `/v1/incidents?limit=3&order=newest&${query}`))).toEqual(ids(newest));
  }
  const groups = [...new Set(shown.map(({ fingerprint }) => fingerprint))].map((fingerprint) => [
    fingerprint,
    tally(shown.filter((each) => each.fingerprint === fingerprint)),
  ]);
  expect((await everyPage(shop, '/v1/groups?limit=2')).map(({ fingerprint, states }) => [fingerprint, states])).toEqual(
    groups,
  );
  expect(
    [await shop.call('GET', '/v1/counts'), await shop.call('GET', '/v1/counts?ignored=true')].map(({ states }) => ({
      states,
    })),
  ).toEqual([{ states: tally(shown) }, { states: tally(all) }]);
}

describe.each([
  ['SQLite', 30, async () => workshop()],
  [
    'DynamoDB',
    2,
    async () => {
      const shop = workshop();
      return Object.assign(shop.ports, { store: await newTable(moto, shop.ports.now) }) && shop;
    },
  ],
])('on %s', (_, numRuns, open) => {
  test('lists, groups and counts match the records, after any changes', async () => {
    const property = fc.asyncProperty(fc.array(change, { minLength: 20, maxLength: 40 }), async (changes) => {
      const shop = await open();
      await shop.settle();
      for (const each of changes) await apply(shop, each);
      await expectAnswersToMatch(shop);
    });
    await fc.assert(property, { seed: 13, numRuns, endOnFailure: true });
  });

  test('an incident that expires leaves no entry and no count behind', async () => {
    const shop = await open();
    await apply(shop, { cluster: 'a', subject: subjectOf('x', 'one'), to: 'resolved' });
    await shop.settle();
    expect((await shop.call('GET', '/v1/counts')).states).toEqual({ resolved: 1 });
    await shop.settle(31 * DAY);
    const left = (collection, prefix) =>
      shop.ports.store.list(collection, { prefix, limit: 9 }).then(({ items }) => items);
    expect([
      (await shop.call('GET', '/v1/counts')).states,
      await left('incidents'),
      await left('incident-index'),
      await left('incident-counts', 'group/'),
    ]).toEqual([{}, [], [], []]);
  });
});

describe('with 1,200 incidents of format 1', () => {
  let shop;
  beforeEach(async () => {
    shop = workshop();
    for (let at = 0; at < 1200; at++) {
      const incident = newIncident(
        at < 100 ? 'a' : `cluster-${at % 11}`,
        subjectOf('x', `name-${at % 100}`),
        '',
        at + 1,
      );
      const record = { ...inFormat1(incident), state: 'observed', announced: 1 };
      await shop.ports.store.put({ collection: 'incidents', id: incident.id, value: { format: 1, record } });
    }
  });

  test('the backfill goes on from wherever it is cut off, and every answer meanwhile is whole', async () => {
    const { store } = shop.ports;
    let writes = 0;
    shop.ports.store = {
      ...store,
      put: (...write) => (++writes % 170 === 0 ? Promise.reject(new Error('cut off')) : store.put(...write)),
    };
    for (let round = 0; round < 40; round++) {
      shop.restart();
      await shop.handlers.sweep({}, {});
      for (const wakeUp of shop.wakeUps.splice(0)) await shop.handlers[wakeUp.worker](queueEvent(wakeUp), {});
      if (round % 5 > 0) continue;
      expect((await shop.call('GET', '/v1/counts')).states).toEqual({ observed: 1200 });
      expect(await everyPage(shop, '/v1/incidents?cluster=a')).toHaveLength(100);
      expect((await everyPage(shop, '/v1/groups?limit=40')).map(({ clusters }) => clusters)).toEqual(
        Array(100).fill(12),
      );
    }
    expect([shop.logged.length > 3, (await shop.request('GET', '/v1/incidents?order=newest')).status]).toEqual([
      true,
      200,
    ]);
  });

  test("one cluster's hundred then take one request, and no query reads any other record", async () => {
    await shop.settle();
    const { store } = shop.ports;
    const scanned = [];
    shop.ports.store = {
      ...store,
      list: (collection, range) => scanned.push(collection) && store.list(collection, range),
    };
    const { items, next } = await shop.call('GET', '/v1/incidents?cluster=a');
    for (const path of ['groups', 'counts', 'incidents?state=failed', `audit?incident=${items[0].id}`])
      await shop.call('GET', `/v1/${path}`);
    expect([items.length, next, new Set(scanned)]).toEqual([
      100,
      undefined,
      new Set(['incident-index', 'incident-counts', 'audit-index', 'pauses']),
    ]);
  });
});

test('an alert of format 1 is moved, though a worker puts it off at the same moment', async () => {
  const shop = workshop();
  const { store } = shop.ports;
  const alert = { name: 'flood', cluster: 'a' };
  const key = { collection: 'incidents', id: alertId(alert) };
  const record = {
    ...inFormat1(newIncident('a', subjectOf('', 'a', 'flood'), '', 1)),
    id: key.id,
    state: 'needs-human',
    announced: 1,
  };
  await store.put({ ...key, value: { format: 1, record } });
  shop.ports.store = { ...store, list: (...range) => store.list(...range).finally(() => putOff(shop.ports, key)) };
  await shop.settle();
  expect([await store.get(key), await shop.listed('repair=flood')]).toMatchObject([undefined, [{ id: key.id }]]);
});

test('a cursor of the other order is refused', async () => {
  const shop = workshop();
  for (const query of ['order=newest&after=abc-def', 'after=123/abc-def'])
    expect((await shop.request('GET', `/v1/incidents?${query}`)).status).toBe(400);
});
