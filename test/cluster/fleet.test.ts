import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { selfSignedPair } from '../../shared/engine/steps/self-signed';
import { startControlPlane } from '../lab/control-plane';
import { asksForUid, startFaultProxy } from '../lab/fault-proxy';
import { startFleetmend, startForwarder } from '../lab/fleetmend';
import { cleanUp, eventually, freePort, listening } from '../lab/processes';
import { denial, rule, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { workshop, workshopOn } from '../lab/workshop';

const HOUR = 3_600_000;
let planes, plane, fleetmend;

beforeAll(async () => {
  planes = await Promise.all(['a', 'b', 'c'].map((name) => startControlPlane({ name })));
  planes = [await startFaultProxy(planes[0]), ...planes.slice(1)];
  plane = planes[1];
  fleetmend = await startFleetmend(['serve']);
  for (const each of planes)
    await startForwarder(each.kubeconfig, fleetmend.url, (await fleetmend.register(each)).clusterToken);
});
beforeEach(() => {
  planes[0].intercept = () => undefined;
});
afterAll(cleanUp);

describe('one fault in three clusters', () => {
  async function breakAll(namespace) {
    for (const each of planes) {
      const stage = stageOn(each);
      await stage.account(await stage.namespace(namespace), 'app');
      await stage.warn(namespace, denial(`${namespace}/app`, 'list', 'pods', { namespace }));
    }
    return Promise.all(planes.map(({ name }) => fleetmend.incident({ namespace, cluster: name }, 'awaiting-approval')));
  }
  const roles = async (namespace) =>
    Promise.all(planes.map(async ({ admin }) => (await admin.list('Role', namespace)).length));

  test('is repaired by one approval, the first cluster before the rest, and undone by one command', async () => {
    const [{ fingerprint, plan }] = await breakAll('shop');
    expect((await fleetmend.cli('incident', 'list', '--group')).stdout).toMatch(
      new RegExp(`${fingerprint} +3 +3 needs approval`),
    );
    expect((await fleetmend.cli('incident', 'show', fingerprint)).stdout).toContain(
      `approve ${fingerprint} --plan ${plan.hash}`,
    );
    expect((await fleetmend.cli('incident', 'approve', fingerprint, '--plan', plan.hash)).code).toBe(0);
    expect(await roles('shop')).toEqual([1, 1, 1]);

    const trail = await eventually(async () => {
      const entries = (await fleetmend.cli('audit', '--json')).stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      return (
        entries.filter(({ action }) => action === 'finish').length === 3 && entries.filter(({ incident }) => incident)
      );
    });
    expect(trail.slice(0, 5).map(({ cluster, action }) => `${cluster} ${action}`)).toEqual([
      'a approve',
      'a start',
      'a write',
      'a write',
      'a finish',
    ]);
    expect(new Set(trail.map(({ by, planHash }) => `${by} ${planHash}`))).toEqual(new Set([`admin ${plan.hash}`]));

    expect((await fleetmend.cli('incident', 'undo', fingerprint)).code).toBe(0);
    expect(await roles('shop')).toEqual([0, 0, 0]);
  });

  test('is left alone in the rest when the first check fails', async () => {
    const [{ fingerprint }] = await breakAll('halted');
    // The binding is acknowledged and never stored, so only the check can tell.
    planes[0].intercept = ({ method, path }) =>
      method === 'POST' && path.endsWith('/rolebindings') && { stream: { kind: 'RoleBinding' } };
    expect(await fleetmend.cli('incident', 'approve', fingerprint)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('was halted'),
    });
    expect((await fleetmend.incident({ fingerprint, cluster: 'a' }, 'failed')).reason).toContain('The check failed');
    expect(await fleetmend.incidents(`fingerprint=${fingerprint}&state=awaiting-approval`)).toHaveLength(2);
    expect(await roles('halted')).toEqual([0, 0, 0]);
  });

  test('goes on without a first cluster that does not answer', async () => {
    const [{ fingerprint }] = await breakAll('passed');
    planes[0].intercept = ({ isWatch }) => !isWatch && { status: 503 };
    expect(await fleetmend.cli('incident', 'approve', fingerprint)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('went on without it'),
    });
    expect(await roles('passed')).toEqual([0, 1, 1]);
  });

  test('is decided over exactly the plans that were shown', async () => {
    const [a, b, c] = await breakAll('exact');
    const decide = (verb, plans) => fleetmend.request('POST', `/v1/groups/${a.fingerprint}/${verb}`, { plans });
    expect((await decide('approve', { [a.id]: a.plan.hash, [b.id]: 'other' })).status).toBe(409);
    expect((await decide('reject', { [a.id]: a.plan.hash, [b.id]: b.plan.hash })).status).toBe(202);
    for (const { id } of [a, b]) await fleetmend.incident({ id }, 'rejected');
    await fleetmend.incident({ id: c.id }, 'awaiting-approval');
    expect(await roles('exact')).toEqual([0, 0, 0]);
  });
});

