import { requestScan } from '../../shared/domain/fleet/scans';
import { liveThrough } from '../lab/agent';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { mounting, workload } from '../lab/manifests';
import { cleanUp, eventually } from '../lab/processes';
import { denial, rule, stageOn, tlsData, typeErrorIn } from '../lab/stage';
import { workshop } from '../lab/workshop';

// Scans, rechecks and reviews: they land however long they take, hold up no repair, and do not hurry an agent.

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
let plane, proxy, stage, tls, shop, agent, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  [proxy, stage, tls] = [await startFaultProxy(plane), stageOn(plane), await tlsData()];
  await plane.admin.create(workload('Deployment', 'default/web', mounting('absent')));
});
beforeEach(async () => {
  [shop, namespace, proxy.intercept] = [workshop(), await stage.namespace(), () => undefined];
  shop.stopClock();
  await Promise.all([shop.registerAgent(proxy), stage.account(namespace, 'app')]);
  agent = shop.agents.get('lab');
  await shop.policy({});
  await shop.settle();
});
afterAll(cleanUp);

const live = (ms) => liveThrough(shop, agent, ms);
const deny = (account = 'app') =>
  shop.report(denial(`${namespace}/${account}`, 'list', 'pods', { namespace }), { namespace });
const scanned = async () => (await shop.listed('repair=missing-secret')).map(({ target }) => target.name);
const scanOf = async () => (await shop.call('GET', '/v1/clusters/lab')).scan;

async function reportWrongType() {
  await stage.secret(namespace, 'cert', tls);
  await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
}

/** Leaves denials waiting until they are rechecked once a day, and stops a moment before their next recheck. */
async function waitForDays(...accounts) {
  for (const account of accounts) await deny(account);
  await shop.settle();
  await shop.settle(3 * DAY);
  return untilJustBefore((await shop.all())[0].schedule.recheckAt);
}

/** Jumps ahead, with the agent's record as it would be if the agent had polled all along. */
async function untilJustBefore(time) {
  shop.skip(time - MINUTE - shop.ports.now());
  const key = { collection: 'agents', id: 'lab' };
  const { value, version } = await shop.ports.store.get(key);
  await shop.ports.store.put({ ...key, value: { ...value, record: { ...value.record, absentAt: time } } }, version);
}

/** Counts the agent's messages, and the writes of incidents. */
function counting() {
  const counts = { poll: 0, answer: 0, writes: 0 };
  agent.beforeSending = ({ type }) => counts[type]++;
  const { put } = shop.ports.store;
  shop.ports.store.put = (write, ...rest) => {
    counts.writes += write.collection === 'incidents';
    return put(write, ...rest);
  };
  return counts;
}

describe('long tasks', () => {
  test("an agent's scan of half an hour is begun once, holds up no repair, and lands", async () => {
    agent.isSlow = ({ op }) => op === 'scan';
    await requestScan(shop.ports, 'lab');
    await live(30 * MINUTE);
    await reportWrongType();
    await live(MINUTE);
    expect([(await shop.only()).state, agent.slowTasks.length]).toEqual(['repaired', 1]);
    await agent.finishSlowTasks();
    await shop.deliver();
    expect(await scanned()).toEqual(['absent']);
  });

  test("a scan's answer is still taken when the routine worker is an hour behind", async () => {
    await requestScan(shop.ports, 'lab');
    await shop.deliver();
    await agent.step();
    agent.isSlow = ({ op }) => op === 'scan';
    await shop.settle(HOUR);
    expect([await scanned(), agent.slowTasks]).toEqual([['absent'], []]);
  });

  test('a scan that the agent never finishes is given up, and that is shown', async () => {
    agent.isSlow = ({ op }) => op === 'scan';
    await requestScan(shop.ports, 'lab');
    await live(62 * MINUTE);
    expect(await scanOf()).toEqual({ state: 'failing', problems: [expect.stringContaining('within an hour')] });
  });

  test('a direct scan that outlasts its claim is not begun again, holds up no repair, and loses no finding', async () => {
    shop = workshop();
    await shop.registerDirect(proxy);
    await shop.settle();
    const held = [];
    proxy.intercept = ({ path }) =>
      path === '/apis/apps/v1/daemonsets' && held.length === 0 && new Promise((release) => held.push(release));
    await requestScan(shop.ports, 'lab');
    const scanning = shop.deliver();
    await eventually(() => held.length > 0);
    await reportWrongType();
    await shop.settle(6 * MINUTE);
    expect((await shop.all()).map(({ state }) => state)).toEqual(['repaired']);
    // The claim is renewed in real time, so to the other worker it looks as if this one had died.
    expect(await scanOf()).toMatchObject({ state: 'failing', problems: [expect.stringContaining('worker stopped')] });
    held[0]();
    await scanning;
    expect(await scanned()).toEqual(['absent']);
    await shop.settle(6 * MINUTE);
    expect((await scanOf()).state).toBe('ok');
  });

  test('a long inspection of a new fault is begun once, and lands', async () => {
    agent.isSlow = ({ op }) => op === 'inspect';
    await deny();
    await live(6 * MINUTE);
    expect(agent.slowTasks).toHaveLength(1);
    await agent.finishSlowTasks();
    await shop.deliver();
    expect((await shop.only()).state).toBe('awaiting-approval');
  });

  test('a recheck that takes longer than the pause between two is begun once, and lands', async () => {
    await deny();
    await shop.settle();
    agent.isSlow = ({ op }) => op === 'inspect';
    await live(5 * MINUTE);
    expect(agent.slowTasks).toHaveLength(1);
    await plane.admin.delete('ServiceAccount', namespace, 'app');
    shop.skip(11_000);
    await agent.finishSlowTasks();
    await shop.work();
    expect((await shop.only()).state).toBe('resolved');
  });

  test('showing a patch again and again starts one slow review', async () => {
    await reportWrongType();
    await shop.settle();
    const repaired = await shop.only();
    agent.isSlow = ({ op }) => op === 'review';
    await Promise.all([shop.show(repaired), shop.show(repaired)]);
    expect(new Set(agent.slowTasks.map(({ id }) => id)).size).toBe(1);
  });

  test('a removal can wait for an agent that is slow to list what is left', async () => {
    await deny();
    await shop.settle();
    await shop.decide('approve', await shop.only());
    agent.isSlow = ({ op }) => op === 'listOwn';
    const remove = () => shop.call('DELETE', '/v1/clusters/lab?wait=true');
    expect(await remove()).toMatchObject({ pending: true });
    await live(5 * MINUTE);
    await agent.finishSlowTasks();
    expect(await remove()).toEqual({
      left: expect.arrayContaining([expect.stringContaining(`RoleBinding ${namespace}/`)]),
      problems: [],
      warnings: expect.any(Array),
    });
    expect((await shop.request('GET', '/v1/clusters/lab')).status).toBe(404);
  });
});

