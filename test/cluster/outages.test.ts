import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { isRelease, startFaultProxy } from '../lab/fault-proxy';
import { cli, enforcing, startFleetmend, startForwarder } from '../lab/fleetmend';
import { cleanUp, eventually, scratchFolder, sleep } from '../lab/processes';
import { denial, stageOn, TLS, tlsData, typeErrorIn, WANTS_TOKEN } from '../lab/stage';
import { startTcpProxy } from '../lab/tcp-proxy';
import { startWebhook } from '../lab/webhook';
import { AUTO, queueEvent, workshopOn } from '../lab/workshop';

const MINUTE = 60_000;
let plane, admin, stage, tls, proxy, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
});
beforeEach(async () => {
  [proxy, namespace] = [await startFaultProxy(plane), await stage.namespace()];
});
afterAll(cleanUp);

const isRecreate = ({ method, body, isDryRun }) =>
  method === 'POST' && body.includes('"Secret","metadata":{"name":"cert"') && !isDryRun;
const isAboutNamespace = ({ path }) => path.includes(`/${namespace}`);
const alarmsOf = ({ history }) =>
  history.filter(({ notifyLevel }) => notifyLevel === 'alarm').map(({ reason }) => reason);

async function mistype(shop, name = 'cert', cluster = 'lab') {
  await stage.secret(namespace, name, tls);
  await shop.report(typeErrorIn(namespace, name), { namespace }, cluster);
}

/** Sends a finding to a back end that runs as a process. */
async function mistypeFor(fleetmend, token, name, where = namespace) {
  await stage.secret(where, name, tls);
  const fact = { kind: 'secret-type-mismatch', name, namespace: where, wantedType: TLS };
  const findings = [{ series: name, total: 1, fact, origin: { source: 'events', namespace: where } }];
  await fleetmend.call('POST', '/v1/findings', { version: 1, findings, clusterUid: await stage.clusterUid() }, token);
}

describe('a cluster that is down', () => {
  test('has one state, one alert and one probe, whatever its incidents, and they go on by themselves', async () => {
    const shop = await workshopOn(proxy, { budgets: { perClusterPerHour: 100 } });
    proxy.intercept = () => ({ status: 503 });
    for (let at = 0; at < 20; at++) await mistype(shop, `cert-${at}`);
    proxy.requests.length = 0;
    const probes = [];
    for (let second = 0; second < 1200; second += 5) {
      await shop.settle(5000);
      probes.push(...proxy.requests.splice(0).map(() => second));
    }
    expect(probes.length).toBeLessThan(25);
    expect(probes.at(-1) - probes.at(-2)).toBeGreaterThan(10 * (probes[1] - probes[0]));
    const { items } = await shop.call('GET', '/v1/incidents?state=needs-human');
    expect(items).toMatchObject([
      { repair: 'unreachable-cluster', advice: expect.stringMatching(/503.*forwarder is not reporting/) },
    ]);
    expect((await shop.cli('cluster', 'list')).stdout).toMatch(/lab +enforce +unreachable/);

    proxy.intercept = () => undefined;
    await shop.settle(3 * MINUTE);
    expect(await shop.listed('state=repaired')).toHaveLength(20);
    expect(await shop.listed('repair=unreachable-cluster')).toMatchObject([{ state: 'resolved' }]);
  }, 240_000);

  test('is noticed with no incident to show it', async () => {
    const shop = await workshopOn(proxy);
    const heartbeat = { intervalSeconds: 3600, sources: [], dropped: 0 };
    await shop.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, shop.tokens.get('lab'));
    expect((await shop.cli('cluster', 'list')).stdout).toMatch(/lab +enforce +ok/);
    proxy.intercept = () => ({ status: 401 });
    await shop.settle(61 * MINUTE);
    expect((await shop.cli('cluster', 'list')).stdout).toMatch(/lab +enforce +unauthorized/);
  });

  test('holds up no other, even a hundred of them that hang', async () => {
    const fleetmend = await startFleetmend(['serve']);
    const tokens = [];
    for (let at = 0; at < 100; at++) tokens.push((await fleetmend.register(proxy, {}, `dead-${at}`)).clusterToken);
    const { clusterToken } = await fleetmend.register(plane);
    proxy.intercept = () => 'hang';
    for (const [at, token] of tokens.entries()) await mistypeFor(fleetmend, token, `stuck-${at}`);
    await mistypeFor(fleetmend, clusterToken, 'cert');
    await fleetmend.incident({ name: 'cert' }, 'repaired');
    // That it waits for no place is in the bus's own test, and how long it takes is in the benchmark.
    expect(await fleetmend.incidents('state=open')).toHaveLength(100);
    await fleetmend.process.stop();
  });
});

