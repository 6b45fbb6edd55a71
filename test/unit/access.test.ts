import fc from 'fast-check';
import { startSession } from '../../shared/domain/access/sessions';
import { registerLocal } from '../../shared/domain/fleet/registration';
import { newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { audit } from '../../shared/domain/timeline/audit';
import { makePlan } from '../../shared/engine/steps/plan';
import { ADMIN_TOKEN } from '../lab/fleetmend';
import { cleanUp } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { gatewayEvent, queueEvent } from '../lab/workshop';

const YEAR = 365 * 86_400_000;
const VERBS = ['approve', 'reject', 'undo', 'cancel'];

afterAll(cleanUp);

/** Stores a grant that waits for approval, or with the scope `-`, a cluster-wide one. No cluster is needed for who may see it. */
async function seed({ ports }, cluster, namespace, scope = namespace, name = 'app') {
  const where = scope === '-' ? undefined : scope;
  const subject = {
    repair: 'rbac',
    target: { kind: 'ServiceAccount', namespace, name },
    scope: where,
    variant: 'other',
  };
  const object = { kind: where ? 'Role' : 'ClusterRole', metadata: { namespace: where, name: 'grant' }, rules: [] };
  const plan = makePlan(
    [{ op: 'create', object }],
    [{ test: 'allowed', account: `${namespace}/${name}`, right: { verb: 'get', resource: 'pods', namespace: where } }],
  );
  const incident = {
    ...newIncident(cluster, subject, 'It may not get pods.', ports.now()),
    state: 'awaiting-approval',
    plan,
    announced: 1,
    recheckAt: ports.now() + YEAR,
  };
  await incidents.update(ports, incident.id, () => incident);
  return incident;
}

/** Does the backfill, requests for rechecks and rollouts, and no work that would need a cluster. */
async function inBackground(shop, collections = ['backfills', 'rechecks', 'rollouts']) {
  await shop.handlers.sweep({}, {});
  while (shop.wakeUps.length > 0)
    for (const wakeUp of shop.wakeUps.splice(0))
      if (collections.includes(wakeUp.collection)) await shop.handlers.remediate(queueEvent(wakeUp), {});
}

const tokenFor = async (shop, name, terms) => (await shop.call('POST', '/v1/tokens', { name, ...terms })).token;
const sessionFor = async ({ ports }, groups, origin) =>
  (await startSession(ports, { person: { id: groups.join(), name: 'someone', groups } }, origin)).token;

async function everyPage(shop, path, token) {
  const items = [];
  for (let page = { next: '' }; page.next !== undefined; items.push(...page.items))
    page = await shop.call('GET', `${path}${page.next && `&after=${encodeURIComponent(page.next)}`}`, undefined, token);
  return items;
}

describe('every route of the OpenAPI document', () => {
  const FLEET_READERS = ['read', 'register', 'approve', 'admin', 'admin in a browser'];
  const [APPROVERS, REGISTRARS, ADMINS] = [['approve'], ['register'], []].map((more) => [
    ...more,
    'admin',
    'admin in a browser',
  ]);
  const OWNERS = ['team read', 'team approve', 'team person'];
  const STRANGERS = ['other team'];
  const UNKNOWN = ['nobody', 'revoked', 'expired', 'forwarder', 'agent', 'team as fma'];
  const EVERYONE = [...FLEET_READERS, ...OWNERS, ...STRANGERS, ...UNKNOWN, 'enrol', 'team that is gone'];

  /** Who gets past authorisation, and who is told that there is no such thing. Any other known caller gets 403. */
  const each = (routes, allowed, hidden = []) => routes.map((route) => [route, { allowed, hidden }]);
  const deciding = [...APPROVERS, 'team approve', 'team person'];
  const EXPECTED = Object.fromEntries([
    ...each(
      [
        'GET /healthz',
        'GET /readyz',
        'GET /v1/auth/login',
        'GET /v1/auth/methods',
        'GET /v1/auth/callback',
        'POST /v1/auth/device',
        'POST /v1/auth/device/token',
      ],
      EVERYONE,
    ),
    ...each(
      ['me', 'fleet', 'activity', 'incidents', 'groups', 'counts', 'patches', 'clusters', 'audit', 'rollouts'].map(
        (path) => `GET /v1/${path}`,
      ),
      [...FLEET_READERS, ...OWNERS, ...STRANGERS],
    ),
    ...each(
      ['incidents/{id}', 'clusters/{name}', 'rollouts/{id}'].map((path) => `GET /v1/${path}`),
      [...FLEET_READERS, ...OWNERS],
      STRANGERS,
    ),
    ...each(
      [
        ...[...VERBS, 'recheck', 'pull-request', 'snooze'].map((verb) => `POST /v1/incidents/{id}/${verb}`),
        'POST /v1/patches/{id}/retire',
        'POST /v1/rollouts/{id}/stop',
      ],
      deciding,
      STRANGERS,
    ),
    ...each(
      [...VERBS, 'snooze'].map((verb) => `POST /v1/groups/{fingerprint}/${verb}`),
      deciding,
      STRANGERS,
    ),
    ...each(
      ['policy', 'policy/warnings', 'policy/versions', 'policy/versions/{number}', 'clusters/{name}/check', 'sinks']
        .map((path) => `GET /v1/${path}`)
        .concat('POST /v1/policy/dry-run', 'POST /v1/policy/check', 'GET /v1/policy/text'),
      FLEET_READERS,
    ),
    ...each(['GET /v1/credentials', 'GET /v1/credentials/summary'], [...FLEET_READERS, ...OWNERS, ...STRANGERS]),
    // A team may ask for a scan only if it names a cluster.
    ...each(['POST /v1/pause', 'POST /v1/resume', 'POST /v1/scans'], APPROVERS),
    ...each(['PUT /v1/clusters/{name}'], [...REGISTRARS, 'enrol']),
    ...each(['PATCH /v1/clusters/{name}', 'DELETE /v1/clusters/{name}', 'POST /v1/clusters/{name}/rotate'], REGISTRARS),
    ...each(
      [
        'PUT /v1/policy',
        'POST /v1/tokens',
        'GET /v1/tokens',
        'DELETE /v1/tokens/{name}',
        'DELETE /v1/sessions/{person}',
        'POST /v1/slack/test',
        'POST /v1/sinks/{name}/test',
      ],
      ADMINS,
    ),
    ...each(
      ['POST /v1/auth/links', 'POST /v1/auth/device/confirm', 'GET /metrics'],
      [...FLEET_READERS, ...OWNERS, ...STRANGERS],
    ),
    ...each(['POST /v1/auth/session'], [...FLEET_READERS, ...OWNERS, ...STRANGERS]),
    // These know only their own kind of credential.
    ['POST /v1/findings', { only: ['forwarder'] }],
    ['POST /v1/agent', { only: ['agent'] }],
    ['POST /v1/slack/interactions', { only: [] }],
    ['POST /v1/auth/logout', { only: ['team person', 'admin in a browser'] }],
  ]);
  const ORIGIN = 'http://127.0.0.1';

  async function scene() {
    const shop = await offlineWorkshop({ slack: async () => ({ signingSecret: 'unknown to every caller' }) });
    const teams = [
      { name: 'shop', namespaces: ['shop'], groups: ['shop'], scope: 'approve' },
      { name: 'other', namespaces: ['*'], clusterLabels: { env: 'prod' } },
    ];
    await shop.policy({ teams: [...teams, { name: 'gone', namespaces: ['shop'] }] });
    const tokens = {
      nobody: '',
      forwarder: shop.tokens.get('lab'),
      agent: (await shop.call('PUT', '/v1/clusters/edge', { connection: 'agent' })).agentToken,
      expired: await tokenFor(shop, 'expired', { scopes: ['admin'], expiresInSeconds: 1 }),
      revoked: await tokenFor(shop, 'revoked', { scopes: ['admin'] }),
      'team that is gone': await tokenFor(shop, 'gone', { scopes: ['approve'], team: 'gone' }),
      'other team': await tokenFor(shop, 'other', { scopes: ['approve'], team: 'other' }),
    };
    for (const scope of ['read', 'register', 'approve', 'admin', 'enrol'])
      tokens[scope] = await tokenFor(shop, `a-${scope}`, { scopes: [scope] });
    for (const scope of ['read', 'approve'])
      tokens[`team ${scope}`] = await tokenFor(shop, `shop-${scope}`, { scopes: [scope], team: 'shop' });
    tokens['team as fma'] = tokens['team approve'].replace(/^\w+/, 'fma');
    await shop.call('DELETE', '/v1/tokens/revoked');
    await shop.policy({ teams, access: [{ groups: ['sre'], scope: 'admin' }] });
    tokens['team person'] = await sessionFor(shop, ['shop']);
    const cookie = `fleetmend_session=${await sessionFor(shop, ['sre'], ORIGIN)}`;
    const incident = await seed(shop, 'lab', 'shop');
    const plans = { [incident.id]: incident.plan.hash };
    const rollout = await shop.call('POST', `/v1/groups/${incident.fingerprint}/reject`, { plans });
    shop.skip(1000);
    const headersOf = (caller) =>
      caller in tokens ? { authorization: `Bearer ${tokens[caller]}`, origin: ORIGIN } : { cookie, origin: ORIGIN };
    return { shop, incident, plans, rollout, headersOf };
  }

  async function outcomeOf(route, caller, { shop, incident, plans, rollout, headersOf }) {
    const [method, path] = route.split(' ');
    const id = path.includes('rollouts') ? rollout.id : incident.id;
    const url = path.replace(
      /\{(\w+)\}/,
      (_, name) => ({ id, fingerprint: incident.fingerprint, name: 'lab', number: 1, person: 'none' })[name],
    );
    const body =
      path.endsWith('}/snooze') && path.includes('groups')
        ? { for: '1h', incidents: [id] }
        : path.includes('groups')
          ? { plans }
          : /\{id\}\/approve/.test(path)
            ? { planHash: incident.plan.hash }
            : {};
    const handler =
      shop.handlers[
        { '/v1/findings': 'ingest', '/v1/agent': 'agent', '/v1/slack/interactions': 'slack' }[path] ?? 'api'
      ];
    const { statusCode, body: answer } = await handler(gatewayEvent(method, url, body, headersOf(caller)), {});
    if ([401, 403, 429, 500].includes(statusCode)) return statusCode;
    // A group that one cannot see is answered as one that has changed.
    return /There is no (incident|cluster|rollout)|changed, or cannot take \\"(approve|reject|cancel|snooze)/.test(
      answer,
    )
      ? 'hidden'
      : 'allowed';
  }

  test('is known here', async () => {
    const { paths } = await (await offlineWorkshop()).call('GET', '/v1/openapi.json');
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    expect(routes.sort()).toEqual(Object.keys(EXPECTED).sort());
  });

  test.each(Object.entries(EXPECTED))(
    '%s answers each kind of caller as it should',
    async (route, { allowed, hidden, only }) => {
      const [found, expected] = [{}, {}];
      let staged = await scene();
      for (const caller of EVERYONE) {
        found[caller] = await outcomeOf(route, caller, staged);
        if (found[caller] === 'allowed' && !route.startsWith('GET')) staged = await scene();
        if (route.endsWith('/session') && caller.endsWith('browser')) expected[caller] = 401;
        else if (only) expected[caller] = only.includes(caller) ? 'allowed' : 401;
        else if (allowed.includes(caller)) expected[caller] = 'allowed';
        // Nobody can undo this group, so owners and strangers get the same answer.
        else if (hidden.includes(caller))
          expected[caller] = route.endsWith('{fingerprint}/undo') ? 'allowed' : 'hidden';
        else expected[caller] = UNKNOWN.includes(caller) ? 401 : 403;
      }
      expect(found).toEqual(expected);
    },
  );

  test.each([
    ['revoked', 'was revoked at'],
    ['expired', 'expired at'],
    ['forwarder', "a forwarder's token"],
    ['agent', "an agent's token"],
    ['team that is gone', 'not in the policy now'],
  ])('tells the caller "%s" why', async (caller, why) => {
    const { shop, headersOf } = await scene();
    expect((await shop.handlers.api(gatewayEvent('GET', '/v1/me', '', headersOf(caller)), {})).body).toContain(why);
  });
});

