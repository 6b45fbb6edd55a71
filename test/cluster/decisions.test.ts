import { THROUGH_AGENT } from '../lab/agent';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { cleanUp, eventually } from '../lab/processes';
import { denial, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { AUTO, workshopOn } from '../lab/workshop';

const [MINUTE, DAY] = [60_000, 86_400_000];
let planes, proxy, admin, stage, tls, namespace, shop;

beforeAll(async () => {
  planes = await Promise.all([startControlPlane(), startControlPlane()]);
  [proxy, admin, stage, tls] = [await startFaultProxy(planes[0]), planes[0].admin, stageOn(planes[0]), await tlsData()];
});
beforeEach(async () => {
  proxy.intercept = () => undefined;
  namespace = await stage.namespace();
  await stageOn(planes[1]).namespace(namespace);
  for (const plane of planes) await stageOn(plane).account(namespace, 'app');
  shop = await workshopOn(proxy);
});
afterAll(cleanUp);

const mayNot = (right, scope = namespace) => denial(`${namespace}/app`, ...right.split(' '), { namespace: scope });
const rolesIn = async ({ admin } = planes[0]) =>
  (await admin.list('Role', namespace))
    .flatMap(({ rules }) => rules.map(({ resources, verbs }) => `${verbs} ${resources}`))
    .sort();
const post = (verb, { id, plan }) =>
  shop.request('POST', `/v1/incidents/${id}/${verb}`, verb === 'cancel' ? {} : { planHash: plan?.hash });
const isWriteTo =
  (resource) =>
  ({ method, path, isDryRun }) =>
    method === 'POST' && path.endsWith(`/${resource}`) && !isDryRun;
const refuse = (when) => {
  proxy.intercept = (request) => when(request) && { status: 503 };
};
const relent = () => {
  proxy.intercept = () => undefined;
};

async function ask(right, cluster = 'lab', scope = namespace) {
  await shop.report(mayNot(right, scope), { namespace }, cluster);
  await shop.settle();
  return (await shop.listed(`cluster=${cluster}&repair=rbac`)).find((each) => (each.scope ?? '') === scope);
}

async function decide(verb, incident, wait = 0) {
  expect((await post(verb, incident)).status).toBe(200);
  await shop.settle();
  await shop.settle(wait);
  return shop.show(incident);
}

async function decideGroup(verb, ...members) {
  const plans = Object.fromEntries(members.map(({ id, plan }) => [id, plan.hash]));
  const answer = await shop.request('POST', `/v1/groups/${members[0].fingerprint}/${verb}`, { plans });
  for (let round = 0; round < 3; round++) await shop.settle(6000);
  return answer;
}

describe('a decision on a group', () => {
  beforeEach(() => shop.register(planes[1], 'prod'));

  test('rejects a member whose approval waits for a pause to end', async () => {
    const [dev] = [await ask('list pods'), await ask('list pods', 'prod')];
    await shop.cli('pause');
    await decide('approve', dev);
    expect((await shop.cli('incident', 'reject', dev.fingerprint)).code).toBe(0);
    await shop.cli('resume');
    await shop.settle(MINUTE);
    expect([await rolesIn(), await shop.listed('state=rejected')]).toEqual([
      [],
      [expect.anything(), expect.anything()],
    ]);
  });

  test('fails, and says so, when its undo cannot reach a run that is under way', async () => {
    const [dev, prod] = [await ask('list pods'), await ask('list pods', 'prod')];
    await decide('approve', prod);
    refuse(isWriteTo('rolebindings'));
    await decide('approve', dev);
    const { code, stderr } = await shop.cli('incident', 'undo', dev.fingerprint);
    expect([code, stderr, await rolesIn(planes[1])]).toEqual([1, expect.stringContaining(`leaves out ${dev.id}`), []]);
  });

  test.each(['reject', 'undo', 'cancel'])('never lifts a %s, however often it is sent', async (verb) => {
    const [dev, prod] = [await ask('list pods'), await ask('list pods', 'prod')];
    if (verb === 'undo') await decide('approve', prod);
    await decide(verb, prod, 2000);
    await shop.cli('incident', 'approve', dev.fingerprint);
    const again = await shop.cli('incident', 'approve', dev.fingerprint);
    const direct = await decideGroup('approve', prod);
    expect([await rolesIn(), await rolesIn(planes[1])]).toEqual([['get,list,watch pods'], []]);
    expect([again.code, again.stderr, direct.status]).toEqual([
      1,
      expect.stringContaining(`incident approve ${prod.id}`),
      409,
    ]);
  });

  test('that names a rejected incident among others goes on without it, and says so', async () => {
    const [dev, prod] = [await ask('list pods'), await ask('list pods', 'prod')];
    await decide('reject', prod);
    expect((await decideGroup('approve', dev, prod)).body).toMatchObject({ incidents: [dev.id], leftOut: [prod.id] });
    expect([await rolesIn(), await rolesIn(planes[1])]).toEqual([['get,list,watch pods'], []]);
  });

  test('tries each plan in a canary of its own', async () => {
    await shop.register(proxy, 'x-canary');
    await shop.register(planes[1], 'y-rest');
    const members = [
      await ask('get pods'),
      await ask('get pods', 'prod'),
      await ask('get services', 'x-canary'),
      await ask('get services', 'y-rest'),
    ];
    const failing = members[2].plan.steps[1].object.metadata.name;
    proxy.intercept = (request) =>
      isWriteTo('rolebindings')(request) && request.body.includes(failing) && { status: 422 };
    await decideGroup('approve', ...members);
    const states = await Promise.all(members.map(async (each) => (await shop.show(each)).state));
    expect(states).toEqual(['repaired', 'repaired', 'failed', 'awaiting-approval']);
  });
});

describe('a rejected right', () => {
  test('is in no other plan, and comes back only when a person names its incident', async () => {
    await decide('reject', await ask('list secrets'));
    const next = await ask('list configmaps');
    expect(next.plan.steps[0].object.rules).toEqual([
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch'] },
    ]);
    await decide('approve', next);
    await shop.policy(AUTO);
    expect((await ask('watch secrets')).state).toBe('rejected');
    // A denial after a long silence is a new outage. A person is asked, whatever the policy says.
    await shop.settle(200 * DAY);
    expect((await ask('watch secrets')).state).toBe('awaiting-approval');
    expect(await rolesIn()).toEqual(['get,list,watch configmaps']);

    const lifted = await shop.cli('incident', 'approve', next.id);
    expect(lifted).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/lifts an earlier rejection. Rejected by admin.*watch secrets/),
    });
    expect(await rolesIn()).toEqual(['get,list,watch configmaps', 'get,list,watch secrets']);
  });

  test('does not return inside a wider grant, in this incident or in another', async () => {
    const named = `configmaps "one" is forbidden: ${mayNot('get configmaps').split('forbidden: ')[1]}`;
    const rejected = await decide('reject', await shop.show(await shop.handle(named, { namespace })));
    expect((await ask('get configmaps')).state).toBe('rejected');
    expect(await ask('get configmaps', 'lab', '')).toMatchObject({
      state: 'needs-human',
      advice: expect.stringContaining(rejected.id),
    });
    expect((await ask('get nodes', 'lab', '')).plan.steps[0].object.rules).toMatchObject([{ resources: ['nodes'] }]);
  });

  test('is not lifted by an approval of what was on screen before the rejection', async () => {
    const shown = await ask('list secrets');
    await decide('reject', shown);
    const body = { planHash: shown.plan.hash, revision: shown.revision };
    expect((await shop.request('POST', `/v1/incidents/${shown.id}/approve`, body)).status).toBe(409);
  });

  test('stays rejected if the approval that would lift it expires unused', async () => {
    const rejected = await decide('reject', await ask('list secrets'));
    await shop.policy(AUTO);
    await shop.call('POST', '/v1/pause', {});
    await decide('approve', rejected, DAY);
    await shop.call('POST', '/v1/resume', {});
    await shop.settle();
    expect([(await shop.show(rejected)).state, await rolesIn()]).toEqual(['rejected', []]);
  });
});

