import { join } from 'node:path';
import { agentNamespace } from '../lab/agent';
import { installChart } from '../lab/chart';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { asksForUid, startFaultProxy } from '../lab/fault-proxy';
import { enforcingDirectly, startAgent, startFleetmend, startForwarder } from '../lab/fleetmend';
import { decoded } from '../lab/kube-api';
import { cleanUp, eventually, scratchFolder } from '../lab/processes';
import { stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { startTcpProxy } from '../lab/tcp-proxy';

let old, fresh, fleetmend;

beforeAll(async () => {
  [old, fresh] = await Promise.all([startControlPlane({ token: 'both' }), startControlPlane({ token: 'both' })]);
  fleetmend = await startFleetmend(['serve']);
});
afterAll(cleanUp);

/** The Secret is alike in both clusters, and only the old one complains of it. */
async function complainInOld(namespace) {
  for (const stage of [old, fresh].map(stageOn))
    await stage.secret(await stage.namespace(namespace), 'tls', await tlsData());
  await stageOn(old).warn(namespace, typeErrorIn(namespace, 'tls'));
}
const typesIn = (namespace) =>
  Promise.all([old, fresh].map(async ({ admin }) => (await admin.get('Secret', namespace, 'tls')).type));
const says = ({ process }, words) => eventually(() => process.output.includes(words), words);

test("a forwarder's findings are refused while its name means another cluster, and are kept until it is its own again", async () => {
  const forwarder = await startForwarder(
    old.kubeconfig,
    fleetmend.url,
    (await fleetmend.register(old, {}, 'prod')).clusterToken,
  );
  const { warnings } = await fleetmend.register(fresh, {}, 'prod');
  expect(warnings).toContainEqual(expect.stringContaining('fleetmend cluster rotate prod --overlap 0 --install'));
  await complainInOld('moved');
  await eventually(async () => (await forwarder.metric('sightings_total')) > 0, 'the finding');
  await says(forwarder, 'This forwarder is not in the cluster prod');
  expect(await typesIn('moved')).toEqual(['Opaque', 'Opaque']);

  await fleetmend.register(old, {}, 'prod');
  await fleetmend.incident({ namespace: 'moved', cluster: 'prod' }, 'repaired');
  expect(await typesIn('moved')).toEqual([TLS, 'Opaque']);
  expect((await fleetmend.register(old, {}, 'prod')).warnings).toBeUndefined();
  await forwarder.process.stop();
});

test('a token that was installed in the wrong cluster gets nothing repaired, even while the UID cannot be read', async () => {
  const proxy = await startFaultProxy(old);
  proxy.intercept = (request) => (asksForUid(request) ? { status: 500, message: 'Not now.' } : undefined);
  await complainInOld('pasted');
  const { clusterToken } = await fleetmend.register(fresh, {}, 'staging');
  const forwarder = await startForwarder(proxy.kubeconfig, fleetmend.url, clusterToken);
  await says(forwarder, 'findings wait until the UID of kube-system has been read');
  const failures = await forwarder.metric('request_failures_total');
  proxy.intercept = () => undefined;
  await eventually(async () => (await forwarder.metric('request_failures_total')) > failures + 1, 'two more refusals');
  expect(await fleetmend.incidents('cluster=staging&namespace=pasted')).toEqual([]);
  expect(await typesIn('pasted')).toEqual(['Opaque', 'Opaque']);
  await forwarder.process.stop();
});

test('a forwarder that may not read the UID gets nothing repaired unasked, in whichever cluster it is', async () => {
  const proxy = await startFaultProxy(old);
  proxy.intercept = (request) => (asksForUid(request) ? { status: 403, message: 'Forbidden.' } : undefined);
  const { clusterToken } = await fleetmend.register(fresh, {}, 'narrow');
  const forwarder = await startForwarder(proxy.kubeconfig, fleetmend.url, clusterToken);
  await complainInOld('narrow');
  const { reason } = await fleetmend.incident({ namespace: 'narrow', cluster: 'narrow' }, 'awaiting-approval');
  expect(reason).toContain('its forwarder has not shown which cluster it is in');
  expect(await typesIn('narrow')).toEqual(['Opaque', 'Opaque']);
  await forwarder.process.stop();
});

test('a stray forwarder does not make its cluster look healthy, and the check names it until the right one reports', async () => {
  const { clusterToken } = await fleetmend.register(fresh, {}, 'green');
  const check = async () => (await fleetmend.cli('cluster', 'check', 'green')).stdout;
  const stray = await startForwarder(old.kubeconfig, fleetmend.url, clusterToken);
  await says(stray, 'This forwarder is not in the cluster green');
  await stray.process.stop();
  expect((await fleetmend.call('GET', '/v1/clusters/green')).health.state).toBe('unheard');
  expect(await check()).toContain('was used in another cluster');

  const own = await startForwarder(fresh.kubeconfig, fleetmend.url, clusterToken);
  await eventually(async () => (await check()).includes('last reported at'));
  await own.process.stop();
});

test('findings wait for the first poll of an agent whose cluster was registered with no UID', async () => {
  fleetmend.forgetNames();
  const { clusterToken, agentToken: token } = await fleetmend.call('PUT', '/v1/clusters/late', {
    connection: 'agent',
    mode: 'enforce',
  });
  await complainInOld('late');
  const forwarder = await startForwarder(old.kubeconfig, fleetmend.url, clusterToken);
  await says(forwarder, 'Findings wait until the agent of late has connected');
  const namespace = await agentNamespace(fresh);
  const agent = await startAgent(fresh.kubeconfig, fleetmend.url, { token, namespace, limits: { mode: 'enforce' } });
  await says(forwarder, 'This forwarder is not in the cluster late');
  await forwarder.process.stop();
  expect(await fleetmend.incidents('cluster=late&namespace=late')).toEqual([]);
  await agent.process.stop();
});

test('a forwarder stops when another cluster takes over its address', async () => {
  const { url: server, moveTo } = await startTcpProxy(old.server);
  const kubeconfig = writeKubeconfig(join(scratchFolder(), 'kubeconfig'), { ...old, server, ca: old.ca + fresh.ca });
  const { clusterToken } = await fleetmend.register(old, { mode: 'observe' }, 'blue');
  const forwarder = await startForwarder(kubeconfig, fleetmend.url, clusterToken, { FLEETMEND_HEARTBEAT_SECONDS: '1' });
  await eventually(async () => (await fleetmend.call('GET', '/v1/clusters/blue')).health.state === 'ok');
  moveTo(fresh.server);
  await says(forwarder, `Another cluster now answers at ${server}`);
  expect(await forwarder.process.exited).toBe(1);
});

test('cluster add goes by the UID when a cluster holds the token of another', async () => {
  const backend = await startFleetmend(['serve']);
  const add = (name, { kubeconfig }, ...more) =>
    backend.cli('cluster', 'add', name, '--kubeconfig', kubeconfig, ...more);
  const dataIn = async ({ admin }) => (await admin.get('Secret', 'fleetmend', 'fleetmend-forwarder')).data;
  for (const [name, plane] of Object.entries({ a: old, b: fresh })) {
    await installChart(plane, { url: backend.url });
    expect((await add(name, plane)).code).toBe(0);
  }
  await old.admin.patch('Secret', 'fleetmend', 'fleetmend-forwarder', { data: await dataIn(fresh) });
  for (const more of [[], ['--replace']])
    expect(await add('b', old, ...more)).toMatchObject({ code: 1, stderr: expect.stringContaining('already, as a.') });

  expect(await add('a', old)).toMatchObject({ code: 0, stderr: expect.stringContaining('held the token of b') });
  expect(decoded((await dataIn(old)).token)).toMatch(/^fmc\.a\./);

  await backend.call('DELETE', '/v1/clusters/a');
  await old.admin.patch('Secret', 'fleetmend', 'fleetmend-forwarder', { data: await dataIn(fresh) });
  expect(await add('b', old)).toMatchObject({ code: 1, stderr: expect.stringContaining('The name b belongs to') });
  expect((await backend.call('GET', '/v1/clusters/b')).server).toBe(fresh.server);
});

test("the token of run's own forwarder cannot be rotated away from under it", async () => {
  const run = await enforcingDirectly(old);
  const { code, stderr } = await run.cli('cluster', 'rotate', 'lab', '--overlap', '0');
  expect([code, stderr]).toEqual([1, expect.stringContaining('Restart it')]);
  await complainInOld('own');
  await run.incident({ namespace: 'own' }, 'repaired');
});
