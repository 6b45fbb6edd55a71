import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { cleanUp } from '../lab/processes';
import { denial, PULL, PULL_DATA, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { AUTO, workshop } from '../lab/workshop';

// What the back end makes of an agent: its limits, its absence, its pace, and its lies.

const [MINUTE, DAY] = [60_000, 86_400_000];
let plane, proxy, admin, stage, tls, shop, agent, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  [proxy, admin, stage, tls] = [await startFaultProxy(plane), plane.admin, stageOn(plane), await tlsData()];
  await stage.secret('default', 'login', PULL_DATA, {}, { type: PULL });
});
beforeEach(async () => {
  [shop, namespace, proxy.intercept] = [workshop(), await stage.namespace(), () => undefined];
  await Promise.all([
    stage.account(namespace, 'app'),
    stage.secret(namespace, 'cert', tls),
    shop.registerAgent(proxy),
    shop.policy(AUTO),
  ]);
  agent = shop.agents.get('lab');
  proxy.requests.length = 0;
});
afterAll(cleanUp);

const retype = () => shop.handle(typeErrorIn(namespace, 'cert'), { namespace });
const grant = (scope) => shop.handle(denial(`${namespace}/app`, 'list', 'services', scope), { namespace });
const COPY = { match: { name: 'login' }, copy: { namespace: 'default' } };
const copy = () =>
  shop
    .policy({ ...AUTO, secretSources: [COPY] })
    .then(() => shop.handle(`secret ${namespace}/login not found`, { namespace }));
async function withLimits(limits) {
  agent.limits = { mode: 'enforce', ...limits };
  agent.restart();
  await shop.settle();
}

test.each([
  [{ mode: 'observe' }, retype, 'agent.mode', {}],
  [{ repairs: ['rbac'] }, retype, 'repairer.repairs.secretType.enabled', {}],
  [{ namespaces: ['web*'] }, retype, 'agent.namespaces', { namespaces: ['team-*'] }],
  [{ protectedNamespaces: ['team-*'] }, retype, 'protectedNamespaces', {}],
  [
    { secretSources: [{ ...COPY, copy: { namespace: 'kube-public' } }] },
    copy,
    'agent.secretSources',
    { secretSources: [COPY] },
  ],
])('the limits %j hold, name the value to change, and a change takes effect', async (limits, fault, value, wider) => {
  await withLimits(limits);
  expect(await shop.show(await fault())).toMatchObject({
    state: 'needs-human',
    advice: expect.stringContaining(value),
  });
  expect(proxy.writes()).toEqual([]);
  await withLimits(wider);
  expect((await shop.only()).state).toBe('repaired');
});

test('a cluster-wide grant needs "*"', async () => {
  await withLimits({ namespaces: ['team-*'] });
  expect((await grant()).description.advice).toContain('cluster-wide, which needs "*"');
});

test('an undo that the limits refuse says so, and works once they allow it', async () => {
  const repaired = await retype();
  await withLimits({ mode: 'observe' });
  expect(await shop.decide('undo', repaired)).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining('agent.mode'),
  });
  await withLimits({});
  expect((await shop.decide('undo', repaired)).state).toBe('undone');
});

test('an absent agent is one alert, and its work waits without being overdue', async () => {
  const overdue = [];
  shop.ports.log.count = (metric, value) => metric === 'OverdueSeconds' && overdue.push(value);
  agent.isRunning = false;
  await shop.report(
    [typeErrorIn(namespace, 'cert'), denial(`${namespace}/app`, 'list', 'pods', { namespace })].join('\n'),
    { namespace },
  );
  for (let minute = 0; minute < 12; minute++) await shop.settle(MINUTE);
  expect(await shop.listed('state=needs-human')).toMatchObject([
    { repair: 'unreachable-cluster', advice: expect.stringContaining('last heard') },
  ]);
  expect((await shop.listed('state=open')).map(({ reason }) => reason)).toEqual(
    Array(2).fill(expect.stringContaining('Waiting for its cluster')),
  );
  expect(Math.max(...overdue)).toBeLessThanOrEqual(61);
  expect((await shop.call('GET', '/v1/clusters/lab/check')).items[0]).toMatchObject({
    name: 'agent',
    status: 'failed',
  });

  agent.isRunning = true;
  await shop.settle();
  expect((await shop.listed()).map(({ state }) => state).sort()).toEqual(['repaired', 'repaired', 'resolved']);
});