describe('a run whose first write was refused', () => {
  let stalled;
  beforeEach(async () => {
    const asked = await ask('list pods');
    refuse(isWriteTo('roles'));
    stalled = await decide('approve', asked);
    expect(stalled.state).toBe('repairing');
  });

  test.each([
    ['a pause', () => shop.call('POST', '/v1/pause', {}), 'open'],
    ['a protection', () => shop.policy({ protectedNamespaces: [namespace] }), 'needs-human'],
    ['a rule', () => shop.policy({ rules: [{ action: 'observe' }] }), 'observed'],
    ['an expired approval', () => shop.skip(3 * DAY), 'awaiting-approval'],
  ])('does not start against %s', async (_, change, state) => {
    await change();
    relent();
    await shop.settle(MINUTE);
    expect([(await shop.show(stalled)).state, await rolesIn()]).toEqual([state, []]);
  });

  test('goes on if nothing has changed', async () => {
    relent();
    await shop.settle(MINUTE);
    expect((await shop.show(stalled)).state).toBe('repaired');
  });

  test('is stopped for good by a cancel', async () => {
    expect(stalled.actions).toEqual(['cancel']);
    expect(await shop.cli('incident', 'cancel', stalled.id)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('before anything was written'),
    });
    relent();
    await shop.policy(AUTO);
    shop.skip(3 * DAY);
    expect([(await ask('list pods')).state, await rolesIn()]).toEqual(['rejected', []]);
  });
});