test("a team's token, and one that expires, lack the prefix that the first release takes for the whole fleet", async () => {
  const shop = await offlineWorkshop();
  await shop.policy({ teams: [{ name: 'shop', namespaces: ['shop'] }] });
  const make = (terms) =>
    shop.request('POST', '/v1/tokens', { name: Object.keys(terms).join('-'), scopes: ['read'], ...terms });
  for (const terms of [{ team: 'shop' }, { expiresInSeconds: 60 }])
    expect((await make(terms)).body.token).toMatch(/^fmt\./);
  expect((await make({ team: 'shpo' })).body.detail).toContain('There is no team shpo');
  expect((await make({ team: 'shop', scopes: ['admin'] })).status).toBe(400);
});

test("no team reads or changes another's incident, whatever the policy is or becomes", async () => {
  const NAMESPACES = ['ant', 'ant-eu', 'bee', 'bee-eu', 'cow'];
  const GLOBS = {
    ant: ['ant'],
    'ant*': ['ant', 'ant-eu'],
    '*-eu': ['ant-eu', 'bee-eu'],
    bee: ['bee'],
    cow: ['cow'],
    '*': NAMESPACES,
  };
  const CLUSTERS = ['lab', 'live'];
  const team = fc.record({
    namespaces: fc.subarray(Object.keys(GLOBS), { minLength: 1, maxLength: 2 }),
    env: fc.constantFrom(undefined, 'dev', 'prod'),
    scope: fc.constantFrom('read', 'approve', 'approve'),
  });
  const fault = fc.tuple(
    fc.constantFrom(...CLUSTERS),
    fc.constantFrom(...NAMESPACES),
    fc.constantFrom(undefined, undefined, undefined, '-', ...NAMESPACES),
  );
  const era = fc.record({
    teams: fc.tuple(team, team, team),
    env: fc.constantFrom('dev', 'prod'),
    mine: fc.subarray([0, 1, 2], { minLength: 1, maxLength: 2 }),
    isIndexed: fc.boolean(),
    verb: fc.constantFrom('approve', 'reject', 'cancel'),
    asGroup: fc.boolean(),
  });
  const met = { allowed: 0, forbidden: 0, hidden: 0 };

  async function play(faults, eras) {
    const shop = await offlineWorkshop();
    for (const { teams, env, mine, isIndexed, verb, asGroup } of eras) {
      await registerLocal(shop.ports, {
        name: 'live',
        server: 'https://live.example',
        mode: 'enforce',
        labels: { env },
      });
      const all = [
        ...new Map(
          (await Promise.all(faults.map((each) => seed(shop, ...each)))).map((each) => [each.id, each]),
        ).values(),
      ];
      for (const { id, cluster } of all)
        await audit(shop.ports, { action: 'start', by: 'policy', cluster, incident: id });
      await shop.policy({ teams: [] });
      await inBackground(shop);
      await shop.policy({
        teams: teams.map(({ env, ...rest }, at) => ({
          ...rest,
          name: `t${at}`,
          groups: [`g${at}`],
          clusterLabels: env && { env },
        })),
      });
      if (isIndexed) await inBackground(shop);
      const token = await sessionFor(
        shop,
        mine.map((at) => `g${at}`),
      );

      const owns = (cluster, namespace, scopes) =>
        mine.some((at) => {
          const [its, label] = [teams[at], cluster === 'lab' ? 'dev' : env];
          return (
            scopes.includes(its.scope) &&
            (its.env ?? label) === label &&
            its.namespaces.some((glob) => GLOBS[glob].includes(namespace))
          );
        });
      const ownsAll = ({ cluster, target, scope = target.namespace }, scopes) =>
        [target.namespace, scope].every((each) => owns(cluster, each, scopes));
      const visible = all.filter((each) => ownsAll(each, ['read', 'approve']));
      const ids = (items, key = 'id') => [...new Set(items.map((each) => each[key]))].sort();
      const list = (path) => everyPage(shop, `/v1/${path}limit=3`, token);
      for (const query of ['', 'order=newest&', 'state=awaiting-approval,open&', 'repair=rbac&'])
        expect((await list(`incidents?${query}`)).map(({ id }) => id).sort()).toEqual(ids(visible));
      expect(ids(await list('incidents?cluster=live&'))).toEqual(
        ids(visible.filter(({ cluster }) => cluster === 'live')),
      );
      expect(ids(await list('audit?'), 'incident')).toEqual(ids(visible));
      const groups = await list('groups?');
      expect([ids(groups, 'fingerprint'), groups.reduce((sum, { clusters }) => sum + clusters, 0)]).toEqual([
        ids(visible, 'fingerprint'),
        visible.length,
      ]);
      expect((await shop.call('GET', '/v1/counts', undefined, token)).states).toEqual(
        visible.length > 0 ? { 'awaiting-approval': visible.length } : {},
      );

      for (const incident of all) {
        const { id, fingerprint, plan, scope } = incident;
        const verdict = !visible.includes(incident)
          ? 'hidden'
          : scope && ownsAll(incident, ['approve'])
            ? 'allowed'
            : 'forbidden';
        const shown = await shop.request('GET', `/v1/incidents/${id}`, undefined, token);
        expect([shown.status, shown.body.actions?.length > 0]).toEqual([
          verdict === 'hidden' ? 404 : 200,
          verdict === 'allowed',
        ]);
        const decide = (its) =>
          asGroup
            ? shop.request('POST', `/v1/groups/${fingerprint}/${verb}`, { plans: { [its]: plan.hash } }, token)
            : shop.request('POST', `/v1/incidents/${its}/${verb}`, { planHash: plan.hash }, token);
        const { status, body } = await decide(id);
        await inBackground(shop, ['rollouts']);
        const isChanged = (await incidents.get(shop.ports, id)).state !== 'awaiting-approval';
        expect([status < 300, isChanged, status === 403]).toEqual([
          verdict === 'allowed',
          verdict === 'allowed',
          verdict === 'forbidden' || mine.every((at) => teams[at].scope === 'read'),
        ]);
        const absent = `${fingerprint}-00000000`;
        if (verdict === 'hidden')
          expect(JSON.stringify(body).replace(id, absent)).toBe(JSON.stringify((await decide(absent)).body));
        met[verdict]++;
      }
      if (visible.length === 0)
        expect(await shop.call('GET', '/v1/rollouts?limit=1', undefined, token)).toEqual({ items: [] });
      const named = (await list('rollouts?')).flatMap((each) => each.incidents);
      expect(ids(visible)).toEqual(expect.arrayContaining(named));
      for (const { id } of (await shop.call('GET', '/v1/rollouts?active=true')).items)
        await shop.call('POST', `/v1/rollouts/${id}/stop`, {});
      await inBackground(shop);
    }
  }
  await fc.assert(fc.asyncProperty(fc.array(fault, { minLength: 4, maxLength: 12 }), fc.tuple(era, era), play), {
    seed: 19,
    numRuns: 30,
  });
  expect(Math.min(...Object.values(met))).toBeGreaterThan(30);
});

