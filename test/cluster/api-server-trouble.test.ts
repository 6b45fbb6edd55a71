import { connector } from '../../shared/adapters/kube/registered';
import { WRITE_TIMEOUT_MS } from '../../shared/engine/kube';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { startFleetmend, startForwarder, withAgent } from '../lab/fleetmend';
import { cleanUp, eventually } from '../lab/processes';
import { stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';

let plane, stage, proxy, namespace;

beforeAll(async () => {
  plane = await startControlPlane({ controllers: 'serviceaccount,garbagecollector' });
  [stage, proxy] = [stageOn(plane), await startFaultProxy(plane)];
});
beforeEach(async () => {
  proxy.intercept = () => undefined;
  namespace = await stage.namespace();
});
afterAll(cleanUp);

describe('a busy API server', () => {
  const busy = (seconds) => ({ status: 429, headers: { 'retry-after': String(seconds) } });
  const client = () =>
    connector()({ server: proxy.server, caCertificate: proxy.ca, credentials: { token: proxy.token } });
  const create = () =>
    client().create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name: 'app' } });

  /** Answers the calls to this test's namespace with these, and keeps the calls. */
  function answering(answers) {
    const calls = [];
    proxy.intercept = (request) => (request.path.includes(namespace) ? answers[calls.push(request) - 1] : undefined);
    return calls;
  }

  test('that refuses every 20th call does not stop a retype by an agent', async () => {
    const data = await tlsData();
    const fleetmend = await withAgent(proxy, { policy: { graceSeconds: 0 } });
    let calls = 0;
    proxy.intercept = () => ++calls % 20 === 0 && busy(1);
    try {
      await stage.secret(namespace, 'cert', data);
      await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
      await fleetmend.incident({ name: 'cert' }, 'repaired');
      expect(await plane.admin.get('Secret', namespace, 'cert')).toMatchObject({ type: TLS, data });
      expect(calls).toBeGreaterThan(20);
    } finally {
      await fleetmend.stop();
    }
  });

  test('is sent a write again after its Retry-After, with only the time that the first try had left', async () => {
    const calls = answering([busy(1)]);
    expect((await create()).metadata.name).toBe('app');
    const [first, second] = calls.map(({ query }) => Number.parseInt(query.get('timeout'), 10));
    expect(first).toBe(WRITE_TIMEOUT_MS);
    expect(second).toBeLessThanOrEqual(WRITE_TIMEOUT_MS - 990);
  });

  test("is not sent a write again if the wait would outlast the write's lease", async () => {
    const calls = answering([busy(10)]);
    await expect(create()).rejects.toMatchObject({ status: 429, retryAfterMs: 10_000 });
    expect(calls).toHaveLength(1);
  });

  test('is asked five times at most', async () => {
    const calls = answering(Array(9).fill(busy(0)));
    await expect(client().list('Secret', { namespace })).rejects.toMatchObject({ status: 429 });
    expect(calls).toHaveLength(5);
  });
});

describe('after etcd is restored from a snapshot', () => {
  const write = (count) => Promise.all(Array.from({ length: count }, () => stage.warn(namespace, 'nothing of ours')));
  let fleetmend, forwarder;

  async function reported(name) {
    await stage.warn(namespace, `secret "${name}" not found`);
    return fleetmend.incident({ name }, 'needs-human');
  }

  afterEach(() => Promise.all([forwarder, fleetmend].map(({ process }) => process.stop())));
  beforeEach(async () => {
    fleetmend = await startFleetmend(['serve'], { policy: { graceSeconds: 0, scan: { intervalSeconds: 0 } } });
    const { clusterToken } = await fleetmend.register(plane);
    forwarder = await startForwarder(proxy.kubeconfig, fleetmend.url, clusterToken);
  });

  test('a watch lists again if the cluster is behind it, though no call of its own has failed', async () => {
    const restore = await plane.snapshotEtcd();
    await write(300);
    await reported('before');
    // Calls wait, as they may at a load balancer, until the API server is back.
    proxy.intercept = () => restoring;
    const restoring = restore();
    await restoring;
    expect((await reported('behind')).code).toBe('secret-missing');
  });

  test('a watch lists again if the cluster was away, and has passed its version since', async () => {
    const restore = await plane.snapshotEtcd();
    await write(100);
    await reported('earlier');
    const refused = new Set();
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    // Each call is refused once, and then waits until the revision has caught up.
    proxy.intercept = ({ path }) => (refused.has(path) ? released : refused.add(path) && { status: 503 });
    await restore();
    await stage.warn(namespace, 'secret "overtaken" not found');
    await write(300);
    await eventually(() => refused.has('/api/v1/events'));
    release();
    expect((await fleetmend.incident({ name: 'overtaken' }, 'needs-human')).code).toBe('secret-missing');
  });
});