describe('a cancel', () => {
  test.each([
    ['whose second write is refused', () => refuse(isWriteTo('rolebindings'))],
    [
      'whose first write landed with no answer',
      () => {
        proxy.intercept = (request) => isWriteTo('roles')(request) && { after: () => 'drop' };
      },
    ],
  ])('takes back a run %s', async (_, spoil) => {
    const asked = await ask('list pods');
    spoil();
    await decide('approve', asked);
    expect(await rolesIn()).toHaveLength(1);
    expect(await decide('cancel', asked)).toMatchObject({
      state: 'undone',
      reason: expect.stringContaining('taken back'),
    });
    expect(await rolesIn()).toEqual([]);
  });

  test.each([
    ['the backup', isWriteTo('secrets'), 'rejected'],
    ['the delete', ({ method }) => method === 'DELETE', 'undone'],
    ['the last write', isWriteTo('events'), 'undone'],
  ])('that comes during %s of a replacement leaves the Secret as it was', async (_, when, state) => {
    const original = await stage.secret(namespace, 'cert', tls);
    proxy.intercept = async (request) => {
      if (!when(request)) return;
      relent();
      await post('cancel', await shop.only());
    };
    expect((await shop.handle(typeErrorIn(namespace, 'cert'), { namespace })).state).toBe(state);
    expect(await admin.get('Secret', namespace, 'cert')).toMatchObject(
      state === 'undone' ? { type: 'Opaque', data: tls } : original,
    );
    await shop.settle(state === 'undone' ? 8 * DAY : 0);
    expect(await stage.secretNames(namespace)).toEqual(['cert']);
  });

  test('keeps the backup for as long as the delete of a worker that died could still land', async () => {
    await stage.secret(namespace, 'cert', tls);
    let land;
    await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
    await new Promise((sent) => {
      proxy.intercept = ({ method }) => {
        if (method !== 'DELETE') return undefined;
        relent();
        sent();
        return new Promise((resolve) => {
          land = () => resolve({ after: () => new Promise(() => {}) });
        });
      };
      void shop.work();
    });
    shop.restart();
    await post('cancel', await shop.only());
    await shop.settle(21_000);
    land();
    await eventually(async () => (await admin.get('Secret', namespace, 'cert')).metadata.deletionTimestamp);
    await shop.settle(MINUTE);
    expect(await admin.get('Secret', namespace, 'cert')).toMatchObject({ type: 'Opaque', data: tls });
  });

  test('of a repair that has ended points to undo', async () => {
    const repaired = await decide('approve', await ask('list pods'));
    expect(await post('cancel', repaired)).toMatchObject({
      status: 409,
      body: { detail: expect.stringContaining('undo it') },
    });
  });
});

