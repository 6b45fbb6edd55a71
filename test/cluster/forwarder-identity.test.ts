import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { enforcingDirectly, startFleetmend, startForwarder } from '../lab/fleetmend';
import { cleanUp, eventually } from '../lab/processes';
import { stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';

let old, fresh, fleetmend;

beforeAll(async () => {
  [old, fresh] = await Promise.all([startControlPlane(), startControlPlane()]);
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
const asksForUid = ({ query }) => query.get('fieldSelector') === 'metadata.name=kube-system';
const says = ({ process }, words) => eventually(() => process.output.includes(words), words);

test("a forwarder's findings are refused while its name means another cluster, and are kept until it is its own again", async () => {
  const forwarder = await startForwarder(
    old.kubeconfig,
    fleetmend.url,
    (await fleetmend.register(old, {}, 'prod')).clusterToken,
  );
  const { warnings } = await fleetmend.register(fresh, {}, 'prod');
  expect(warnings).toContainEqual(expect.stringContaining('fleetmend cluster rotate prod --overlap 0'));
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

test('a forwarder that may not read the UID is believed on its token', async () => {
  const proxy = await startFaultProxy(old);
  proxy.intercept = (request) => (asksForUid(request) ? { status: 403, message: 'Forbidden.' } : undefined);
  const forwarder = await startForwarder(
    proxy.kubeconfig,
    fleetmend.url,
    (await fleetmend.register(old, {}, 'narrow')).clusterToken,
  );
  await complainInOld('narrow');
  await fleetmend.incident({ namespace: 'narrow', cluster: 'narrow' }, 'repaired');
  expect(proxy.requests.filter(asksForUid)).not.toEqual([]);
  await forwarder.process.stop();
});

test("the token of run's own forwarder cannot be rotated away from under it", async () => {
  const run = await enforcingDirectly(old);
  const { code, stderr } = await run.cli('cluster', 'rotate', 'lab', '--overlap', '0');
  expect([code, stderr]).toEqual([1, expect.stringContaining('Restart it')]);
  await complainInOld('own');
  await run.incident({ namespace: 'own' }, 'repaired');
});
