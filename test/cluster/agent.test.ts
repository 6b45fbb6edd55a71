import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { agentNamespace } from '../lab/agent';
import { ALL_REPAIRS, CHART, helm, installChart, startChartsAgent } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { isRelease, startFaultProxy } from '../lab/fault-proxy';
import { apiAt, cli, policyFile, startAgent, startFleetmend, startForwarder, withAgent } from '../lab/fleetmend';
import { base64, decoded } from '../lab/kube-api';
import { startRecorder, startTunnel } from '../lab/network';
import { cleanUp, eventually, listening } from '../lab/processes';
import { denial, rule, stageOn, TLS, tlsData, typeErrorIn, WANTS_TOKEN } from '../lab/stage';

// The agent as a process, and as the chart installs it.

const ENFORCE = { mode: 'enforce' };
let plane, admin, stage, tls;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
});
afterAll(cleanUp);

async function mistyped() {
  const namespace = await stage.namespace();
  await stage.secret(namespace, 'cert', tls, { annotations: { copy: 'kept-in-an-annotation' } });
  const event = await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
  return { namespace, forget: () => admin.delete('Event', namespace, event.metadata.name) };
}
const tokenIn = async (namespace, name) => decoded((await admin.get('Secret', namespace, name)).data.token);
const says = ({ process }, words) => process.until(() => process.output.includes(words), `it said "${words}"`);

test('through a proxy and a private CA, neither a value nor a credential of the cluster goes to the back end', async () => {
  const secretSources = [
    { match: { name: 'copied' }, copy: { namespace: 'default' } },
    { match: { name: 'signed' }, selfSigned: { dnsNames: ['web'] } },
    { match: { name: 'minted' }, token: { serviceAccount: 'app', audience: 'lab' } },
  ];
  const fleetmend = await startFleetmend(['serve'], {
    policy: { graceSeconds: 0, rules: [{ action: 'auto' }], secretSources },
  });
  const [recorder, tunnel] = [await startRecorder(plane, fleetmend.url), await startTunnel()];
  const { clusterToken, agentToken: token } = await fleetmend.call('PUT', '/v1/clusters/lab', {
    connection: 'agent',
    ...ENFORCE,
  });
  const settings = { token, namespace: await agentNamespace(plane), limits: { ...ENFORCE, secretSources } };
  const distrustful = await startAgent(plane.kubeconfig, recorder.url, { ...settings, isReady: false });
  await says(distrustful, 'Give the CA in the chart value privateCa');
  await distrustful.process.stop();

  // Only the proxy can resolve this name, which the API server's certificate happens to cover.
  const url = recorder.url.replace('127.0.0.1', 'kubernetes.default.svc');
  const env = { HTTPS_PROXY: tunnel.url, NODE_EXTRA_CA_CERTS: recorder.caFile };
  const started = [
    await startAgent(plane.kubeconfig, url, { ...settings, env }),
    await startForwarder(plane.kubeconfig, url, clusterToken, env),
  ];
  const { namespace } = await mistyped();
  await stage.secret('default', 'copied', { password: base64('correct-horse-battery') });
  await stage.account(namespace, 'app', WANTS_TOKEN);
  for (const name of ['copied', 'signed', 'minted'])
    await stage.warn(namespace, `secret ${namespace}/${name} not found`);
  const repaired = [];
  for (const name of ['cert', 'app', 'copied', 'signed', 'minted'])
    repaired.push(await fleetmend.incident({ namespace, name }, 'repaired'));
  const values = (await admin.list('Secret', namespace)).flatMap(({ data = {} }) =>
    Object.entries(data).flatMap(([key, value]) =>
      key === 'namespace' ? [] : [value.slice(-40), decoded(value).slice(-70, -30) || decoded(value)],
    ),
  );
  const journals = JSON.stringify(
    await admin.list('ConfigMap', settings.namespace, 'labelSelector=fleetmend.io/journal'),
  );
  for (const each of repaired) await fleetmend.undo(each);

  const seen = [...recorder.said, journals, ...started.map(({ process }) => process.output)].join('\n');
  expect([values.length > 15, seen.includes('"op":"retypeSecret"')]).toEqual([true, true]);
  expect(
    [...values, plane.token, 'kept-in-an-annotation', 'open-sesame'].filter((value) => seen.includes(value)),
  ).toEqual([]);
  expect(new Set(tunnel.targets)).toEqual(new Set([new URL(url).host]));
  expect((await fleetmend.cli('cluster', 'show', 'lab')).stdout).toMatch(
    /Versions: +back end \S+, forwarder \S+, agent \S+/,
  );
  // A poll that is held open does not hold up a stop.
  for (const { process } of [fleetmend, ...started]) expect(await process.stop('SIGTERM')).toBe(0);
  await admin.call('DELETE', `/api/v1/namespaces/${namespace}/events`);
});

