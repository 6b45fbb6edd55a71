import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { generateKeyPair } from 'jose';
import { oidcProvider } from '../../shared/adapters/http/oidc';
import { oidcSettingsOf } from '../../shared/adapters/http/oidc-settings';
import { mayStillApprove } from '../../shared/domain/access/approvers';
import { actorOf } from '../../shared/domain/access/authorize';
import { cli, startFleetmend } from '../lab/fleetmend';
import { browser, logIn, startProvider } from '../lab/oidc';
import { cleanUp, freePort, scratchFolder } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { gatewayEvent } from '../lab/workshop';

const HOUR = 3_600_000;
const PEOPLE = {
  root: { groups: ['sre'] },
  dev: { groups: ['shop-devs', 'everyone'] },
  unverified: { groups: ['sre'], email: 'root@example.com', email_verified: false, preferred_username: 'other' },
  nested: { realm: { roles: ['sre'] } },
};
const POLICY = {
  access: [{ groups: ['sre'], scope: 'admin' }],
  teams: [{ name: 'shop', namespaces: ['shop*'], groups: ['shop-devs'], scope: 'approve' }],
};
let provider, fleetmend;

beforeAll(async () => {
  const port = await freePort();
  provider = await startProvider(`http://127.0.0.1:${port}`, PEOPLE);
  fleetmend = await startFleetmend(['serve', '--port', String(port)], { env: provider.env, policy: POLICY });
});
beforeEach(() => {
  provider.isDown = false;
});
afterAll(cleanUp);

const trail = async () =>
  (await fleetmend.call('GET', '/v1/audit?limit=200')).items.map(({ by, action }) => `${by} ${action}`);

async function signedIn(person, url = fleetmend.url) {
  const its = browser(person);
  return { ...its, landed: await its.visit(`${url}/v1/auth/login?next=/v1/me`) };
}

test('on the command line, people sign in as themselves, act by name, and sign out', async () => {
  const folders = [0, 1].map(scratchFolder);
  const [root, dev] = await Promise.all(['root', 'dev'].map((person, at) => logIn(fleetmend.url, person, folders[at])));
  expect(root).toMatchObject({ code: 0, output: expect.stringContaining('You are user:root@example.com') });
  expect(dev).toMatchObject({ code: 0, output: expect.stringContaining('For the team shop: approve') });

  const as = (at, ...args) => cli([...args, '--data-dir', folders[at]]);
  expect((await as(0, 'pause', '--reason', 'a drill')).code).toBe(0);
  expect((await as(1, 'resume')).stderr).toContain("not a team's");
  expect((await as(1, 'incident', 'list')).stdout).toBe('No incidents.\n');
  const file = join(folders[0], 'logins.json');
  const [{ token }] = JSON.parse(readFileSync(file, 'utf8')).logins;
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const elsewhere = await cli(['whoami', '--data-dir', folders[0]], { env: { FLEETMEND_URL: provider.issuer } });
  expect(elsewhere.stderr).toContain('Set FLEETMEND_TOKEN');

  expect((await as(0, 'logout', '--person', 'dev@example.com')).stdout).toContain('Ended 2 sessions');
  expect((await as(1, 'whoami')).stderr).toContain('That sign-in has ended');
  expect((await as(0, 'logout')).code).toBe(0);
  expect((await fleetmend.request('GET', '/v1/me', undefined, token)).status).toBe(401);
  expect(await trail()).toEqual(
    expect.arrayContaining(['login', 'pause', 'logout'].map((action) => `user:root@example.com ${action}`)),
  );
  expect(readFileSync(join(fleetmend.dataDir, 'fleetmend.db-wal'), 'latin1')).not.toContain(token);
});

