import { startControlPlane } from '../lab/control-plane';
import { deploy } from '../lab/deployments';
import { startFaultProxy } from '../lab/fault-proxy';
import { cli, startForwarder } from '../lab/fleetmend';
import { cleanUp, eventually, runProgram } from '../lab/processes';
import { denial, rule, stageOn } from '../lab/stage';
import { tool } from '../lab/tools';
import { workshop } from '../lab/workshop';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const READS_DB = { envFrom: [{ secretRef: { name: 'db' } }] };
let plane, admin, stage, proxy, shop, namespace, origin;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, proxy] = [plane.admin, stageOn(plane), await startFaultProxy(plane)];
});
afterAll(cleanUp);

async function open(register, policy = {}, cluster = {}) {
  proxy.intercept = () => undefined;
  namespace = await stage.namespace();
  origin = await (await deploy(admin, namespace, 'api', { state: 'lacks a Secret', container: READS_DB })).origin(
    'events',
  );
  shop = workshop({ publicUrl: 'https://fleetmend.example' });
  await shop[register](proxy, 'lab', cluster);
  await shop.policy(policy);
  await shop.settle();
  proxy.requests.length = 0;
}
const report = () => shop.report('secret "db" not found', origin).then(() => shop.settle());
const events = () => admin.list('Event', namespace, 'fieldSelector=reason=Diagnosed');
const count = async () => (await events()).length;
const errors = () => shop.logged.filter(([, fields]) => fields?.error);

/** In steps, so that an agent does not count as absent. */
async function wait(ms, step = 15 * MINUTE) {
  for (let waited = 0; waited < ms; waited += step) await shop.settle(step);
}

describe.each(['registerDirect', 'registerAgent'])('with %s, the diagnosis', (register) => {
  test('is shown by kubectl describe, and is kept there while the fault is reported', async () => {
    await open(register);
    await report();
    const { fingerprint, summary } = (await shop.listed())[0];
    const args = ['describe', 'deployment', 'api', '-n', namespace, '--kubeconfig', plane.kubeconfig];
    const { stdout } = await runProgram(tool('kubectl'), args, { env: { HOME: plane.folder } });
    expect(stdout.split('\n').find((line) => line.includes('Diagnosed'))).toContain(
      `${summary} What to do: https://fleetmend.example/faults/${fingerprint}`,
    );
    for (let repeat = 0; repeat < 5; repeat++) await wait(MINUTE, MINUTE).then(report);
    expect(await count()).toBe(1);

    await wait(10 * HOUR);
    const times = (await events()).map(({ lastTimestamp }) => Date.parse(lastTimestamp)).sort();
    const gaps = times.slice(1).map((time, at) => time - times[at]);
    expect([times.length > 5 && times.length < 10, gaps.filter((gap) => gap > HOUR + MINUTE)]).toEqual([true, []]);
    expect(times.at(-1) - times[0]).toBeLessThan(7 * HOUR);
    await report();
    expect(await count()).toBe(times.length + 1);

    await stage.secret(namespace, 'db', {});
    await wait(HOUR);
    expect([await count(), errors()]).toEqual([times.length + 1, []]);
  });

  test('is not written until the cluster is enforced, resumed, and invites it', async () => {
    await open(register, {}, { mode: 'observe' });
    const pause = (path) => shop.call('POST', path, {});
    const steps = [
      report,
      () => pause('/v1/pause').then(() => shop.call('PATCH', '/v1/clusters/lab', { mode: 'enforce' })),
      () => shop.policy({ protectedNamespaces: [namespace] }).then(() => pause('/v1/resume')),
      () => shop.policy({ rules: [{ action: 'never' }] }),
    ];
    for (const step of steps) await step().then(() => wait(MINUTE, MINUTE));
    expect(proxy.writes()).toEqual([]);
    await shop.policy({});
    await shop.settle();
    expect(await count()).toBe(1);
  });

  test('that is refused is no alert, and holds nothing up', async () => {
    await open(register);
    proxy.intercept = ({ method, path }) => method === 'POST' && path.endsWith('/events') && { status: 403 };
    await report();
    await wait(5 * MINUTE, MINUTE);
    expect([await shop.listed(), proxy.writes().length, errors()]).toMatchObject([[{ state: 'needs-human' }], 1, []]);
    expect((await shop.listed())[0].recheckProblem).toBeUndefined();
  });
});