describe('among many incidents', () => {
  let shop, token;
  beforeAll(async () => {
    shop = await offlineWorkshop();
    for (let at = 0; at < 3000; at++)
      await seed(shop, 'lab', at % 20 ? `other-${at % 50}` : `shop-${at % 7}-eu`, undefined, `app-${at}`);
    const overlapping = Array.from({ length: 40 }, (_, at) => ({ name: `team-${at}`, namespaces: ['other-*'] }));
    await shop.policy({ teams: [{ name: 'shop', namespaces: ['*-eu'] }, ...overlapping] });
    await inBackground(shop);
    token = await tokenFor(shop, 'shop', { scopes: ['read'], team: 'shop' });
  });

  test.each([
    ['incidents?', 101],
    ['incidents?order=newest&state=awaiting-approval', 101],
    ['groups?', 100],
  ])("a team's first page of %s is full, and reads only its own", async (path, records) => {
    const { store } = shop.ports;
    let read = 0;
    const getMany = (collection, ids) => {
      if (collection === 'incidents') read += ids.length;
      return store.getMany(collection, ids);
    };
    shop.ports.store = { ...store, getMany };
    const { items } = await shop.call('GET', `/v1/${path}`, undefined, token);
    shop.ports.store = store;
    expect([items.length, read]).toEqual([100, records]);
  });

  test("a team's cursor gives away no id, and cannot be made up", async () => {
    const { items, next } = await shop.call('GET', '/v1/incidents?namespace=other-1&limit=1', undefined, ADMIN_TOKEN);
    expect(next).toBe(items[0].id);
    expect((await shop.request('GET', `/v1/incidents?after=${next}`, undefined, token)).status).toBe(400);
    const page = await shop.call('GET', '/v1/incidents?cluster=lab', undefined, token);
    expect(Buffer.from(page.next, 'base64url').toString('latin1') + page.next).not.toMatch(/[a-z0-9]{12}-[a-z0-9]{8}/);
  });
});