test("the command line's secret code gives one session, and only after its own code is typed", async () => {
  const { deviceCode, userCode, verificationUrl } = await fleetmend.call('POST', '/v1/auth/device', {});
  const request = verificationUrl.split('/').at(-1);
  const poll = (code = deviceCode) => fleetmend.call('POST', '/v1/auth/device/token', { deviceCode: code });
  const confirm = (typed) => fleetmend.request('POST', '/v1/auth/device/confirm', { request, userCode: typed });
  expect([(await confirm('AAAA-AAAA')).status, await poll()]).toEqual([400, { state: 'pending' }]);
  expect([(await confirm(` ${userCode.toLowerCase()}`)).status, (await confirm(userCode)).status]).toEqual([200, 409]);
  expect(await poll(request)).toEqual({ state: 'pending' });
  const { token } = await poll();
  expect((await confirm(userCode)).status).toBe(409);
  expect([await poll(), await poll(token)]).toEqual([{ state: 'pending' }, { state: 'pending' }]);
  expect((await fleetmend.request('GET', '/v1/me', undefined, token)).status).toBe(200);
});

test("the client's id is sent as it is, because not every provider decodes it", async () => {
  await signedIn('root');
  expect(atob(provider.authorization.replace('Basic ', ''))).toMatch(/^fleetmend-lab\.example:/);
});

describe('policy names a person', () => {
  const me = async (claims) =>
    (await fleetmend.request('GET', '/v1/me', undefined, await provider.idToken(claims))).body;
  beforeAll(() =>
    fleetmend.call('PUT', '/v1/policy', { access: [{ people: ['Kim@example.com', 'id-7'], scope: 'read' }] }),
  );
  afterAll(() => fleetmend.call('PUT', '/v1/policy', POLICY));

  test.each([{ email: 'kim@Example.com', email_verified: true }, { sub: 'id-7' }])('by %j', async (claims) => {
    expect((await me(claims)).scopes).toEqual(['read']);
  });

  test.each([
    [{ email: 'kim@example.com' }, 'add robot to "people"'],
    [{ preferred_username: 'kim@example.com' }, 'add robot to "people"'],
    [{ groups: ['kim@example.com'] }, 'Their groups are: kim@example.com'],
    [{ email: 'lee@example.com', email_verified: true }, 'add lee@example.com to "people"'],
    [{ _claim_names: { groups: 'src1' } }, 'too many groups'],
  ])('and not by %j', async (claims, advice) => {
    expect(await me(claims)).toMatchObject({ status: 403, detail: expect.stringContaining(advice) });
  });

  test('whose approval holds for as long as it does', async () => {
    const { ports } = await offlineWorkshop();
    const approval = {
      by: 'user:kim@example.com',
      personId: 'id-1',
      verifiedEmail: 'kim@example.com',
      groups: [],
      at: 1,
    };
    const holds = (people) =>
      mayStillApprove(
        ports,
        { access: [{ groups: [], people, scope: 'approve' }] },
        { ...actorOf(approval), at: 1 },
        'own',
      );
    expect(await Promise.all([['kim@example.com'], ['id-1'], ['id-2']].map(holds))).toEqual([true, true, false]);
  });
});