test('a cluster that does not answer holds up no other', async () => {
  // The forwarder is inside the cluster, and still gets its answers.
  const isFromOutside = (request) => !request.isWatch && !asksForUid(request);
  planes[0].intercept = (request) => isFromOutside(request) && 'hang';
  const asked = planes[0].requests.length;
  const [dead, live] = [stageOn(planes[0]), stageOn(plane)];
  await Promise.all([dead.namespace('busy'), live.namespace('busy')]);
  for (let at = 0; at < 80; at++) await dead.warn('busy', typeErrorIn('busy', `cert-${at}`));
  await eventually(async () => (await fleetmend.incidents('cluster=a&namespace=busy')).length === 80);
  await live.secret('busy', 'cert', await tlsData());
  await live.warn('busy', typeErrorIn('busy', 'cert'));
  await fleetmend.incident({ cluster: 'b', name: 'cert' }, 'repaired');
  expect(await fleetmend.incidents('cluster=a&namespace=busy&state=open')).toHaveLength(80);
  expect(planes[0].requests.slice(asked).filter(isFromOutside).length).toBeLessThanOrEqual(30);
});

test('SIGTERM lets a replacement finish', async () => {
  const proxy = await startFaultProxy(plane);
  const draining = await startFleetmend(['serve']);
  const { clusterToken } = await draining.register(proxy);
  await stageOn(plane).secret('default', 'drained', await tlsData());
  proxy.intercept = ({ method }) => void (method === 'DELETE' && draining.process.stop('SIGTERM'));
  const fact = { kind: 'secret-type-mismatch', name: 'drained', namespace: 'default', wantedType: TLS };
  await draining.call(
    'POST',
    '/v1/findings',
    {
      version: 1,
      clusterUid: await stageOn(plane).clusterUid(),
      findings: [{ series: 'a', total: 1, fact, origin: { source: 'events', namespace: 'default' } }],
    },
    clusterToken,
  );
  expect(await draining.process.exited).toBe(0);
  expect((await plane.admin.get('Secret', 'default', 'drained')).type).toBe(TLS);
});