test.each([
  ['is marked for deletion', ({ method, path }) => method === 'DELETE' && path.endsWith('/cert'), 'Opaque'],
  ['has vanished', isRelease, undefined],
])('killed just as a Secret %s, with the back end away, the agent replaces it by itself', async (_, when, typeLeft) => {
  const proxy = await startFaultProxy(plane);
  const first = await withAgent(proxy);
  proxy.intercept = (request) => when(request) && { after: first.stop };
  const { namespace, forget } = await mistyped();
  await first.agent.process.exited;
  expect((await admin.get('Secret', namespace, 'cert'))?.type).toBe(typeLeft);

  proxy.intercept = () => undefined;
  const agent = await first.anotherAgent({ isReady: false, limits: { mode: 'observe' } });
  await says(agent, `Put back Secret ${namespace}/cert`);
  expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: TLS, data: tls });
  await agent.process.stop('SIGTERM');

  const back = await startFleetmend(['serve', '--port', new URL(first.url).port], { dataDir: first.dataDir });
  const next = await first.anotherAgent();
  await back.incident({ namespace }, 'repaired');
  await Promise.all([forget(), back.process.stop(), next.process.stop()]);
});

test('two replicas make one repair of each fault', async () => {
  const proxy = await startFaultProxy(plane);
  const fleetmend = await withAgent(proxy);
  const second = await fleetmend.anotherAgent();
  const faults = await Promise.all(Array.from({ length: 6 }, mistyped));
  for (const { namespace } of faults) await fleetmend.undo(await fleetmend.incident({ namespace }, 'repaired'));
  for (const { namespace } of faults) {
    const deletes = proxy
      .writes()
      .filter(({ method, path }) => method === 'DELETE' && path.endsWith(`/${namespace}/secrets/cert`));
    expect(deletes).toHaveLength(2);
    expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: 'Opaque', data: tls });
  }
  await Promise.all([fleetmend.stop(), second.process.stop(), ...faults.map(({ forget }) => forget())]);
});

test('an agent and a back end of different ages say which to upgrade, and write nothing', async () => {
  const proxy = await startFaultProxy(plane);
  let recorder;
  async function via(url) {
    recorder = await startRecorder(plane, url);
    return recorder.url;
  }
  const fleetmend = await withAgent(proxy, { via, clientEnv: () => ({ NODE_EXTRA_CA_CERTS: recorder.caFile }) });
  await fleetmend.agent.process.stop();
  const { forget } = await mistyped();
  for (const [version, words] of [
    [0, "Upgrade the agent's chart"],
    [2, 'Upgrade the back end'],
  ]) {
    recorder.rewrite = (body) => body.replace('{"version":1,"type"', `{"version":${version},"type"`);
    const agent = await fleetmend.anotherAgent({ isReady: false });
    await says(agent, words);
    expect((await fetch(`${agent.url}/readyz`)).status).toBe(503);
    await agent.process.stop();
  }
  // The first release has no such route.
  const lost = await startAgent(proxy.kubeconfig, `${fleetmend.url}/older`, {
    token: `fmg.lab.${'a'.repeat(43)}`,
    isReady: false,
  });
  await says(lost, 'it does not know agents. Upgrade the back end');
  expect(proxy.writes()).toEqual([]);
  await Promise.all([fleetmend.stop(), lost.process.stop(), forget()]);
});