test.each([
  ['a pause', () => shop.call('POST', '/v1/pause', { cluster: 'lab' })],
  ['a new policy', () => shop.policy({ rules: [{ action: 'approve' }] })],
  ['observe mode', () => shop.call('PATCH', '/v1/clusters/lab', { mode: 'observe' })],
])('%s that comes between the backup and the delete stops the run', async (_, change) => {
  const original = await stage.secret(namespace, 'cert', tls);
  proxy.intercept = async (request) => void (isWriteTo('secrets')(request) && (await change()));
  await shop.handle(typeErrorIn(namespace, 'cert'), { namespace });
  expect(await admin.get('Secret', namespace, 'cert')).toEqual(original);
});

test('a run that is tried again and again is charged to the budget once', async () => {
  await shop.policy({ ...AUTO, budgets: { perClusterPerHour: 1 } });
  refuse(isWriteTo('roles'));
  const stalled = await ask('list pods');
  for (let round = 0; round < 3; round++) await shop.settle(20_000);
  relent();
  await shop.settle(20_000);
  expect((await shop.show(stalled)).state).toBe('repaired');
});

describe('when the name is registered to another cluster', () => {
  test('a stalled run does not go on there, and goes on when its own cluster is back', async () => {
    const asked = await ask('list pods');
    refuse(isWriteTo('rolebindings'));
    await decide('approve', asked);
    relent();
    await shop.register(planes[1]);
    await shop.settle(MINUTE);
    expect(await planes[1].admin.list('RoleBinding', namespace)).toEqual([]);
    expect(await shop.show(asked)).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('belongs to another cluster'),
    });

    await shop.register(proxy);
    await shop.settle(MINUTE);
    expect((await shop.show(asked)).state).toBe('repaired');
    expect(await admin.list('RoleBinding', namespace)).toHaveLength(1);
  });

  test('an approval is void, even for the same fault there', async () => {
    await shop.call('POST', '/v1/pause', {});
    await decide('approve', await ask('list pods'), 1000);
    await shop.register(planes[1]);
    await shop.call('POST', '/v1/resume', {});
    expect([(await ask('list pods')).state, await rolesIn(planes[1])]).toEqual(['awaiting-approval', []]);
  });

  test('an undo is refused, and does not claim to have happened', async () => {
    const repaired = await decide('approve', await ask('list pods'));
    await shop.register(planes[1]);
    expect(await post('undo', repaired)).toMatchObject({
      status: 409,
      body: { detail: expect.stringContaining('not registered under this name') },
    });
  });

  test('but the same cluster at another address, or after its removal, keeps its undo', async () => {
    const repaired = await decide('approve', await ask('list pods'));
    await shop.call('DELETE', '/v1/clusters/lab');
    await shop.settle(MINUTE);
    await shop.register(planes[0]);
    expect([(await decide('undo', repaired)).state, await rolesIn()]).toEqual(['undone', []]);
  });
});

test('nothing is written when another cluster answers at the address', async () => {
  const asked = await ask('list pods');
  proxy.intercept = ({ path }) =>
    path.endsWith('/kube-system') && { stream: { kind: 'Namespace', metadata: { uid: 'a0-b1' } } };
  await decide('approve', asked, 7 * MINUTE);
  const { state, problems } = (await shop.call('GET', '/v1/clusters/lab')).health;
  expect([await rolesIn(), state]).toEqual([[], THROUGH_AGENT ? 'agent-absent' : 'replaced']);
  expect(problems[0]).toContain('has the UID a0-b1');
});

