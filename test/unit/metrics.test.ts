import { changeHealth, healths } from '../../shared/domain/fleet/health';
import { incidentId, newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { cleanUp } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { samplesIn } from '../lab/sinks';

const DAY = 86_400_000;
let shop;

beforeEach(async () => {
  shop = await offlineWorkshop();
  shop.stopClock();
  await shop.policy({ teams: [{ name: 'shop', namespaces: ['shop'] }] });
  await shop.settle();
});
afterAll(cleanUp);

const metrics = async (token) => samplesIn(await shop.call('GET', '/metrics', undefined, token));

function store(name, changes, namespace = 'shop') {
  const subject = { repair: 'secret-type', target: { kind: 'Secret', namespace, name } };
  const audience = namespace === 'shop' ? [['shop']] : undefined;
  return incidents.update(shop.ports, incidentId('lab', subject), (current) => ({
    ...(current ?? newIncident('lab', subject, 'It has the wrong type.', shop.ports.now())),
    ...{ announced: 1, audience, ...changes },
  }));
}

test('a scrape reads no incident and no cluster, and has the same series however many there are', async () => {
  const before = Object.keys(await metrics());
  for (let at = 0; at < 50; at++) await store(`cert-${at}`, { state: 'failed', ignored: at < 10 });
  const read = new Set();
  for (const call of ['get', 'getMany', 'list']) {
    const real = shop.ports.store[call];
    shop.ports.store[call] = (what, ...more) => read.add(what.collection ?? what) && real(what, ...more);
  }
  const after = await metrics();
  expect([Object.keys(after), after['incidents{state="failed"}']]).toEqual([before, 40]);
  expect([...read].sort()).toEqual(['incident-counts', 'incident-index', 'pauses', 'policy']);
});

test('a team is given only the counts of its own incidents', async () => {
  await store('a', { state: 'failed' });
  await store('a', { state: 'failed' }, 'bank');
  const { token } = await shop.call('POST', '/v1/tokens', { name: 'shop', scopes: ['read'], team: 'shop' });
  const samples = Object.entries(await metrics(token));
  expect(samples.filter(([name, value]) => value > 0 || !name.startsWith('incidents'))).toEqual([
    ['incidents{state="failed"}', 1],
    ['incidents_by_repair{repair="secret-type",state="failed"}', 1],
  ]);
});

test('patches grow older, and leave when they are retired', async () => {
  const now = shop.ports.now();
  for (const days of [1, 10, 100]) await store(`p-${days}`, { patch: { since: now - days * DAY, changedAt: now } });
  shop.skip(21 * DAY);
  await store('p-100', { patch: undefined });
  const samples = await metrics();
  expect(['0-7d', '7-30d', '30-90d', '90d+'].map((age) => samples[`patches{age="${age}"}`])).toEqual([0, 1, 1, 0]);
  expect(samples.oldest_patch_age_seconds).toBe(31 * 86_400);
});

test('a repair is timed from its first report, and late work from when it was due', async () => {
  await store('a', { state: 'repairing' });
  shop.skip(90_000);
  await store('a', { state: 'repaired', since: shop.ports.now() });
  await store('b', { schedule: { requestedAt: shop.ports.now() - 7000 } });
  expect(await metrics()).toMatchObject({
    'time_to_repair_seconds_bucket{repair="secret-type",le="60"}': 0,
    'time_to_repair_seconds_bucket{repair="secret-type",le="120"}': 1,
    'time_to_repair_seconds_sum{repair="secret-type"}': 90,
    overdue_seconds: 7,
  });
});

test('a cluster is counted under one health at a time, and not once it is removed', async () => {
  const counted = async () =>
    Object.entries(await metrics()).filter(([name, value]) => /^clusters/.test(name) && value);
  await changeHealth(shop.ports, 'lab', () => ({ alerts: true }));
  expect(await counted()).toEqual([['clusters{health="silent"}', 1]]);
  await healths.update(shop.ports, 'lab', () => undefined);
  expect(await counted()).toEqual([]);
});