test('a run that waits for an agent does not start against a pause that came meanwhile', async () => {
  await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
  await shop.deliver();
  await agent.step();
  await shop.deliver();
  expect((await shop.only()).state).toBe('repairing');
  await shop.call('POST', '/v1/pause', {});
  await shop.settle();
  expect([(await shop.listed())[0].paused, proxy.changes()]).toEqual([true, []]);
});

test('an agent that goes silent after a backup is an alarm', async () => {
  await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
  await new Promise((sent) => {
    proxy.intercept = ({ method }) => method === 'DELETE' && { after: () => new Promise(() => sent()) };
    void shop.work();
  });
  agent.isRunning = false;
  await shop.settle(MINUTE);
  expect((await shop.only()).history.at(-1)).toMatchObject({
    notifyLevel: 'alarm',
    reason: expect.stringContaining('may be deleted'),
  });
  Object.assign(agent, { isRunning: true }).restart();
  await shop.settle(MINUTE);
  expect([(await shop.only()).state, (await admin.get('Secret', namespace, 'cert')).type]).toEqual(['repaired', TLS]);
});

test('where polls are not held open, they come faster while a new plan waits for a person', async () => {
  const paceAfter = (ms) => shop.settle(ms).then(() => agent.pollAfterMs);
  expect(await paceAfter(0)).toBe(55_000);
  await shop.policy({});
  const asked = await grant({ namespace });
  expect(await paceAfter(0)).toBe(2000);
  await shop.settle(DAY);
  expect(await paceAfter(4 * MINUTE)).toBe(10_000);
  await shop.settle(2 * DAY);
  expect(await paceAfter(4 * MINUTE)).toBe(55_000);
  await shop.decide('approve', asked);
  await shop.settle(2 * DAY);
  expect(await paceAfter(4 * MINUTE)).toBe(55_000);
});

test("a retype from before the agent, whose backup is gone, is undone only on the operator's word", async () => {
  shop = workshop();
  await shop.registerDirect(proxy);
  const { id } = await retype();
  await shop.settle(8 * DAY);
  await shop.registerAgent(proxy);
  agent = shop.agents.get('lab');
  expect(await shop.decide('undo', { id })).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining('agent.trustEarlierRuns'),
  });
  await withLimits({ trustEarlierRuns: true });
  expect((await shop.decide('undo', { id })).state).toBe('undone');
  expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: 'Opaque', data: tls });
});

test('a Secret that a direct run left deleted is an alarm while the limits forbid its return, and then comes back', async () => {
  shop = workshop();
  await shop.registerDirect(proxy);
  proxy.intercept = ({ method }) => {
    if (method === 'DELETE')
      proxy.intercept = ({ method, path }) => method === 'POST' && path.endsWith('/secrets') && { status: 503 };
  };
  await retype();
  await shop.registerAgent(proxy);
  [agent, proxy.intercept] = [shop.agents.get('lab'), () => undefined];
  agent.limits = { mode: 'observe' };
  await shop.settle(MINUTE);
  expect(await shop.only()).toMatchObject({
    state: 'repairing',
    reason: expect.stringMatching(/is deleted.*agent\.mode/),
  });
  await withLimits({});
  await shop.settle(10 * MINUTE);
  expect((await admin.get('Secret', namespace, 'cert')).data).toEqual(tls);
});

test('a journal that the back end has since overtaken directly gives no false undo', async () => {
  await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
  await new Promise((sent) => {
    proxy.intercept = ({ method }) => method === 'DELETE' && { after: () => new Promise(() => sent()) };
    void shop.work();
  });
  [agent.isRunning, proxy.intercept] = [false, () => undefined];
  await shop.registerDirect(proxy);
  await shop.settle(5 * MINUTE);
  const repaired = await shop.only();
  expect(repaired.state).toBe('repaired');
  await shop.registerAgent(proxy);
  expect((await shop.decide('undo', repaired)).state).toBe('undone');
  expect((await admin.get('Secret', namespace, 'cert')).type).toBe('Opaque');
});

