import { X509Certificate } from 'node:crypto';
import { THROUGH_AGENT } from '../lab/agent';
import { ALL_REPAIRS, installChart } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { base64, decoded } from '../lab/kube-api';
import { cleanUp, sleep } from '../lab/processes';
import { stageOn } from '../lab/stage';
import { workshopOn } from '../lab/workshop';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const TOKEN = { serviceAccount: 'app', audience: 'lab' };
let plane, proxy, admin, stage, shop, namespace;

beforeAll(async () => {
  // A year is asked for, and three hours are given.
  plane = await startControlPlane({ flags: ['--service-account-max-token-expiration=3h'] });
  [admin, stage] = [plane.admin, stageOn(plane)];
  const missingSecret = { enabled: true, tokenAudiences: ['lab', 'nats://lab'] };
  await installChart(plane, {
    url: 'https://unused.example',
    repairer: { repairs: { ...ALL_REPAIRS, missingSecret } },
  });
  const token = THROUGH_AGENT ? plane.token : await admin.token('fleetmend', 'fleetmend-repairer');
  proxy = await startFaultProxy({ ...plane, token });
});
afterAll(cleanUp);

/** Has the Secret "login" made from a source, with a person's approval. */
async function supplied(source) {
  proxy.intercept = () => {};
  namespace = await stage.namespace();
  await stage.account(namespace, 'app');
  shop = await workshopOn(proxy, {
    rules: [{ action: 'approve' }],
    secretSources: [{ match: { name: 'login' }, ...source }],
  });
  const incident = await shop.decide(
    'approve',
    await shop.handle(`secret ${namespace}/login not found`, { namespace }),
  );
  expect(incident.state).toBe('repaired');
  await shop.settle(MINUTE);
  proxy.requests.length = 0;
  return incident;
}
const secret = () => admin.get('Secret', namespace, 'login');
async function dataAfter(ms) {
  // Before Kubernetes 1.30, two tokens that are made in one second are the same.
  if (plane.minor < 30) await sleep(1000);
  await shop.settle(ms);
  return (await secret()).data;
}
const alerts = () => shop.listed('repair=renewal&state=needs-human');
const isAccepted = async ({ token }) =>
  (
    await admin.call('POST', '/apis/authentication.k8s.io/v1/tokenreviews', {
      spec: { token: decoded(token), audiences: ['lab'] },
    })
  ).status.authenticated === true;

test('a token is renewed in place at two thirds of its real lifetime, with no new approval, and an undo revokes them all', async () => {
  const incident = await supplied({ token: TOKEN });
  const { metadata, data: first } = await secret();
  expect(await dataAfter(117 * MINUTE)).toEqual(first);
  const second = await dataAfter(3 * MINUTE);
  expect(await dataAfter(115 * MINUTE)).toEqual(second);
  const tokens = [first, second, await dataAfter(6 * MINUTE)];
  expect(new Set(tokens.map(({ token }) => token)).size).toBe(3);
  expect(await Promise.all(tokens.map(isAccepted))).toEqual([true, true, true]);
  expect([(await secret()).metadata.uid, proxy.requests.filter(({ method }) => method === 'DELETE')]).toEqual([
    metadata.uid,
    [],
  ]);
  expect(JSON.stringify([await shop.all(), shop.logged, shop.events])).not.toContain(decoded(second.token).slice(-40));

  expect((await shop.decide('undo', incident)).state).toBe('undone');
  expect(await stage.secretNames(namespace)).toEqual([]);
});

test('a self-signed certificate is renewed with the same key and names', async () => {
  await supplied({ selfSigned: { dnsNames: ['web.{namespace}.svc'], days: 3 } });
  const before = (await secret()).data;
  expect(await dataAfter(47 * HOUR)).toEqual(before);
  const after = await dataAfter(2 * HOUR);
  const [old, renewed] = [before, after].map((data) => new X509Certificate(decoded(data['tls.crt'])));
  expect(renewed.serialNumber).not.toBe(old.serialNumber);
  expect([after['tls.key'], renewed.subjectAltName, renewed.verify(old.publicKey)]).toEqual([
    before['tls.key'],
    old.subjectAltName,
    true,
  ]);
});

test.each([
  ['its source says so', { ...TOKEN, renew: false }],
  ['it is for NATS, which keeps the first as a password', { ...TOKEN, audience: 'nats://lab' }],
])('a token is not renewed if %s', async (_, token) => {
  await supplied({ token });
  const { data } = await secret();
  expect([await dataAfter(150 * MINUTE), await alerts()]).toEqual([data, []]);
});