test('a retry that is seconds away is woken ahead, and needs no sweep', async () => {
  const shop = await workshopOn(proxy);
  shop.ports.bus.wake = async (wakeUps) =>
    void shop.wakeUps.push(...wakeUps.filter(({ worker }) => worker === 'remediate'));
  proxy.intercept = (request) => isAboutNamespace(request) && { status: 500 };
  await mistype(shop);
  for (const errors of [1, 2]) {
    await shop.handlers.remediate(queueEvent(shop.wakeUps.at(-1)), {});
    expect((await shop.only()).work.errors).toBe(errors);
  }
});

describe.each([
  ['404 page not found', 404],
  ['{"kind":"Status","code":404}', 404],
  ['<h1>Forbidden</h1>', 403],
  ['null', 200],
  ['{}', 200],
])('a gateway that answers %s with %d', (body, status) => {
  test('just after the delete does not lose the Secret', async () => {
    const shop = await workshopOn(proxy);
    let isLost = false;
    proxy.intercept = (request) => {
      isLost ||= isRecreate(request);
      return isLost && { status, body };
    };
    await mistype(shop);
    for (let round = 0; round < 3; round++) await shop.settle(2000);
    expect((await shop.only('secret-type')).state).toBe('repairing');
    proxy.intercept = () => undefined;
    await shop.settle(MINUTE);
    expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: TLS, data: tls });
  });

  test('makes its cluster unreachable, and an undo waits', async () => {
    const shop = await workshopOn(proxy, AUTO);
    await stage.account(namespace, 'app');
    const repaired = await shop.handle(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace });
    proxy.intercept = () => ({ status, body });
    expect((await shop.decide('undo', repaired)).state).toBe('repairing');
    expect((await shop.call('GET', '/v1/clusters/lab')).health.state).toBe('unreachable');
    proxy.intercept = () => undefined;
    await shop.settle(MINUTE);
    expect([(await shop.only('rbac')).state, await admin.list('Role', namespace)]).toEqual(['undone', []]);
  });
});

describe('after five failed inspections', () => {
  async function failFiveTimes(shop) {
    proxy.intercept = (request) => isAboutNamespace(request) && { status: 500 };
    for (let round = 0; round < 5; round++) await shop.settle(20_000);
    expect((await shop.only()).state).toBe('needs-human');
    proxy.intercept = () => undefined;
  }

  test('the grace period still holds', async () => {
    const secretSources = [{ match: { name: 'pair' }, selfSigned: { dnsNames: ['a'] } }];
    const shop = await workshopOn(proxy, { ...AUTO, graceSeconds: 3600, secretSources });
    await shop.report(`secret ${namespace}/pair not found`, { namespace });
    await failFiveTimes(shop);
    await shop.settle(10 * MINUTE);
    expect(await stage.secretNames(namespace)).toEqual([]);
    await shop.settle(50 * MINUTE);
    expect(await stage.secretNames(namespace)).toEqual(['pair']);
  });

  test('a Secret that is left deleted raises the alarm at once', async () => {
    const shop = await workshopOn(proxy);
    await mistype(shop);
    await failFiveTimes(shop);
    proxy.intercept = (request) => isRecreate(request) && { status: 503 };
    await shop.settle(20_000);
    expect(alarmsOf(await shop.only())).toEqual([expect.stringContaining('is deleted and not yet recreated')]);
    proxy.intercept = () => undefined;
    await shop.settle(20_000);
    expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: TLS, data: tls });
  });
});

test('a cluster that goes away as it deletes a Secret raises the alarm at once', async () => {
  const shop = await workshopOn(proxy);
  proxy.intercept = (request) => {
    if (!isRelease(request)) return undefined;
    proxy.intercept = () => ({ status: 503 });
    return { after: () => 'drop' };
  };
  await mistype(shop);
  await shop.settle();
  expect(alarmsOf(await shop.only())).toEqual([expect.stringContaining('may be deleted')]);
});