describe('in a browser', () => {
  const post = (its, path, headers) => its.fetch(fleetmend.url + path, { method: 'POST', body: '{}', headers });

  test('the session is an HttpOnly cookie, which changes things only from its own origin', async () => {
    const its = await signedIn('root');
    expect(JSON.parse(its.landed.text)).toMatchObject({ name: 'user:root@example.com', scopes: ['admin'] });
    expect(provider.requests.findLast((url) => url.startsWith('/auth?'))).toContain('code_challenge_method=S256');
    const cookie = its.setCookies.find((each) => each.startsWith('fleetmend_session='));
    expect(cookie).toMatch(/^fleetmend_session=fms\.[\w-]{43}; Path=\/; Max-Age=28800; HttpOnly; SameSite=Lax$/);
    for (const headers of [{}, { origin: 'null' }, { origin: provider.issuer }, { origin: `${fleetmend.url}.example` }])
      for (const path of ['/v1/pause', '/v1/auth/logout']) expect((await post(its, path, headers)).status).toBe(403);
    expect((await post(its, '/v1/resume', { origin: fleetmend.url })).status).toBe(200);
    const token = /=([^;]+)/.exec(cookie)[1];
    expect((await fleetmend.request('GET', '/v1/me', undefined, token)).body.detail).toContain('only as its cookie');
    expect((await post(its, '/v1/auth/logout', { origin: fleetmend.url })).status).toBe(200);
    expect((await fetch(`${fleetmend.url}/v1/me`, { headers: { cookie: `fleetmend_session=${token}` } })).status).toBe(
      401,
    );
  });

  test('a callback works once, and only in the browser that began it, so nobody is signed in as someone else', async () => {
    const [attacker, victim] = [browser('dev'), browser('root')];
    const stopAt = (url) => url.includes('/v1/auth/callback');
    const { url } = await attacker.visit(`${fleetmend.url}/v1/auth/login?next=/v1/counts`, { stopAt });
    expect((await victim.visit(url)).text).toContain('began no sign-in');
    await victim.fetch(`${fleetmend.url}/v1/auth/login`);
    expect(await victim.visit(url)).toMatchObject({ status: 401, text: expect.stringContaining('not the sign-in') });
    const cookie = attacker.setCookies[0].split(';')[0];
    expect(await attacker.visit(url)).toMatchObject({ status: 200, url: `${fleetmend.url}/v1/counts` });
    expect((await fetch(url, { headers: { cookie }, redirect: 'manual' })).status).toBe(401);
  });

  test.each(['https://evil.example', '//evil.example', '/\\evil.example', '@evil.example', '/a\r\nb'])(
    'nobody is sent on to %j',
    async (next) => {
      expect((await browser().fetch(`${fleetmend.url}/v1/auth/login?${new URLSearchParams({ next })}`)).status).toBe(
        400,
      );
    },
  );

  test('an admin cannot lock themselves out', async () => {
    const answer = await (await signedIn('root')).fetch(`${fleetmend.url}/v1/policy`, {
      method: 'PUT',
      body: '{}',
      headers: { origin: fleetmend.url },
    });
    expect(await answer.json()).toMatchObject({
      status: 409,
      detail: expect.stringContaining('take the scope admin from you'),
    });
  });

  test('an address that is not verified does not name anyone', async () => {
    expect(JSON.parse((await signedIn('unverified')).landed.text).name).toBe('user:other');
  });

  test("a session has what today's policy gives its groups", async () => {
    const its = await signedIn('dev');
    const me = async () => (await its.fetch(`${fleetmend.url}/v1/me`)).json();
    await fleetmend.call('PUT', '/v1/policy', { access: [{ groups: ['everyone'], scope: 'read' }] });
    expect(await me()).toMatchObject({ scopes: ['read'], teams: [] });
    await fleetmend.call('PUT', '/v1/policy', {});
    expect((await me()).status).toBe(403);
    await fleetmend.call('PUT', '/v1/policy', POLICY);
  });
});

describe("one of the provider's ID tokens", () => {
  const me = (token) => fleetmend.request('GET', '/v1/me', undefined, token);
  const encoded = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');

  test('is taken as a bearer token', async () => {
    expect((await me(await provider.idToken({ groups: ['shop-devs'] }))).body).toMatchObject({
      name: 'user:robot',
      teams: [{ name: 'shop' }],
    });
  });

  test.each([
    ['has expired', () => provider.idToken({ exp: 1_700_000_000 }), 'expired at 2023-11-14'],
    ['never expires', () => provider.idToken({ exp: undefined }), '"exp" claim'],
    ['is for another client', () => provider.idToken({ aud: 'grafana' }), 'is addressed to grafana'],
    [
      'was given to another client',
      () => provider.idToken({ aud: [provider.env.FLEETMEND_OIDC_CLIENT_ID, 'wiki'], azp: 'wiki' }),
      'is addressed to wiki',
    ],
    [
      'is from another issuer',
      () => provider.idToken({ iss: 'https://other.example' }),
      'is from https://other.example',
    ],
    [
      'has a forged signature',
      async () => provider.idToken({}, (await generateKeyPair('RS256')).privateKey),
      'not signed',
    ],
    ...['none', 'HS256'].map((alg) => [
      `says ${alg}`,
      async () => `${encoded({ alg })}.${(await provider.idToken({ groups: ['sre'] })).split('.')[1]}.`,
      'not signed',
    ]),
    ['is rubbish', () => 'eyJhbGciOi.b.c', 'not well formed'],
  ])('that %s is a 401 that says why', async (_, make, why) => {
    expect((await me(await make())).body).toMatchObject({ status: 401, detail: expect.stringContaining(why) });
  });
});