describe('rechecks through an agent', () => {
  const ACCOUNTS = Array.from({ length: 12 }, (_, at) => `worker-${at}`);
  const makeAccounts = () => Promise.all(ACCOUNTS.map((name) => stage.account(namespace, name)));

  test('one that finds nothing new is one answer and one write, and the agent stays slow', async () => {
    await makeAccounts();
    await waitForDays(...ACCOUNTS);
    const counts = counting();
    await live(10 * MINUTE);
    expect(counts).toMatchObject({ answer: 12, writes: 12 });
    expect(counts.poll).toBeLessThan(15);
  });

  test('slow ones leave room for a repair', async () => {
    await makeAccounts();
    await waitForDays(...ACCOUNTS);
    agent.isSlow = ({ request }) => request?.subject.repair === 'rbac';
    await live(3 * MINUTE);
    await reportWrongType();
    await live(MINUTE);
    expect([(await shop.only('secret-type')).state, agent.slowTasks.length]).toEqual(['repaired', 6]);
  });

  test('one notices a fix by hand', async () => {
    await waitForDays('app');
    await stage.grant(`${namespace}/app`, namespace, [rule('', 'pods', 'list')]);
    await eventually(() => stage.allowed(`${namespace}/app`, { verb: 'list', resource: 'pods', namespace }));
    await live(4 * MINUTE);
    expect((await shop.only()).state).toBe('resolved');
  });

  test('one that fails is tried again soon, and not a day later', async () => {
    await waitForDays('app');
    proxy.intercept = ({ path }) => path.endsWith('/serviceaccounts/app') && { status: 500 };
    await live(4 * MINUTE);
    expect((await shop.only()).work.errors).toBeGreaterThan(0);
  });

  test('a late answer leaves a rejection as it is', async () => {
    await waitForDays('app');
    agent.isSlow = ({ op }) => op === 'inspect';
    await live(3 * MINUTE);
    const rejected = await shop.decide('reject', await shop.only());
    expect(agent.slowTasks).not.toEqual([]);
    await agent.finishSlowTasks();
    await shop.settle();
    expect(await shop.only()).toMatchObject({ state: 'rejected', history: rejected.history });
  });

  test('the agent polls faster again when an approver opens an old plan', async () => {
    await waitForDays('app');
    const paceAfter = (ms) => live(ms).then(() => agent.pollAfterMs);
    const { id } = await shop.only();
    const { token } = await shop.call('POST', '/v1/tokens', { name: 'dashboard', scopes: ['read'] });
    await shop.call('GET', `/v1/incidents/${id}`, undefined, token);
    expect(await paceAfter(4 * MINUTE)).toBe(55_000);
    await shop.show({ id });
    expect([await paceAfter(MINUTE), await paceAfter(20 * MINUTE)]).toEqual([10_000, 55_000]);
  });

  test("a patch's daily review does not hurry the agent", async () => {
    await reportWrongType();
    await shop.settle();
    await shop.settle(2 * DAY);
    const { reviewAt } = (await shop.only()).schedule;
    await untilJustBefore(reviewAt);
    const counts = counting();
    await live(10 * MINUTE);
    expect((await shop.only()).patch.reviewedAt).toBeGreaterThanOrEqual(reviewAt);
    expect(counts.poll).toBeLessThan(15);
  });
});