test("a pull Secret that a direct run attached is taken off on the operator's word, and the account's own stays", async () => {
  shop = workshop();
  await shop.registerDirect(proxy);
  await stage.secret(namespace, 'login', PULL_DATA, {}, { type: PULL });
  const spec = { serviceAccountName: 'app', containers: [{ name: 'main', image: 'registry.example/web' }] };
  await admin.create({ kind: 'Pod', metadata: { namespace, name: 'web' }, spec });
  await admin.patch('ServiceAccount', namespace, 'app', { imagePullSecrets: [{ name: 'own' }] });
  const asked = await shop.handle({ kind: 'pull-refused' }, { namespace, serviceAccount: 'app' });
  await shop.decide('approve', asked);
  await shop.registerAgent(proxy);
  agent = shop.agents.get('lab');
  expect((await shop.decide('undo', asked)).reason).toContain('agent.trustEarlierRuns');
  await withLimits({ trustEarlierRuns: true });
  expect((await shop.decide('undo', asked)).state).toBe('undone');
  expect((await admin.get('ServiceAccount', namespace, 'app')).imagePullSecrets).toEqual([{ name: 'own' }]);
});

test('an agent whose token was revoked is told so, and does not enrol again once its cluster is removed', async () => {
  const { token } = await shop.call('POST', '/v1/tokens', { name: 'edge', scopes: ['enrol'] });
  const body = { connection: 'agent', uid: '0a-1', agentTokenHash: 'a'.repeat(64), clusterTokenHash: 'b'.repeat(64) };
  const enrol = async () => (await shop.request('PUT', '/v1/clusters/edge', body, token)).body.detail;
  expect(await enrol()).toBeUndefined();
  await shop.call('POST', '/v1/clusters/edge/rotate', { agent: true, overlapSeconds: 0 });
  expect(await enrol()).toContain('has been replaced');
  shop.skip(DAY);
  await shop.call('DELETE', '/v1/clusters/edge');
  expect(await enrol()).toContain('was removed');
});

test.each([
  ['steps that its hash does not cover', (plan) => Object.assign(plan.steps[1].object.subjects[0], { name: 'other' })],
  ['fewer rights than its steps give', (plan) => plan.checks.pop()],
  ['a step of an unknown kind', (plan) => Object.assign(plan.steps[0], { op: 'teleport' })],
])('a plan with %s is refused', async (_, falsify) => {
  await shop.policy({});
  await shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace });
  agent.beforeSending = ({ result }) => result?.plan && falsify(result.plan);
  await shop.settle();
  expect(await shop.only()).toMatchObject({
    state: 'open',
    reason: expect.stringContaining("The agent's answer was refused"),
  });
});

test("an agent's token gives no other cluster's work, and nothing else", async () => {
  const { agentToken, clusterToken } = await shop.call('PUT', '/v1/clusters/other', { connection: 'agent' });
  agent.isRunning = false;
  await retype();
  const poll = (token) =>
    shop.request(
      'POST',
      '/v1/agent',
      {
        version: 1,
        type: 'poll',
        agent: { version: '1', repairs: [], limits: { summary: '', digest: '' } },
        busy: [],
        room: 8,
      },
      token,
    );
  expect((await poll(agentToken)).body.tasks).toEqual([]);
  for (const token of [clusterToken, agentToken.replace('other', 'lab')]) expect((await poll(token)).status).toBe(401);
  for (const [method, path] of [
    ['GET', '/v1/incidents'],
    ['POST', '/v1/findings'],
  ])
    expect((await shop.request(method, path, undefined, agentToken)).status).toBe(401);
});

test('an enrolment token expires, and stands alone', async () => {
  const { token } = await shop.call('POST', '/v1/tokens', { name: 'edge', scopes: ['enrol'] });
  shop.skip(7 * DAY);
  expect(await shop.request('PUT', '/v1/clusters/edge', { connection: 'agent' }, token)).toMatchObject({
    status: 401,
    body: { detail: expect.stringContaining('expired at') },
  });
  expect((await shop.request('POST', '/v1/tokens', { name: 'both', scopes: ['enrol', 'read'] })).status).toBe(400);
});