test('three 429s just after the delete are waited out', async () => {
  const shop = await workshopOn(proxy);
  const times = [];
  proxy.intercept = (request) =>
    isRecreate(request) && times.push(Date.now()) <= 3 && { status: 429, headers: { 'retry-after': '1' } };
  await mistype(shop);
  await shop.settle();
  expect((await shop.only()).state).toBe('repaired');
  expect(times[3] - times[0]).toBeGreaterThanOrEqual(2990);
});

test("one namespace cannot spend its cluster's whole budget", async () => {
  const shop = await workshopOn(plane);
  const other = await stage.namespace();
  for (const [where, name] of [...Array.from({ length: 25 }, (_, at) => [namespace, `app-${at}`]), [other, 'app']]) {
    await stage.account(where, name, WANTS_TOKEN);
    await shop.report({ kind: 'token-missing', name, namespace: where, cause: 'annotated' }, { namespace: where });
    await shop.settle();
  }
  expect([(await stage.secretNames(namespace)).length, (await stage.secretNames(other)).length]).toEqual([10, 1]);
  expect(await shop.listed('repair=budget')).toMatchObject([
    { summary: expect.stringContaining(`namespace ${namespace}`) },
  ]);
});

test('a preview namespace that is made again and again does not trip the latch', async () => {
  const shop = await workshopOn(plane);
  const states = [];
  for (let round = 0; round < 4; round++) {
    await mistype(shop);
    await shop.settle(MINUTE);
    states.push((await shop.only()).state);
    // The namespace controller would take five seconds to do the same.
    await admin.call('DELETE', `/api/v1/namespaces/${namespace}/secrets`);
    await admin.update({ ...(await admin.delete('Namespace', undefined, namespace)), spec: {} }, '/finalize');
    await eventually(() => stage.namespace(namespace));
    await eventually(() => admin.get('ServiceAccount', namespace, 'default'));
  }
  expect(states).toEqual(Array(4).fill('repaired'));
});

test('a lost sealing key is said at the start and in the list, and registering again heals it', async () => {
  const first = await startFleetmend(['serve']);
  const { clusterToken } = await first.register(plane);
  await first.process.stop('SIGTERM');
  renameSync(join(first.dataDir, 'sealing-key'), join(scratchFolder(), 'lost'));
  const second = await startFleetmend(['serve'], { dataDir: first.dataDir });
  expect(second.process.output).toMatch(/sealing-key.*was missing.*lab/);
  await eventually(async () => /lab +enforce +unauthorized/.test((await second.cli('cluster', 'list')).stdout));
  await mistypeFor(second, clusterToken, 'cert');
  await second.register(plane);
  await second.incident({ name: 'cert' }, 'repaired');
  await second.process.stop();
});

describe('observing belongs to the process', () => {
  const observe = (dataDir) => startFleetmend(['run', '--kubeconfig', proxy.kubeconfig], { dataDir });

  test('a second run on the same folder is refused, and so is serve', async () => {
    const observer = await observe();
    for (const command of [['run', '--enforce', '--kubeconfig', proxy.kubeconfig], ['serve']]) {
      const second = await cli([...command, '--port', '0', '--data-dir', observer.dataDir], { timeout: 10_000 });
      expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('another fleetmend is using it') });
    }
    await observer.process.stop();
    expect(proxy.writes()).toEqual([]);
    await (await startFleetmend(['serve'], { dataDir: observer.dataDir })).process.stop();
  });

  test('run writes to none of the clusters that serve enforced, and serve then does again', async () => {
    const server = await startFleetmend(['serve']);
    const { clusterToken } = await server.register(proxy, {}, 'prod');
    await server.process.stop('SIGTERM');
    const observer = await observe(server.dataDir);
    await mistypeFor(observer, clusterToken, 'cert');
    await observer.incident({ cluster: 'prod', name: 'cert' }, 'observed');
    await observer.process.stop('SIGTERM');
    expect(proxy.writes()).toEqual([]);
    const again = await startFleetmend(['serve'], { dataDir: server.dataDir });
    await again.incident({ cluster: 'prod', name: 'cert' }, 'repaired');
    await again.process.stop();
  });
});