test.each([
  ['a pause', () => shop.cli('pause'), () => shop.cli('resume'), 'paused'],
  [
    'a refusal',
    () => Object.assign(proxy, { intercept: ({ method }) => method === 'PATCH' && { status: 403 } }),
    () => Object.assign(proxy, { intercept: () => {} }),
    'answered 403 to PATCH',
  ],
  [
    'an outage',
    () => Object.assign(proxy, { intercept: ({ path }) => path.includes(namespace) && { status: 500 } }),
    () => Object.assign(proxy, { intercept: () => {} }),
    'cluster check',
  ],
])('%s that holds up a renewal is an alert well before expiry, which ends with it', async (_, hold, release, words) => {
  await supplied({ token: TOKEN });
  const { data } = await secret();
  await hold();
  for (const minutes of [120, 5, 5, 5]) expect(await dataAfter(minutes * MINUTE)).toEqual(data);
  expect(await alerts()).toMatchObject([
    {
      summary: expect.stringContaining(`Secret ${namespace}/login could not be renewed`),
      advice: expect.stringContaining(words),
    },
  ]);
  await release();
  expect(await dataAfter(20 * MINUTE)).not.toEqual(data);
  expect(await alerts()).toEqual([]);
});

test('a label that someone applies does not end renewal, and their own value does', async () => {
  const incident = await supplied({ token: TOKEN });
  const [{ data }, metadata] = [await secret(), { namespace, name: 'login' }];
  await admin.apply({ kind: 'Secret', metadata: { ...metadata, labels: { team: 'a' } } }, 'labeller');
  expect(await dataAfter(125 * MINUTE)).not.toEqual(data);
  await admin.apply({ kind: 'Secret', metadata, data: { more: base64('x') } }, 'owner');
  await shop.settle(5 * HOUR);
  expect((await shop.show(incident)).reason).toContain('no longer renews it');
});

test.each([
  ['its source is gone', () => shop.policy({}), 125, 'No Secret source covers it'],
  [
    'its account was made again',
    () => admin.delete('ServiceAccount', namespace, 'app').then(() => stage.account(namespace, 'app')),
    5,
    'its token no longer works',
  ],
])('a token is left as it is, with an alert, if %s', async (_, change, minutes, words) => {
  await supplied({ token: TOKEN });
  const { data } = await secret();
  await change();
  expect(await dataAfter(minutes * MINUTE)).toEqual(data);
  expect(await alerts()).toMatchObject([{ advice: expect.stringContaining(words) }]);
});

describe('a copy', () => {
  async function copied(sync) {
    const library = await stage.namespace();
    await stage.secret(library, 'login', { password: base64('one'), user: base64('app') });
    await supplied({ copy: { namespace: library, sync } });
    await admin.patch('Secret', library, 'login', { data: { password: base64('two'), user: null } });
    return library;
  }

  test.each([
    [true, { password: base64('two') }],
    [undefined, { password: base64('one'), user: base64('app') }],
  ])('with sync %s then holds %j', async (sync, data) => {
    await copied(sync);
    expect(await dataAfter(11 * MINUTE)).toEqual(data);
  });

  test('keeps a value that a person has put in it, with an alert', async () => {
    await copied(true);
    await admin.patch('Secret', namespace, 'login', { data: { password: base64('mine') } });
    expect((await dataAfter(11 * MINUTE)).password).toBe(base64('mine'));
    expect(await alerts()).toMatchObject([{ advice: expect.stringContaining('changed by lab') }]);
  });

  test('does not get back a key that a person has removed from it, and follows the rest', async () => {
    const library = await copied(true);
    const inOriginal = (data) => admin.patch('Secret', library, 'login', { data });
    await inOriginal({ host: base64('db'), port: base64('5432') });
    expect(Object.keys(await dataAfter(11 * MINUTE))).toEqual(['host', 'password', 'port']);
    await admin.patch('Secret', namespace, 'login', { data: { password: null, host: null } });
    await inOriginal({ port: base64('6432'), user: base64('again') });
    for (let round = 0; round < 2; round++)
      expect(await dataAfter(11 * MINUTE)).toEqual({ port: base64('6432'), user: base64('again') });
    expect(await alerts()).toEqual([]);
  });

  test('keeps its values when its original is deleted, with an alert', async () => {
    await admin.delete('Secret', await copied(true), 'login');
    expect((await dataAfter(11 * MINUTE)).password).toBe(base64('one'));
    expect(await alerts()).toMatchObject([{ advice: expect.stringContaining('is gone') }]);
  });
});