describe('an undo', () => {
  test('that comes while the backup is being expired is carried out', async () => {
    await stage.secret(namespace, 'cert', tls);
    const repaired = await shop.handle(typeErrorIn(namespace, 'cert'), { namespace });
    expect((await admin.get('Secret', namespace, 'cert')).type).toBe(TLS);
    proxy.intercept = async ({ method }) => {
      if (method !== 'DELETE') return;
      relent();
      await post('undo', repaired);
    };
    await shop.settle(8 * DAY);
    expect([(await shop.show(repaired)).state, (await admin.get('Secret', namespace, 'cert')).type]).toEqual([
      'undone',
      'Opaque',
    ]);
  });

  test('takes back 23 grants', async () => {
    let repaired;
    for (let at = 0; at < 23; at++) repaired = await decide('approve', await ask(`get things${at}`));
    expect([(await decide('undo', repaired)).state, await rolesIn()]).toEqual(['undone', []]);
  });
});

test.each(['id', 'fingerprint'])(
  'an approval by %s during a pause says that it will run on resume, and does',
  async (field) => {
    const asked = await ask('list pods');
    await shop.call('POST', '/v1/pause', {});
    expect(await shop.cli('incident', 'approve', asked[field])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/: Paused\. .*Repairs were paused in every cluster by admin/),
    });
    expect(await rolesIn()).toEqual([]);
    await shop.call('POST', '/v1/resume', {});
    await shop.settle();
    expect(await rolesIn()).toHaveLength(1);
  },
);

describe('a person is warned first, and told what happened', () => {
  let repaired, waiting;
  beforeEach(async () => {
    repaired = await decide('approve', await ask('list pods'));
    waiting = await ask('list nodes', 'lab', '');
  });

  test('when a cluster is set to observe', async () => {
    const { code, stderr } = await shop.cli('cluster', 'set', 'lab', '--mode', 'observe');
    expect([code, stderr]).toEqual([0, expect.stringMatching(new RegExp(`undo is refused.*${repaired.id}`))]);
    expect((await post('undo', repaired)).body.detail).toContain('is in observe mode');
  });

  test('when it is removed', async () => {
    const { stderr } = await shop.cli('cluster', 'remove', 'lab');
    expect(stderr).toMatch(new RegExp(`undo is refused.*${repaired.id}.*not repaired.*${waiting.id}`, 's'));
    await shop.settle();
    expect(await shop.show(waiting)).toMatchObject({
      state: 'observed',
      reason: expect.stringMatching(/removed.*not repaired/),
    });
    await shop.register(proxy);
    await shop.settle();
    expect((await shop.show(waiting)).state).toBe('awaiting-approval');
  });
});

describe('the audit trail', () => {
  const lastDetail = async (action) =>
    (await shop.call('GET', '/v1/audit')).items.findLast((each) => each.action === action).detail;

  test('names the Secret source that made a repair automatic', async () => {
    await shop.policy({
      secretSources: [{ name: 'pairs', match: { name: 'pair' }, selfSigned: { dnsNames: ['a'] }, action: 'auto' }],
    });
    await shop.handle(`secret ${namespace}/pair not found`, { namespace });
    expect(await lastDetail('start')).toBe("The policy's Secret source 1 (pairs) says auto.");
  });

  test.each([
    [
      () => shop.register(proxy, 'lab', { clusterTokenHash: 'ab'.repeat(32) }),
      /^Replaced the forwarder token.* abababab\.$/,
    ],
    [() => shop.register(proxy, 'lab', { labels: { env: 'dev' } }), /^Changed labels from \{\} to \{"env":"dev"\}\.$/],
    [
      () => shop.register(planes[1]),
      THROUGH_AGENT
        ? /now means another cluster/
        : /now means another cluster.*Changed server.*Replaced the credentials/,
    ],
  ])('says what registration %# changed', async (change, words) => {
    shop.skip(1000);
    await change();
    expect(await lastDetail('register')).toMatch(words);
  });
});