describe('registration', () => {
  const body = (changes) => ({
    server: plane.server,
    caCertificate: plane.ca,
    credentials: { token: plane.token },
    ...changes,
  });
  const beat = (shop, token, sources = []) =>
    shop.request(
      'POST',
      '/v1/findings',
      { version: 1, findings: [], heartbeat: { intervalSeconds: 60, sources, dropped: 0 } },
      token,
    );

  test('is idempotent, starts in observe mode, and neither stores nor returns the credentials in the clear', async () => {
    const shop = workshop();
    const first = await shop.request('PUT', '/v1/clusters/one', body());
    const stored = await shop.ports.store.get({ collection: 'clusters', id: 'one' });
    const second = await shop.request('PUT', '/v1/clusters/one', body());
    expect([first.status, first.body.mode, second.status, second.body.clusterToken]).toEqual([
      201,
      'observe',
      200,
      undefined,
    ]);
    expect(await shop.ports.store.get({ collection: 'clusters', id: 'one' })).toEqual(stored);
    const seen = JSON.stringify([
      stored,
      second.body,
      await shop.call('GET', '/v1/clusters'),
      await shop.call('GET', '/v1/audit'),
    ]);
    expect([seen.includes(plane.token), seen.includes(first.body.clusterToken)]).toEqual([false, false]);
  });

  test.each([
    [
      'CA',
      async () => ({ caCertificate: (await selfSignedPair(['other'], 1)).certificate }),
      'not signed by the given CA',
    ],
    ['token', () => ({ credentials: { token: 'wrong' } }), 'does not accept the credentials'],
    ['address', async () => ({ server: `https://127.0.0.1:${await freePort()}` }), 'connection was refused'],
  ])('tells of a wrong %s at once, and stores nothing', async (_, change, words) => {
    const shop = workshop();
    expect(await shop.request('PUT', '/v1/clusters/one', body(await change()))).toMatchObject({
      status: 422,
      body: { detail: expect.stringContaining(words) },
    });
    expect((await shop.call('GET', '/v1/clusters')).items).toEqual([]);
  });

  test('goes through a proxy, and still checks the CA', async () => {
    const tunnels = [];
    const proxy = createServer().on('connect', (request, client) => {
      tunnels.push([request.url, request.headers['proxy-authorization']]);
      const upstream = connect(Number(request.url.split(':')[1]), '127.0.0.1', () =>
        client.write('HTTP/1.1 200 OK\r\n\r\n'),
      );
      for (const [from, to] of [
        [client, upstream],
        [upstream, client],
      ])
        from
          .on('error', () => to.destroy())
          .unref()
          .pipe(to);
    });
    const proxyUrl = `http://u:p@127.0.0.1:${await listening(proxy)}`;
    const shop = workshop();
    expect((await shop.request('PUT', '/v1/clusters/one', body({ proxyUrl }))).status).toBe(201);
    expect(tunnels).toEqual([[new URL(plane.server).host, 'Basic dTpw']]);
    expect(
      (await shop.request('PUT', '/v1/clusters/two', body({ proxyUrl, caCertificate: planes[2].ca }))).status,
    ).toBe(422);
  });

  test('a bearer token renews itself, a repeat does not put the old one back, and a failure to renew is an incident', async () => {
    const stage = stageOn(plane);
    await stage.account(await stage.namespace('renewing'), 'repairer');
    const token = await plane.admin.token('renewing', 'repairer', { expirationSeconds: 600 });
    const shop = await workshopOn({ ...plane, token });
    await shop.settle(200_000);
    expect((await shop.only('credentials')).state).toBe('needs-human');

    await stage.grant('renewing/repairer', 'renewing', [rule('', 'serviceaccounts/token', 'create')]);
    await eventually(() => plane.as(token).token('renewing', 'repairer'));
    await shop.settle(301_000);
    expect((await shop.only('credentials')).state).toBe('resolved');
    const { tokenExpiresAt, namespace } = await shop.register({ ...plane, token }, 'lab', { labels: { a: 'b' } });
    expect([Date.parse(tokenExpiresAt) > Date.now() + 47 * HOUR, namespace]).toEqual([true, 'renewing']);
  });

  test('forwarder tokens may be brought as a hash, and rotate with an overlap', async () => {
    const shop = workshop();
    const clusterTokenHash = createHash('sha256').update('mine').digest('hex');
    expect((await shop.register(plane, 'one', { clusterTokenHash })).clusterToken).toBeUndefined();
    expect((await shop.request('PUT', '/v1/clusters/two', body({ clusterTokenHash }))).status).toBe(409);
    const { clusterToken } = await shop.call('POST', '/v1/clusters/one/rotate', { overlapSeconds: 60 });
    await shop.register(plane, 'one', { clusterTokenHash });
    const statuses = async () => [(await beat(shop, 'mine')).status, (await beat(shop, clusterToken)).status];
    expect(await statuses()).toEqual([200, 200]);
    shop.skip(61_000);
    expect(await statuses()).toEqual([401, 200]);
  });

  test('silence and blindness are incidents, raised once and cleared when they end', async () => {
    const shop = await workshopOn(plane);
    const states = async () =>
      Object.fromEntries((await shop.call('GET', '/v1/incidents')).items.map(({ repair, state }) => [repair, state]));
    await shop.settle(HOUR);
    expect(await states()).toEqual({ 'silent-cluster': 'needs-human' });
    await beat(shop, shop.tokens.get('lab'), [{ name: 'secrets', state: 'blind', problem: 'Forbidden' }]);
    await shop.settle();
    expect(await states()).toEqual({ 'silent-cluster': 'resolved', 'blind-source': 'needs-human' });
    await beat(shop, shop.tokens.get('lab'), [{ name: 'secrets', state: 'ok' }]);
    await shop.settle(170_000);
    expect(await states()).toEqual({ 'silent-cluster': 'resolved', 'blind-source': 'resolved' });
    for (const wait of [20_000, HOUR, HOUR]) await shop.settle(wait);
    expect(shop.events.filter(({ repair, to }) => repair === 'silent-cluster' && to === 'needs-human')).toHaveLength(2);
    expect((await shop.call('GET', '/v1/clusters/lab')).forwarder.state).toBe('silent');
  });
});