// These mostly wait, so they run side by side, each with a namespace and processes of its own.
describe('in real time', () => {
  test.concurrent('a webhook that hangs for its ten seconds and is then ignored stops no repair', async () => {
    const where = await stage.namespace('hooked');
    await stage.account(where, 'app');
    let calls = 0;
    const settings = {
      rule: { apiGroups: ['rbac.authorization.k8s.io'], resources: ['rolebindings'] },
      failurePolicy: 'Ignore',
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': where } },
    };
    await startWebhook(plane, settings, ({ dryRun }) => {
      calls++;
      return dryRun || new Promise(() => {});
    });
    const probe = { metadata: { name: 'probe' }, roleRef: { kind: 'Role', name: 'a' } };
    const path = `/apis/rbac.authorization.k8s.io/v1/namespaces/${where}/rolebindings?dryRun=All`;
    await eventually(async () => (await admin.call('POST', path, probe)) && calls > 0);
    const shop = await workshopOn(plane);
    expect(
      (await shop.handle(denial(`${where}/app`, 'create', 'events', { namespace: where }), { namespace: where })).state,
    ).toBe('repaired');
  });

  test.concurrent('a lease lasts through a list that takes longer than it', async () => {
    const [slow, where] = [await startFaultProxy(plane), await stage.namespace('paged')];
    const fleetmend = await startFleetmend(['serve']);
    const { clusterToken } = await fleetmend.register(slow);
    let pages = 0;
    slow.intercept = async ({ path }) => {
      if (!path.endsWith('/configmaps') || ++pages > 4) return undefined;
      await sleep(6000);
      return { stream: { kind: 'List', metadata: { continue: pages < 4 ? 'more' : '' }, items: [] } };
    };
    const other = await startFleetmend(['serve'], { dataDir: fleetmend.dataDir });
    await mistypeFor(fleetmend, clusterToken, 'cert', where);
    await fleetmend.incident({ name: 'cert' }, 'repaired');
    expect(slow.requests.filter(({ path }) => path === `/api/v1/namespaces/${where}`)).toHaveLength(1);
    for (const each of [fleetmend, other]) await each.process.stop();
  });

  test.concurrent.each([
    ['hang', (network) => Object.assign(network, { isHanging: true }).silence()],
    ['half-open', (network) => network.silence()],
    ['reset', (network) => network.reset()],
  ])('no process exits when connections that were used before %s', async (kind, spoil) => {
    const where = await stage.namespace(`spoilt-${kind}`);
    const policy = { rules: [{ match: { namespace: where }, action: 'auto' }, { action: 'ignore' }] };
    const network = await startTcpProxy(plane.server);
    const reached = { ...plane, server: network.url };
    const kubeconfig = writeKubeconfig(join(scratchFolder(), 'config'), reached);
    const env = { FLEETMEND_WATCH_IDLE_SECONDS: '4' };
    const server = await startFleetmend(['serve'], { policy });
    const uplink = await startTcpProxy(server.url);
    const forwarder = await startForwarder(kubeconfig, uplink.url, (await server.register(reached)).clusterToken, env);
    const runner = await enforcing({ kubeconfig }, { policy: { rules: [{ action: 'observe' }] }, env });
    const breaks = async (name) => {
      await stage.secret(where, name, tls);
      await stage.warn(where, typeErrorIn(where, name));
    };
    await breaks('before');
    await server.incident({ namespace: where, name: 'before' }, 'repaired');

    spoil(network);
    if (kind === 'reset') spoil(uplink);
    await mistypeFor(server, (await server.call('POST', '/v1/clusters/lab/rotate', {})).clusterToken, 'during', where);
    await eventually(() => network.stumbles > 0);
    // Two timeouts of a call, which is when a retry that nobody waits for would fail.
    if (kind === 'hang') await sleep(18_000);
    network.isHanging = false;
    await breaks('after');
    for (const name of ['during', 'after']) await server.incident({ namespace: where, name }, 'repaired');
    for (const { process } of [server, forwarder, runner]) {
      expect(process.isRunning ? '' : process.output).toBe('');
      await process.stop();
    }
  });
});