describe('silence is not health', () => {
  test('a failure ends when someone fixes the fault by hand', async () => {
    const asked = await ask('get pods');
    proxy.intercept = (request) => isWriteTo('rolebindings')(request) && { status: 422 };
    expect((await decide('approve', asked)).state).toBe('failed');
    await stage.grant(`${namespace}/app`, namespace, [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }]);
    await eventually(() => stage.allowed(`${namespace}/app`, { verb: 'get', resource: 'pods', namespace }));
    await shop.settle(MINUTE);
    expect((await shop.show(asked)).state).toBe('resolved');
  });

  test('a binding that someone has deleted is no longer said to be in place', async () => {
    const repaired = await decide('approve', await ask('list pods'));
    await admin.delete('RoleBinding', namespace, repaired.plan.steps[1].object.metadata.name);
    const expected = {
      inPlace: [expect.stringContaining('Create Role ')],
      noLongerInPlace: [expect.stringContaining('RoleBinding')],
    };
    expect(await shop.show(repaired)).toMatchObject(expected);
    expect((await shop.cli('incident', 'show', repaired.id)).stdout).toContain('Deleted or changed by someone else');
    await shop.settle(DAY + 1);
    expect(await shop.listed()).toMatchObject([
      { ...expected, reason: expect.stringContaining('has since deleted or changed') },
    ]);
    await shop.settle(31 * DAY);
    const [role] = await admin.list('Role', repaired.target.namespace);
    expect(await shop.listed()).toMatchObject([expected]);
    await admin.delete('Role', role.metadata.namespace, role.metadata.name);
    for (const days of [2, 31, 2]) await shop.settle(days * DAY);
    expect(await shop.listed()).toEqual([]);
  });

  test.each([
    ['incident list --cluster lba', 'There is no cluster lba', 3],
    ['incident list --repair rbca', 'secret-type', 1],
    ['audit --cluster lba', 'There is no cluster lba', 3],
    ['audit --incident 0123', 'There is no incident 0123', 3],
  ])('%s is an error', async (command, words, code) => {
    expect(await shop.cli(...command.split(' '))).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringContaining(words),
    });
  });

  test('a rule that matches no cluster, or never can, is pointed out', async () => {
    await shop.policy({
      rules: [
        { match: { cluster: 'lba' }, action: 'approve' },
        { match: { namespace: 'Shop' }, action: 'ignore' },
        { match: { cluster: 'l*' }, action: 'auto' },
      ],
    });
    expect((await shop.cli('policy', 'show')).stderr).toMatch(
      /^Warning: Rule 1 matches no registered cluster.*\nWarning: Rule 2 can never match.*\n$/,
    );
  });
});

describe('across the removal of a cluster', () => {
  test.each([
    ['a cancel', (incident) => decide('cancel', incident)],
    ['a long wait', () => shop.settle(20 * DAY)],
  ])('a run that was left unfinished is taken back after %s', async (_, meanwhile) => {
    refuse(isWriteTo('rolebindings'));
    const incident = await decide('approve', await ask('list pods'));
    await shop.call('DELETE', '/v1/clusters/lab?force=true');
    await shop.settle(MINUTE);
    await meanwhile(incident);
    relent();
    await shop.register(proxy);
    await shop.settle(MINUTE);
    expect([await rolesIn(), await admin.list('RoleBinding', namespace)]).toEqual([[], []]);
  });

  test('its pause holds', async () => {
    await shop.cli('pause', '--cluster', 'lab');
    await shop.call('DELETE', '/v1/clusters/lab');
    await shop.register(proxy);
    expect([(await ask('create events')).paused, await rolesIn()]).toEqual([true, []]);
  });
});

test('a binding that has lost its subject is no longer in place', async () => {
  const incident = await decide('approve', await ask('list pods'));
  const [{ metadata }] = await admin.list('RoleBinding', namespace);
  await admin.patch('RoleBinding', namespace, metadata.name, { subjects: [] });
  expect((await shop.show(incident)).noLongerInPlace).toEqual([expect.stringContaining('RoleBinding')]);
});
