import { api } from '../../functions/api';
import { ROUTES } from '../../functions/routes/index';
import { guarded } from '../../shared/adapters/http/guarded-lookup';
import { isForbiddenAddress, whyForbidden } from '../../shared/domain/addresses';
import { registrationSchema } from '../../shared/domain/fleet/registration-schema';
import { cleanUp } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { gatewayEvent } from '../lab/workshop';

const DAY = 86_400_000;
let shop;

beforeEach(async () => {
  shop = await offlineWorkshop();
});
afterAll(cleanUp);

const missing = (name) => ({ kind: 'secret-missing', name });
const urlOf = ({ path }) => path.replace(/\{\w+\}/, 'abcdefabcdef');

describe('access', () => {
  test("no route takes a missing, revoked or forwarder's token, and tokens are stored only as hashes", async () => {
    const { token } = await shop.call('POST', '/v1/tokens', { name: 'ci', scopes: ['admin'] });
    expect(JSON.stringify(await shop.ports.store.list('api-tokens', { limit: 5 }))).not.toContain(token.slice(-40));
    await shop.call('DELETE', '/v1/tokens/ci');
    for (const route of ROUTES.filter(({ scope }) => scope)) {
      for (const each of ['', token, shop.tokens.get('lab')])
        expect((await shop.request(route.method, urlOf(route), {}, each)).status).toBe(401);
    }
    expect((await shop.request('POST', '/v1/findings', { version: 1, findings: [] })).status).toBe(401);
    expect((await shop.call('GET', '/v1/audit')).items.map(({ action }) => action)).toEqual(
      expect.arrayContaining(['create-token', 'revoke-token']),
    );
  });
});

describe('bad input', () => {
  test.each([
    ['not JSON', '{"password": hunter2', 400, 'The body is not JSON.'],
    ['too deep', `${'['.repeat(100_000)}${']'.repeat(100_000)}`, 400, 'deeper than the limit of 20'],
    ['too large', `"${'x'.repeat(300_000)}"`, 413, 'limit of 256 KiB'],
    ['the wrong shape', '[]', 400, 'expected object'],
  ])('a body that is %s gets a problem that names the cause, on every route', async (_, body, status, words) => {
    const routes = [
      ...ROUTES.filter((route) => route.body).map((route) => [route.method, urlOf(route), body]),
      ['POST', '/v1/findings', body, shop.tokens.get('lab')],
    ];
    for (const route of routes) {
      expect(await shop.request(...route)).toMatchObject({
        status,
        headers: { 'content-type': 'application/problem+json' },
        body: { status, detail: expect.stringContaining(words) },
      });
    }
  });

  test.each([
    ['GET', '/v1/nothing', 404],
    ['PATCH', '/v1/policy', 405],
    ['GET', '/v1/clusters/%zz', 400],
    ['GET', '/v1/clusters/..%2Fpolicy', 400],
    ['GET', '/v1/incidents?state=borken', 400],
    ['GET', '/v1/incidents?clutser=a', 400],
    ['GET', '/v1/incidents?repair=rbca', 400],
    ['GET', '/v1/incidents?limit=9999', 400],
  ])('%s %s is a %i', async (method, url, status) => expect((await shop.request(method, url)).status).toBe(status));

  test('a credential is refused past its rate, and others are not', async () => {
    const handler = api(shop.ports);
    const ask = async (authorization) =>
      (await handler(gatewayEvent('GET', '/healthz', '', { authorization }), {})).statusCode;
    expect(await Promise.all(Array.from({ length: 1000 }, () => ask('a')))).toContain(429);
    expect(await ask('b')).toBe(200);
  });

  test('a bad finding or an unknown kind is skipped and counted, and the rest of its batch is taken', async () => {
    const good = {
      series: 'a',
      total: 2,
      fact: { ...missing('web'), password: 'hunter2' },
      origin: { source: 'events', namespace: 'shop' },
    };
    const findings = [
      null,
      { ...good, fact: { kind: 'from-the-future' } },
      { ...good, fact: missing('../x') },
      { ...good, phrase: '\u001b[2J' },
      good,
      good,
    ];
    const batch = { version: 1, findings, heartbeat: { intervalSeconds: 60, sources: [], dropped: 0 } };
    expect(await shop.call('POST', '/v1/findings', batch, shop.tokens.get('lab'))).toEqual({
      accepted: 2,
      skipped: 4,
      deferred: [],
    });
    expect((await shop.only()).evidence.map(({ fact }) => fact)).toEqual([missing('web')]);
    expect([(await shop.only()).count, (await shop.call('GET', '/v1/clusters/lab')).forwarder.skipped]).toEqual([2, 4]);
  });
});