test('an agent writes none outside its limits, or after a pause that came since it was asked', async () => {
  await open('registerAgent');
  const agent = shop.agents.get('lab');
  agent.limits.namespaces = ['other'];
  await report();
  agent.limits.namespaces = ['*'];
  agent.isSlow = ({ op }) => op === 'leaveEvents';
  await wait(30 * MINUTE);
  expect(agent.slowTasks).toHaveLength(1);
  await shop.call('POST', '/v1/pause', {});
  await agent.finishSlowTasks();
  expect(proxy.writes()).toEqual([]);
  await shop.call('POST', '/v1/resume', {});
  await shop.settle();
  expect(await count()).toBe(1);
});

test('an older agent is not asked', async () => {
  await open('registerAgent');
  const asked = [];
  Object.assign(shop.agents.get('lab'), {
    beforeSending: ({ agent }) => agent && Object.assign(agent, { leavesEvents: undefined }),
    afterReply: (_, { tasks = [] }) => asked.push(...tasks.map(({ question }) => question.op)),
  });
  await shop.settle();
  await report();
  expect([asked.includes('inspect'), asked.includes('leaveEvents'), errors()]).toEqual([true, false, []]);
  expect(await shop.listed()).toMatchObject([{ state: 'needs-human' }]);
});

test('an account without the right is not even denied', async () => {
  await open('registerDirect');
  await stage.account(namespace, 'reader');
  const reviews = rule('authorization.k8s.io', 'subjectaccessreviews', 'create');
  await stage.grant(`${namespace}/reader`, undefined, [rule('*', '*', 'get list'), reviews]);
  await eventually(() => stage.allowed(`${namespace}/reader`, { verb: 'list', resource: 'pods' }));
  await shop.registerDirect({ ...proxy, token: await admin.token(namespace, 'reader') });
  await report();
  expect([await shop.listed(), proxy.writes(), errors()]).toMatchObject([[{ state: 'needs-human' }], [], []]);
});

test('it names no other namespace', async () => {
  await open('registerDirect');
  const other = await stage.namespace();
  await shop.handle(denial(`${namespace}/default`, 'list', 'pods', { namespace: other }), {
    ...origin,
    source: 'logs',
  });
  const [{ message }] = await events();
  expect([message.includes('another namespace'), message.includes(other)]).toEqual([true, false]);
});

test('faults that hit 120 workloads get 50 Events each, and their namespace 200 an hour', async () => {
  await open('registerDirect');
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const containers = [{ name: 'main', image: 'web', envFrom: names.map((name) => ({ secretRef: { name } })) }];
  await Promise.all(
    Array.from({ length: 120 }, (_, at) =>
      admin.create({ kind: 'Pod', metadata: { namespace, name: `pod-${at}` }, spec: { containers } }),
    ),
  );
  const counts = [];
  for (const name of names) {
    await shop.report(`secret "${name}" not found`, { namespace, kind: 'Pod', name: 'pod-0' });
    await shop.settle();
    counts.push(await count());
  }
  expect(counts).toEqual([50, 100, 150, 200, 200, 200]);
});

test('neither the forwarder nor "why" takes it for a report', async () => {
  await open('registerDirect');
  await report();
  const [own] = await events();
  // These words would be a report in anyone else's Warning.
  await admin.create({
    ...own,
    kind: 'Event',
    metadata: { namespace, name: 'fleetmend.again' },
    message: 'secret "echo" not found',
  });
  const forwarder = await startForwarder(plane.kubeconfig, await shop.serve(), shop.tokens.get('lab'));
  await stage.warn(namespace, 'secret "control" not found');
  const reported = async () => (await shop.listed(`namespace=${namespace}`)).map(({ target }) => target.name);
  await eventually(async () => (await reported()).includes('control'));
  await forwarder.process.stop();
  expect((await reported()).sort()).toEqual(['control', 'db']);
  const { stdout } = await cli(['why', 'deployment/api', '-n', namespace, '--kubeconfig', plane.kubeconfig]);
  expect([stdout.includes(`${namespace}/db`), /echo|fleetmend\.example/.test(stdout)]).toEqual([true, false]);
});