test('a provider that is down, even at the start, locks out no API token and no session', async () => {
  const its = await signedIn('root');
  provider.isDown = true;
  const fresh = await startFleetmend(['serve'], { env: provider.env, dataDir: fleetmend.dataDir });
  const { token } = await fresh.call('POST', '/v1/tokens', { name: 'ci', scopes: ['read'] });
  expect((await fresh.request('GET', '/v1/counts', undefined, token)).status).toBe(200);
  expect((await its.fetch(`${fleetmend.url}/v1/me`)).status).toBe(200);
  const begin = () => fetch(`${fresh.url}/v1/auth/login`, { redirect: 'manual' });
  expect(await (await begin()).text()).toMatch(/identity provider http.* cannot be used: .*API tokens.*still work/);
  provider.isDown = false;
  expect((await begin()).status).toBe(302);
  await fresh.process.stop();
});

test('a public client with a nested claim signs in behind HTTPS, with a __Host- cookie, for eight hours', async () => {
  const origin = 'https://fleetmend.example';
  const other = await startProvider(origin, PEOPLE, { isPublicClient: true, conformIdTokenClaims: false });
  const env = { ...other.env, FLEETMEND_OIDC_GROUPS_CLAIM: 'realm.roles' };
  const port = oidcProvider(oidcSettingsOf(env), env);
  const shop = await offlineWorkshop({ identityProvider: async () => port });
  await shop.policy(POLICY);
  const get = (url, cookie) => shop.handlers.api(gatewayEvent('GET', url, '', { cookie: cookie?.split(';')[0] }), {});
  const begun = await get('/v1/auth/login');
  const { url } = await browser('nested').visit(begun.headers.location, { stopAt: (each) => each.startsWith(origin) });
  const [cookie] = (await get(url.slice(origin.length), begun.cookies[0])).cookies;
  expect(cookie).toMatch(/^__Host-fleetmend_session=.*; Secure$/);
  expect(JSON.parse((await get('/v1/me', cookie)).body).scopes).toEqual(['admin']);
  // A sibling host could set this one.
  expect((await get('/v1/me', cookie.replace('__Host-', ''))).statusCode).toBe(401);
  shop.skip(8 * HOUR);
  expect(JSON.parse((await get('/v1/me', cookie)).body)).toMatchObject({
    status: 401,
    detail: expect.stringContaining('expired at'),
  });
});

test("a wrong client secret is named as the back end's fault, and is not repeated", async () => {
  const env = { ...provider.env, FLEETMEND_OIDC_CLIENT_SECRET: 'hunter2' };
  const [port, secret] = [oidcProvider(oidcSettingsOf(env), env), 'a'.repeat(43)];
  const first = await port.authorizationUrl(`${fleetmend.url}/v1/auth/callback`, secret, false);
  const { url } = await browser('root').visit(first, { stopAt: (each) => each.startsWith(fleetmend.url) });
  const error = await port.redeemCode(new URL(url), secret).catch((thrown) => thrown);
  expect([error.status, error.message.includes('invalid_client'), error.message.includes('hunter2')]).toEqual([
    502,
    true,
    false,
  ]);
});

test.each([
  [{ FLEETMEND_OIDC_CLIENT_ID: '' }, 'needs FLEETMEND_OIDC_CLIENT_ID'],
  [{ FLEETMEND_OIDC_ISSUER: 'http://sso.example' }, 'Plain HTTP is for loopback only'],
  [{ FLEETMEND_OIDC_ISSUER: 'https://sso.example/.well-known/openid-configuration' }, 'the issuer itself'],
  [{ FLEETMEND_PUBLIC_URL: 'https://example.com/fleetmend' }, 'must have no path'],
])('the settings %j are refused', (env, why) => {
  expect(() => oidcSettingsOf({ ...provider.env, ...env })).toThrow(why);
});