test.each([
  [{ mode: 'enforcing' }, 'policy.yaml:1: mode'],
  [{ repairs: ['rbca'] }, 'repairs[0]'],
  [{ namespace: ['a'] }, 'unknown key "namespace"'],
  ['namespaces: [*]', 'needs quotes'],
])('the limits %j are refused at the start', async (limits, words) => {
  const env = { FLEETMEND_URL: 'http://127.0.0.1:1' };
  expect(await cli(['agent', '--limits', policyFile(limits)], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(words),
  });
});

describe('with the chart', () => {
  const ACCOUNT = ['fleetmend', 'fleetmend-agent'];
  let fleetmend;
  const install = (agent) => installChart(plane, { url: fleetmend.url, repairer: { repairs: ALL_REPAIRS }, agent });
  const withCluster = (...args) => fleetmend.cli(...args, '--kubeconfig', plane.kubeconfig);
  beforeAll(async () => {
    fleetmend = await startFleetmend(['serve'], { policy: { rules: [{ action: 'auto' }] } });
  });

  test('a direct cluster moves to an agent with its incidents and their undo, and is then looked after and removed', async () => {
    await install({});
    expect((await withCluster('cluster', 'add', '--mode', 'enforce')).code).toBe(0);
    const forwarder = await startForwarder(
      plane.kubeconfig,
      fleetmend.url,
      await tokenIn('fleetmend', 'fleetmend-forwarder'),
    );
    const { namespace } = await mistyped();
    await stage.account(namespace, 'app', WANTS_TOKEN);
    await stage.warn(namespace, denial(`${namespace}/app`, 'list', 'pods', { namespace }));
    const repaired = [];
    for (const repair of ['secret-type', 'token', 'rbac'])
      repaired.push(await fleetmend.incident({ namespace, repair }, 'repaired'));
    const oldCredential = plane.as(await admin.token('fleetmend', 'fleetmend-repairer'));

    await install({ enabled: true, ...ENFORCE });
    const agent = await startChartsAgent(plane, { isReady: false });
    await says(agent, 'Run "fleetmend cluster add"');
    expect(await withCluster('cluster', 'add')).toMatchObject({ code: 0, stdout: expect.stringContaining('enforce') });
    await says(agent, 'Connected');
    expect(await fleetmend.call('GET', '/v1/clusters/lab')).toMatchObject({ connection: 'agent', server: '' });
    expect(
      ['fleetmend.db', 'fleetmend.db-wal']
        .map((file) => readFileSync(join(fleetmend.dataDir, file), 'latin1'))
        .join()
        .includes('"sealed"'),
    ).toBe(false);
    await eventually(() =>
      oldCredential.list('Secret', namespace).then(
        () => false,
        ({ status }) => status === 401,
      ),
    );

    expect(await fleetmend.cli('cluster', 'check', 'lab')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/agent's journal +ok/),
    });
    const old = await tokenIn(...ACCOUNT);
    expect((await withCluster('cluster', 'rotate', 'lab', '--agent', '--install', '--overlap', '0')).code).toBe(0);
    expect((await fleetmend.request('POST', '/v1/agent', {}, old)).status).toBe(401);
    for (const each of repaired) await fleetmend.undo(each);
    expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: 'Opaque', data: tls });
    expect([
      await admin.list('Role', namespace),
      (await admin.get('ServiceAccount', namespace, 'app')).secrets,
    ]).toEqual([[], undefined]);

    const fresh = await mistyped();
    await fleetmend.incident({ namespace: fresh.namespace }, 'repaired');
    expect((await fleetmend.cli('cluster', 'remove', 'lab')).stdout).toContain(
      `Secret ${fresh.namespace}/fleetmend-backup-`,
    );
    await says(agent, 'not the agent token of a registered cluster');
    await Promise.all([agent.process.stop(), forwarder.process.stop()]);
  });

  test("the admission policy holds the agent's account, from Kubernetes 1.30", async () => {
    const agent = plane.as(await admin.token(...ACCOUNT));
    const labels = { 'app.kubernetes.io/managed-by': 'fleetmend' };
    const tries = [
      () => agent.patch('ConfigMap', 'fleetmend', 'fleetmend-agent-limits', { data: { a: 'b' } }),
      () => agent.create({ kind: 'Secret', metadata: { namespace: 'kube-system', name: 'a', labels } }),
      () => agent.create({ kind: 'Secret', metadata: { namespace: 'fleetmend', name: 'a', labels } }),
      () =>
        agent.create({
          kind: 'ClusterRole',
          metadata: { name: 'fleetmend:a', labels },
          rules: [rule('', 'secrets', 'get')],
        }),
      () => agent.token(...ACCOUNT),
    ];
    if (plane.minor < 30) return expect(await tries[0]()).toMatchObject({ data: { a: 'b' } });
    for (const attempt of tries) await expect(attempt()).rejects.toThrow('ValidatingAdmissionPolicy');
  });

  test('an enrolment token registers a cluster, and can do nothing else', async () => {
    for (const name of ['fleetmend-agent', 'fleetmend-forwarder']) await admin.delete('Secret', 'fleetmend', name);
    const made = await fleetmend.cli(
      ...'token create edge --scope enrol --name-pattern edge-* --label env=edge --expires-in 1h'.split(' '),
    );
    const token = made.stdout.trim();
    await install({ enabled: true, enrolment: { token, clusterName: 'edge-1' } });
    const replicas = await Promise.all([startChartsAgent(plane), startChartsAgent(plane)]);
    const forwarder = await startForwarder(
      plane.kubeconfig,
      fleetmend.url,
      await tokenIn('fleetmend', 'fleetmend-forwarder'),
    );
    await eventually(async () => (await fleetmend.call('GET', '/v1/clusters/edge-1')).health.state === 'ok');
    expect(await fleetmend.call('GET', '/v1/clusters/edge-1')).toMatchObject({
      mode: 'observe',
      labels: { env: 'edge' },
      agent: { limits: 'it only observes' },
      agentOnlyObserves: true,
    });

    const thief = apiAt(fleetmend.url, token);
    const put = async (name, body) =>
      (await thief.request('PUT', `/v1/clusters/${name}`, { connection: 'agent', ...body })).status;
    const direct = { connection: 'direct', server: plane.server, credentials: { token: 'a' } };
    expect([await put('edge-1'), await put('edge-1', { agentTokenHash: 'a'.repeat(64) })]).toEqual([409, 409]);
    for (const [name, body] of [
      ['prod-1'],
      ['edge-2', ENFORCE],
      ['edge-2', { labels: { env: 'dev' } }],
      ['edge-2', direct],
    ])
      expect(await put(name, body)).toBe(403);
    for (const path of ['clusters', 'clusters/edge-1', 'incidents', 'policy', 'audit'])
      expect((await thief.request('GET', `/v1/${path}`)).status).toBe(403);
    expect((await thief.request('PATCH', '/v1/clusters/edge-1', ENFORCE)).status).toBe(403);

    await fleetmend.call('DELETE', '/v1/clusters/edge-1');
    await says(replicas[0], 'The cluster edge-1 was removed');
    await Promise.all([...replicas, forwarder].map(({ process }) => process.stop()));
  });
});

test('the built back end reaches a direct cluster through a proxy', async () => {
  const [fleetmend, tunnel] = [await startFleetmend(['serve']), await startTunnel()];
  await fleetmend.register(plane, { proxyUrl: tunnel.url });
  expect(tunnel.targets).toContain(new URL(plane.server).host);
});

test('a list of limits whose entries are commented out allows nothing, in a file or the chart', async () => {
  const limits = 'mode: enforce\nrepairs:\n#  - rbac\nnamespaces:\n';
  const agent = await startAgent(
    plane.kubeconfig,
    `http://127.0.0.1:${await listening(createServer((_, response) => response.end()))}`,
    { limits, isReady: false },
  );
  await eventually(() => agent.process.output.includes('repairs: none; namespaces: none'));
  const { stderr } = await helm(['template', 'a', CHART, '--kube-version', '1.34.0'], {
    url: 'https://a.example',
    agent: { enabled: true, namespaces: null },
  });
  expect(stderr).toContain('agent.namespaces is blank');
});
