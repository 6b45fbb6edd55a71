import { testDirect } from '../lab/agent';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { cleanUp, eventually } from '../lab/processes';
import { denial, rule, stageOn } from '../lab/stage';
import { queueEvent, workshopOn } from '../lab/workshop';

const [MINUTE, HOUR] = [60_000, 3_600_000];
let plane, stage, proxy, namespace, shop;

beforeAll(async () => {
  plane = await startControlPlane();
  [stage, proxy] = [stageOn(plane), await startFaultProxy(plane)];
});
beforeEach(async () => {
  proxy.intercept = () => undefined;
  [namespace, shop] = [await stage.namespace(), await workshopOn(proxy)];
  await stage.account(namespace, 'app');
});
afterAll(cleanUp);

const mayNot = (right, where = namespace, name = 'app') =>
  denial(`${where}/${name}`, ...right.split(' '), { namespace: where });
const ask = () => shop.handle(mayNot('list pods'), { namespace });
const untilRecheck = async () => (await shop.only('rbac')).schedule.recheckAt - shop.ports.now();

async function fixByHand() {
  await stage.grant(`${namespace}/app`, namespace, [rule('', 'pods', 'list')]);
  await eventually(() => stage.allowed(`${namespace}/app`, { verb: 'list', resource: 'pods', namespace }));
}

testDirect('a recheck that finds nothing new writes once, and they back off to a day', async () => {
  await ask();
  const { put } = shop.ports.store;
  let writes = 0;
  shop.ports.store.put = (write, ...rest) => {
    writes += write.collection === 'incidents';
    return put(write, ...rest);
  };
  const pauses = [];
  while (pauses.length < 28) {
    pauses.push(await untilRecheck());
    await shop.settle(pauses.at(-1) + 1);
  }
  expect([writes, (await shop.only('rbac')).state]).toEqual([28, 'awaiting-approval']);
  expect([pauses[0] <= 15_000, pauses.at(-1) > 12 * HOUR]).toEqual([true, true]);
});

test('an approval does not pass to an account that was deleted and made again', async () => {
  const asked = await ask();
  await shop.call('POST', '/v1/pause', {});
  await shop.decide('approve', asked);
  await plane.admin.delete('ServiceAccount', namespace, 'app');
  await stage.account(namespace, 'app');
  shop.skip(11_000);
  await shop.call('POST', '/v1/resume', {});
  await shop.settle();
  const again = await shop.only();
  expect(again).toMatchObject({ state: 'awaiting-approval', reason: expect.stringContaining('made again'), runs: [] });
  expect((await shop.decide('approve', again)).state).toBe('repaired');
});

test('a recheck notices a fix by hand', async () => {
  await ask();
  await fixByHand();
  await shop.settle(await untilRecheck());
  expect((await shop.only()).state).toBe('resolved');
});

test('"incident recheck" looks now, and fails if the cluster cannot be looked at', async () => {
  const { id, fingerprint } = await ask();
  proxy.intercept = () => ({ status: 503 });
  expect(await shop.cli('incident', 'recheck', id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cluster check lab'),
  });
  proxy.intercept = () => undefined;
  await shop.settle(MINUTE);
  await fixByHand();
  expect(await shop.cli('incident', 'recheck', fingerprint)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is resolved'),
  });
});

testDirect("one cluster's inspections share their reads, across namespaces too", async () => {
  const namespaces = await Promise.all(Array.from({ length: 30 }, () => stage.namespace()));
  for (const each of namespaces) await stage.account(each, 'app');
  for (const each of namespaces) await shop.report(mayNot('list pods', each), { namespace: each });
  proxy.requests.length = 0;
  await shop.settle();
  await shop.settle(5000);
  expect(await shop.listed('state=awaiting-approval')).toHaveLength(30);
  expect(proxy.requests.filter(({ path }) => path.endsWith('/clusterrolebindings'))).toHaveLength(2);
  // Each of the 60 inspections lists its own namespace's pods, and does that once.
  const ofPods = proxy.requests.filter(({ path }) => path.endsWith('/pods')).length;
  expect(ofPods).toBeLessThanOrEqual(60);
  expect(proxy.requests.length - ofPods).toBeLessThan(30 * 5);
});

test('a fresh report is never judged by a read from before it', async () => {
  await shop.handle(mayNot('list pods', namespace, 'late'), { namespace });
  await stage.account(namespace, 'late');
  expect((await shop.handle(mayNot('list pods', namespace, 'late'), { namespace })).state).toBe('awaiting-approval');
});

testDirect("no run starts on another inspection's reads", async () => {
  await shop.report([mayNot('list pods'), mayNot('create events')].join('\n'), { namespace });
  shop.skip(2000);
  const all = await shop.all();
  const [asking, automatic] = ['other', 'events'].map((variant) => ({
    version: 1,
    collection: 'incidents',
    id: all.find((each) => each.variant === variant).id,
  }));
  await shop.handlers.remediate(queueEvent(asking), {});
  await plane.admin.delete('ServiceAccount', namespace, 'app');
  await shop.handlers.remediate(queueEvent(automatic), {});
  expect([(await shop.show(automatic)).state, await plane.admin.list('Role', namespace)]).toEqual(['resolved', []]);
});

test("a person's decision is urgent work, and a whole fleet's rechecks are routine", async () => {
  const { id, plan } = await ask();
  const workersWoken = () =>
    shop.wakeUps
      .splice(0)
      .filter((each) => each.id === id && each.worker !== 'notify')
      .map(({ worker }) => worker);
  await shop.policy({ graceSeconds: 1 });
  await shop.handlers.remediate(queueEvent(shop.wakeUps.pop()), {});
  expect(workersWoken()).toEqual(['recheck']);
  await shop.call('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash });
  expect(workersWoken()).toEqual(['remediate']);
});

test('a policy that comes during an outage applies as soon as the cluster is back', async () => {
  await ask();
  await shop.settle(30 * HOUR);
  proxy.intercept = () => ({ status: 503 });
  await shop.policy({ rules: [{ action: 'auto' }] });
  for (let round = 0; round < 3; round++) await shop.settle(30_000);
  const [alert] = await shop.listed('repair=unreachable-cluster');
  proxy.intercept = () => undefined;
  await shop.stepAgents();
  expect((await shop.call('POST', `/v1/incidents/${alert.id}/recheck`, {})).state).toBe('resolved');
  await shop.settle(3 * MINUTE);
  expect((await shop.only('rbac')).state).toBe('repaired');
});
