import { startSession } from '../../shared/domain/access/sessions';
import { startControlPlane } from '../lab/control-plane';
import { cleanUp, eventually } from '../lab/processes';
import { denial, rule, stageOn } from '../lab/stage';
import { workshopOn } from '../lab/workshop';

// An approval counts only while its approver has the right, and a rejection never hides what happens later.

const [MINUTE, DAY] = [60_000, 86_400_000];
const TWO = { rules: [{ action: 'approve', approvals: 2 }] };
const ON_CALL = { access: [{ groups: ['on-call'], scope: 'approve' }] };
let plane, stage, shop, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  stage = stageOn(plane);
});
beforeEach(async () => {
  namespace = await stage.namespace();
  await stage.account(namespace, 'app');
});
afterAll(cleanUp);

const shown = async () => (await shop.listed(`namespace=${namespace}`))[0];
const roles = () => plane.admin.list('Role', namespace);
const isAllowed = (verb, resource) => stage.allowed(`${namespace}/app`, { namespace, verb, resource });

async function deny(verb, resource) {
  await shop.report(denial(`${namespace}/app`, verb, resource, { namespace }), { namespace });
  await shop.settle();
  return shown();
}
async function begin(policy, verb = 'list', resource = 'pods') {
  shop = await workshopOn(plane, policy);
  return deny(verb, resource);
}
async function decide(verb, token, more) {
  const { id, plan } = await shown();
  await shop.call('POST', `/v1/incidents/${id}/${verb}`, { planHash: plan?.hash, ...more }, token);
  await shop.settle();
  return shown();
}
const tokenOf = async (name, more, maker) =>
  (await shop.call('POST', '/v1/tokens', { name, scopes: ['approve'], ...more }, maker)).token;
const signIn = async (name, groups = ['on-call']) =>
  (await startSession(shop.ports, { person: { id: `id-of-${name}`, name, groups } })).token;

describe.each([
  ['its token is revoked', () => tokenOf('ann'), () => shop.call('DELETE', '/v1/tokens/ann')],
  ['its token expires', () => tokenOf('ann', { expiresInSeconds: 60 }), () => shop.skip(2 * MINUTE)],
  [
    "another token takes its token's name",
    () => tokenOf('ann'),
    async () => {
      await shop.call('DELETE', '/v1/tokens/ann');
      shop.skip(1);
      await tokenOf('ann');
    },
  ],
  ['the person is signed out everywhere', () => signIn('Ann'), () => shop.call('DELETE', '/v1/sessions/ann')],
  ["the person's group loses its access", () => signIn('Ann'), (policy) => shop.policy({ ...policy, access: [] })],
  [
    "its token's team loses the namespace",
    () => tokenOf('ann', { team: 'shop' }),
    (policy) => shop.policy({ ...policy, teams: [{ name: 'shop', namespaces: ['elsewhere'] }] }),
  ],
])('an approval is void once %s', (_, credential, endAccess) => {
  const teams = [{ name: 'shop', namespaces: ['team-*'] }];

  test('when it waits for a resume', async () => {
    const policy = { ...ON_CALL, teams };
    await begin(policy);
    await shop.call('POST', '/v1/pause', {});
    expect((await decide('approve', await credential())).paused).toBe(true);
    await endAccess(policy);
    await shop.call('POST', '/v1/resume', {});
    await shop.settle();
    expect(await shown()).toMatchObject({
      state: 'awaiting-approval',
      reason: expect.stringContaining('no longer counts'),
    });
    expect(await roles()).toEqual([]);
  });

  test('when it is the first of two', async () => {
    const policy = { ...ON_CALL, ...TWO, teams };
    await begin(policy);
    await decide('approve', await credential());
    await endAccess(policy);
    const { state, partialApprovals } = await decide('approve', await tokenOf('ben'));
    expect([state, partialApprovals.map(({ by }) => by), await roles()]).toEqual(['awaiting-approval', ['ben'], []]);
    expect((await decide('approve', await tokenOf('cat'))).state).toBe('repaired');
  });
});

test('a revoked approval leaves the screen by itself', async () => {
  await begin(TWO);
  await decide('approve', await tokenOf('ann'));
  await shop.call('DELETE', '/v1/tokens/ann');
  await shop.settle();
  expect((await shown()).partialApprovals).toEqual([]);
});