describe('addresses', () => {
  const link = [
    '169.254.169.254',
    '0xa9fea9fe',
    '2852039166',
    '[::ffff:169.254.169.254]',
    '[fe80::1]',
    '[fd00:ec2::254]',
    '0.0.0.0',
    'metadata.google.internal.',
  ];
  test.each([
    ...link.map((host) => `https://${host}`),
    'http://a.example',
    'file:///etc/passwd',
    'https://u:p@a.example',
    'a.example',
  ])('%s is no server', (url) => {
    expect(whyForbidden(url, 'server')).toMatch(/^must/);
  });

  test('private addresses and an http proxy are allowed, and a link-local proxy is not', () => {
    expect([
      whyForbidden('https://10.0.0.1:6443/k8s/a', 'server'),
      whyForbidden('http://u:p@proxy.example', 'proxy'),
      isForbiddenAddress('::1'),
    ]).toEqual([undefined, undefined, false]);
    expect(whyForbidden('http://169.254.1.1', 'proxy')).toMatch(/link-local/);
  });

  test('a name that resolves to a link-local address is refused at the lookup', async () => {
    const lookUp = (address) =>
      new Promise((done) =>
        guarded((_, __, answer) => answer(null, [{ address: '192.0.2.1' }, { address }]))(
          'a.example',
          { all: true },
          done,
        ),
      );
    expect([(await lookUp('169.254.0.1')).code, await lookUp('192.0.2.2')]).toEqual(['EFORBIDDEN', null]);
  });

  test.each([{ exec: { command: 'sh' } }, { token: 'a', 'auth-provider': {} }, { tokenFile: '/etc/passwd' }, {}])(
    'the credentials %j are refused',
    (credentials) => {
      expect(registrationSchema.safeParse({ server: 'https://a.example', credentials }).success).toBe(false);
    },
  );
});

test('lists page and filter', async () => {
  for (const namespace of ['a', 'b'])
    await shop.report(
      Array.from({ length: 7 }, (_, at) => missing(`s-${at}`)),
      { namespace },
    );
  const sizes = [];
  for (let page = { next: '' }; page.next !== undefined; sizes.push(page.items.length))
    page = await shop.call('GET', `/v1/incidents?namespace=a&state=open,failed&limit=3&after=${page.next}`);
  expect(sizes).toEqual([3, 3, 1]);
  expect(
    await Promise.all(
      ['env=dev', 'env=prod'].map(
        async (label) => (await shop.call('GET', `/v1/clusters?label=${label}`)).items.length,
      ),
    ),
  ).toEqual([1, 0]);
});

test('the OpenAPI document has every route, with the schema that validates it', async () => {
  const { paths } = await shop.call('GET', '/v1/openapi.json');
  for (const { path, method } of ROUTES) expect(paths[path][method.toLowerCase()].responses).toHaveProperty('default');
  expect(paths['/v1/clusters/{name}'].put.requestBody.content['application/json'].schema.oneOf[0].required).toEqual([
    'server',
    'credentials',
  ]);
});

describe('records', () => {
  test("a removed cluster's incident expires after 30 days", async () => {
    await shop.report(missing('web'), { namespace: 'a' });
    await shop.call('DELETE', '/v1/clusters/lab');
    await shop.settle();
    await shop.settle(29 * DAY);
    expect((await shop.only()).state).toBe('observed');
    await shop.settle(2 * DAY);
    expect(await shop.all()).toEqual([]);
  });

  test('work that stays due, as when the bus takes wake-ups and delivers none, shows in a metric', async () => {
    const metrics = {};
    shop.ports.log.count = (name, value) => Object.assign(metrics, { [name]: value });
    shop.skip(1_000_000);
    await shop.handlers.sweep({}, {});
    expect(metrics.OverdueSeconds).toBeGreaterThanOrEqual(1000);
    await shop.settle();
    expect(metrics.OverdueSeconds).toBe(0);
  });

  test('a record from a newer version is refused, and not overwritten', async () => {
    const key = { collection: 'policy', id: 'current' };
    await shop.ports.store.put({ ...key, value: { format: 2, record: {} } });
    expect(await shop.request('PUT', '/v1/policy', {})).toMatchObject({
      status: 409,
      body: { detail: expect.stringContaining('Upgrade fleetmend') },
    });
    expect((await shop.ports.store.get(key)).value.format).toBe(2);
  });
});