test('a run that has started, and has not written, stops when its approver is revoked', async () => {
  const { id, plan } = await begin({});
  const token = await tokenOf('ann');
  const { put } = shop.ports.store;
  shop.ports.store.put = async (write, ...rest) => {
    const isWritten = await put(write, ...rest);
    if (write.value.record.state === 'repairing') {
      shop.ports.store.put = put;
      await shop.call('DELETE', '/v1/tokens/ann');
    }
    return isWritten;
  };
  await shop.call('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash }, token);
  for (const wait of [0, MINUTE]) await shop.settle(wait);
  const { state, history } = await shown();
  expect([state, history.some((each) => each.state === 'repairing'), await roles()]).toEqual([
    'awaiting-approval',
    true,
    [],
  ]);
});

test.each([
  ['the first admin and a token that it made', async () => [undefined, await tokenOf('robot')]],
  ['a token and the first admin, who made it', async () => [await tokenOf('robot'), undefined]],
  [
    'a person and a token that was made with their token',
    async () => {
      const ann = await signIn('ann', ['admins']);
      return [ann, await tokenOf('robot', {}, await tokenOf('tool', { scopes: ['admin'] }, ann))];
    },
  ],
])('%s are one approver', async (_, credentials) => {
  await begin({ ...TWO, access: [{ groups: ['admins'], scope: 'admin' }, ...ON_CALL.access] });
  const [first, second] = await credentials();
  await decide('approve', first);
  await expect(decide('approve', second)).rejects.toThrow('A token and its maker count as one person');
  expect(await roles()).toEqual([]);
  expect((await decide('approve', await signIn('ben'))).state).toBe('repaired');
});

describe('a right that an approver left out', () => {
  async function approveInPart() {
    await begin({}, 'list', 'pods');
    await deny('get', 'secrets');
    return decide('approve', undefined, { without: ['secrets'] });
  }

  test('stays out of the plan and the lasting fix after an undo', async () => {
    await approveInPart();
    await decide('undo');
    await eventually(async () => !(await isAllowed('list', 'pods')));
    await shop.settle(MINUTE);
    const { state, plan, fix } = await shown();
    expect([state, fix.yaml]).toEqual(['undone', expect.stringContaining('pods')]);
    expect(JSON.stringify([plan, fix])).not.toContain('secrets');
    expect((await decide('approve')).state).toBe('repaired');
    expect(JSON.stringify(await roles())).not.toContain('secrets');
  });

  test('is asked about if it is first denied long afterwards', async () => {
    await approveInPart();
    await shop.settle(2 * DAY);
    await shop.policy({ rules: [{ action: 'auto' }] });
    expect((await deny('get', 'secrets')).state).toBe('awaiting-approval');
    expect(await isAllowed('get', 'secrets')).toBe(false);
  });

  test('is called that when it is denied again, and can still be approved', async () => {
    await approveInPart();
    const { reason, rejections, inPlace } = await deny('get', 'secrets');
    expect(reason).toMatch(/^Approved in part by admin on .*Left out: .*get secrets/);
    expect([rejections[0].summary, inPlace.length]).toEqual([reason, 2]);
    expect((await decide('approve')).state).toBe('repaired');
    await eventually(() => isAllowed('get', 'secrets'));
  });
});

describe('after a rejection', () => {
  const announced = () => shop.events.filter(({ repair }) => repair === 'missing-secret').map(({ to }) => to);

  test('a missing Secret that is made resolves, and its next outage asks for a person', async () => {
    shop = await workshopOn(plane);
    const report = () => shop.handle({ kind: 'secret-missing', name: 'db', namespace }, { namespace });
    await report();
    expect((await decide('reject')).state).toBe('rejected');
    await shop.settle(3 * DAY);
    expect((await report()).state).toBe('rejected');
    await stage.secret(namespace, 'db', {});
    await shop.settle(7 * MINUTE);
    expect((await shown()).state).toBe('resolved');
    await plane.admin.delete('Secret', namespace, 'db');
    await report();
    expect(announced().slice(-4)).toEqual(['rejected', 'resolved', 'open', 'needs-human']);
  });

  test('another fault of the same Secret is not hidden', async () => {
    shop = await workshopOn(plane);
    await shop.handle({ kind: 'secret-key-missing', name: 'db', key: 'password', namespace }, { namespace });
    const { code } = await decide('reject');
    await stage.secret(namespace, 'db', { user: 'dQ==' });
    await shop.settle(7 * MINUTE);
    expect([code, await shown()]).toMatchObject([
      'secret-missing',
      { state: 'needs-human', code: 'secret-key-missing' },
    ]);
  });

  test('an incident keeps its reason while its forwarder is silent', async () => {
    await begin({});
    await shop.beat();
    const { reason } = await decide('reject');
    await shop.settle(8 * DAY);
    expect((await shop.listed('repair=rbac'))[0]).toMatchObject({ state: 'rejected', reason });
  });

  test('another missing key of the same Secret is not hidden', async () => {
    shop = await workshopOn(plane);
    const lacking = (key) => shop.handle({ kind: 'secret-key-missing', name: 'db', key, namespace }, { namespace });
    await stage.secret(namespace, 'db', { user: 'dQ==' });
    await lacking('debug');
    await decide('reject');
    await plane.admin.patch('Secret', namespace, 'db', { data: { debug: 'dQ==', user: null } });
    shop.skip(1000);
    expect(await lacking('user')).toMatchObject({
      state: 'needs-human',
      description: { summary: expect.stringContaining('user') },
    });
  });

  test('the end of a fault that is seldom reported is noticed', async () => {
    shop = await workshopOn(plane);
    const report = () => shop.handle({ kind: 'secret-missing', name: 'db', namespace }, { namespace });
    await report();
    await decide('reject');
    await shop.settle(3 * DAY);
    await report();
    for (let step = 0; step < 6; step++) await shop.settle(5 * MINUTE);
    await stage.secret(namespace, 'db', {});
    await shop.settle(15 * MINUTE);
    expect((await shown()).state).toBe('resolved');
  });

  test.each(['reject', 'undo'])(
    'by %s, a right that the owner gives resolves, and is never granted unasked',
    async (verb) => {
      await begin({});
      if (verb === 'undo') await decide('approve');
      await decide(verb);
      await shop.policy({ rules: [{ action: 'auto' }] });
      await stage.grant(`${namespace}/app`, namespace, [rule('', 'pods', 'get list watch')]);
      await eventually(() => isAllowed('list', 'pods'));
      await shop.settle(7 * MINUTE);
      expect((await shown()).state).toBe('resolved');
      const [binding] = await plane.admin.list('RoleBinding', namespace);
      await plane.admin.delete('RoleBinding', namespace, binding.metadata.name);
      await eventually(async () => !(await isAllowed('list', 'pods')));
      expect((await deny('list', 'pods')).state).toBe('awaiting-approval');
      expect(await plane.admin.list('RoleBinding', namespace)).toEqual([]);
    },
  );
});

describe('a cluster has one name', () => {
  const direct = () => ({ server: plane.server, caCertificate: plane.ca, credentials: { token: plane.token } });
  const add = (name, body, token) => shop.request('PUT', `/v1/clusters/${name}`, body, token);
  beforeEach(async () => {
    shop = await workshopOn(plane);
  });

  test('so a second is refused, directly, with an agent and by enrolment, until the first is removed', async () => {
    const agent = { connection: 'agent', uid: await stage.clusterUid() };
    for (const body of [direct(), agent])
      expect(await add('again', body)).toMatchObject({
        status: 409,
        body: { detail: expect.stringContaining('as lab') },
      });
    const enrolled = await add('again', agent, await tokenOf('joiner', { scopes: ['enrol'] }));
    expect([enrolled.status, enrolled.body.detail.includes('lab')]).toEqual([409, false]);
    expect((await shop.call('GET', '/v1/clusters')).items.map(({ name }) => name)).toEqual(['lab']);
    await shop.call('DELETE', '/v1/clusters/lab');
    expect((await add('again', direct())).status).toBe(201);
  });

  test('so an agent that was registered without its UID is turned away when it shows it', async () => {
    const { agentToken } = (await add('again', { connection: 'agent' })).body;
    const hello = {
      version: '0',
      repairs: [],
      clusterUid: await stage.clusterUid(),
      limits: { summary: 'none', digest: '' },
    };
    const { status, body } = await shop.request(
      'POST',
      '/v1/agent',
      { version: 1, type: 'poll', agent: hello, busy: [], room: 1 },
      agentToken,
    );
    expect([status, body.detail]).toEqual([409, expect.stringContaining('as lab')]);
  });

  test('so of two names that are registered at once, one is refused', async () => {
    await shop.call('DELETE', '/v1/clusters/lab');
    shop.skip(MINUTE);
    const answers = await Promise.all(['one', 'two'].map((name) => add(name, direct())));
    expect(answers.map(({ status }) => status).sort()).toEqual([201, 409]);
  });
});
