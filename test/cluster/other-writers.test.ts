import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startControlPlane } from '../lab/control-plane';
import { isHold, isRelease, startFaultProxy } from '../lab/fault-proxy';
import { base64 } from '../lab/kube-api';
import { cleanUp, eventually, mustRun, ROOT } from '../lab/processes';
import { stageOn, TLS, tlsData, typeErrorIn, WANTS_TOKEN } from '../lab/stage';
import { tool } from '../lab/tools';
import { startWebhook } from '../lab/webhook';
import { queueEvent, workshopOn } from '../lab/workshop';

const DAY = 86_400_000;
let plane, admin, stage, proxy, namespace, shop, tls, original;
let refuses = () => false;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls, proxy] = [plane.admin, stageOn(plane), await tlsData(), await startFaultProxy(plane)];
  await startWebhook(plane, { rule: { resources: ['secrets'] } }, (request) => ({
    allowed: !refuses(request),
    status: { message: `no: ${JSON.stringify(request.object)}` },
  }));
  refuses = () => true;
  const probe = { kind: 'Secret', apiVersion: 'v1', metadata: { name: 'probe' } };
  await eventually(() =>
    admin.call('POST', '/api/v1/namespaces/default/secrets?dryRun=All', probe).then(
      () => false,
      () => true,
    ),
  );
});
beforeEach(async () => {
  refuses = () => false;
  proxy.intercept = () => undefined;
  namespace = await stage.namespace();
  original = await stage.secret(namespace, 'cert', tls, { labels: { a: 'b' }, annotations: { c: 'd' } });
  shop = await workshopOn(proxy);
  proxy.requests.length = 0;
});
afterAll(cleanUp);

const secret = () => admin.get('Secret', namespace, 'cert');
const repair = () => shop.handle(typeErrorIn(namespace, 'cert'), { namespace });
const isDelete = ({ method, path }) => method === 'DELETE' && path.endsWith('/cert');
const isBackup = ({ body }) => body.includes('fleetmend-backup');
const isCreate = ({ method, path, body, isDryRun }) =>
  method === 'POST' && path.endsWith('/secrets') && body.includes('"name":"cert"') && !isDryRun;
const backups = async () => (await stage.secretNames(namespace)).filter((name) => name.startsWith('fleetmend-backup'));

/** Runs `act` just before the first request that `when` picks. It may return a fault. */
function once(when, act) {
  proxy.intercept = async (request) => {
    if (!when(request)) return undefined;
    proxy.intercept = () => undefined;
    const fault = await act();
    return fault?.kind ? undefined : fault;
  };
}

test('the gap is two back-to-back calls, after a backup and both rehearsals', async () => {
  await repair();
  expect(isCreate(proxy.requests[proxy.requests.findIndex(isRelease) + 1])).toBe(true);
  const at = proxy.requests.findIndex(isHold);
  expect(
    proxy.requests
      .slice(at - 4, at)
      .map((each) => (each.isDryRun ? JSON.parse(each.body).type : isBackup(each)))
      .sort(),
  ).toEqual(['Opaque', TLS, true, true]);
  expect(JSON.parse(proxy.requests[at].body)[0].value).toBe(original.metadata.resourceVersion);
  expect(JSON.parse(proxy.requests[at + 1].body)).toMatchObject({
    preconditions: { uid: original.metadata.uid },
    propagationPolicy: 'Orphan',
  });
});

test('if the owner fills the gap, theirs is kept, and so is the backup, for good', async () => {
  const theirs = await tlsData();
  once(isCreate, () => stage.secret(namespace, 'cert', theirs, {}, { type: TLS }));
  expect(await repair()).toMatchObject({ state: 'failed', reason: expect.stringContaining('Theirs is kept') });
  await shop.settle(30 * DAY);
  expect((await secret()).data).toEqual(theirs);
  expect((await admin.get('Secret', namespace, (await backups())[0])).data).toEqual(tls);
});

test('the commands in the manual restore a Secret from its backup', async () => {
  await repair();
  await admin.delete('Secret', namespace, 'cert');
  const page = readFileSync(join(ROOT, 'docs/reference/security.md'), 'utf8');
  const commands = /```sh\n([^`]*)```/
    .exec(page.slice(page.indexOf('## Restoring')))[1]
    .replace(/^(?:ns|backup)=.*$/gm, '');
  const env = {
    PATH: `${dirname(tool('kubectl'))}:${dirname(tool('jq'))}:${process.env.PATH}`,
    HOME: plane.folder,
    KUBECONFIG: plane.kubeconfig,
    ns: namespace,
    backup: (await backups())[0],
  };
  await mustRun('sh', ['-ec', commands], { env });
  expect(await secret()).toMatchObject({
    type: 'Opaque',
    data: tls,
    metadata: { labels: { a: 'b' }, annotations: { c: 'd' } },
  });
});

test.each([
  ['the finalizer', isHold],
  ['the delete', isDelete],
  ['the Secret vanishes', isRelease],
])('an edit just before %s is carried over, in the copy and in the backup', async (_, when) => {
  const data = await tlsData();
  once(when, () => admin.patch('Secret', namespace, 'cert', { data }));
  expect((await repair()).state).toBe('repaired');
  expect(await secret()).toMatchObject({ type: TLS, data });
  const [backup, ...others] = await backups();
  expect([(await admin.get('Secret', namespace, backup)).data, others.length]).toEqual([data, 1]);
});

test('a finalizer that comes between plan and delete stops the repair', async () => {
  once(isDelete, () => admin.patch('Secret', namespace, 'cert', { metadata: { finalizers: ['lab.example/keep'] } }));
  expect((await repair()).state).toBe('failed');
  const { metadata } = await secret();
  expect([metadata.uid, metadata.deletionTimestamp, await backups()]).toEqual([original.metadata.uid, undefined, []]);
});

test('a delete that is refused leaves the Secret as it was, with no finalizer', async () => {
  once(isDelete, () => ({ status: 403 }));
  expect((await repair()).state).toBe('failed');
  const { data, metadata } = await secret();
  expect([data, metadata.finalizers, metadata.managedFields, await backups()]).toEqual([
    tls,
    undefined,
    original.metadata.managedFields,
    [],
  ]);
});

test('a Secret that is replaced between plan and apply is not touched', async () => {
  let theirs;
  once(isBackup, async () => {
    await admin.delete('Secret', namespace, 'cert');
    theirs = await stage.secret(namespace, 'cert', { other: base64('x') });
  });
  expect((await repair()).state).toBe('failed');
  expect(await secret()).toEqual(theirs);
});

test('when the backup takes the last slots of a quota, nothing is deleted', async () => {
  // Both halves of the backup are sent at once, and both wait for the quota.
  let quota;
  proxy.intercept = (request) => {
    if (isBackup(request)) quota ??= stage.quota(namespace, 3);
    return quota;
  };
  expect(await repair()).toMatchObject({ state: 'failed', reason: expect.stringContaining('exceed the quota cap') });
  expect([await secret(), await backups()]).toEqual([original, []]);
});

test('a webhook that refuses the rehearsal stops the repair, and its words are not kept', async () => {
  refuses = ({ object }) => object.type === TLS;
  const failed = await repair();
  expect(failed).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining('webhook guard.lab.example denied'),
  });
  expect(JSON.stringify([failed, shop.logged])).not.toContain(tls['tls.key']);
  expect([await secret(), await backups()]).toEqual([original, []]);
});

test('a webhook that refuses only the real create gets the Secret put back as it was', async () => {
  refuses = ({ object, dryRun }) => object.type === TLS && !dryRun;
  expect(await repair()).toMatchObject({ state: 'failed', reason: expect.stringContaining('put back as it was') });
  expect(await secret()).toMatchObject({
    type: 'Opaque',
    data: tls,
    metadata: { labels: { a: 'b' }, annotations: { c: 'd' } },
  });
});

test('while both ways are refused it never gives up, raises an alarm, and keeps the backup', async () => {
  refuses = ({ object, dryRun }) => object.metadata.name === 'cert' && !dryRun;
  await repair();
  for (let pass = 0; pass < 10; pass++) await shop.settle(DAY);
  const held = await shop.only();
  expect(held).toMatchObject({ state: 'repairing', reason: expect.stringContaining('deleted and not yet recreated') });
  expect(held.history.filter(({ notifyLevel }) => notifyLevel === 'alarm')).toHaveLength(1);
  expect([await secret(), (await backups()).length]).toEqual([undefined, 2]);

  refuses = () => false;
  await shop.call('POST', '/v1/pause', {});
  await shop.settle(16_000);
  expect((await secret()).data).toEqual(tls);
});

test.each([
  ['finalizer', isHold],
  ['delete', isDelete],
  ['release of the finalizer', isRelease],
  ['create', isCreate],
])('a %s whose answer is lost is found to have happened', async (_, when) => {
  once(when, () => ({ after: () => 'drop' }));
  await repair();
  await shop.settle(2000);
  expect((await shop.only()).state).toBe('repaired');
  expect(await secret()).toMatchObject({ type: TLS, data: tls });
});

test.each([429, 500])('a %i in the gap is tried again at once', async (status) => {
  once(isCreate, () => ({ status }));
  expect((await repair()).state).toBe('repaired');
});

test.each(['repair', 'undo'])(
  'rights that are lost in the gap of a %s do not end the run, or expire the backup',
  async (what) => {
    const repaired = what === 'undo' && (await repair());
    once(isRelease, () => {
      proxy.intercept = ({ path }) => path.includes('/secrets') && { status: 403 };
    });
    await (repaired ? shop.decide('undo', repaired) : repair());
    for (let pass = 0; pass < 10; pass++) await shop.settle(DAY);
    expect([await secret(), (await shop.only()).reason]).toEqual([undefined, expect.stringContaining('holds it')]);
    proxy.intercept = () => undefined;
    await shop.settle(16_000);
    expect(await secret()).toMatchObject({ type: repaired ? 'Opaque' : TLS, data: tls });
  },
);

test('an undo that is refused leaves no backup of its own, and can be tried again', async () => {
  const repaired = await repair();
  refuses = ({ object }) => object.metadata.name === 'cert';
  expect([(await shop.decide('undo', repaired)).state, (await backups()).length]).toEqual(['failed', 2]);
  refuses = () => false;
  expect((await shop.decide('undo', repaired)).state).toBe('undone');
});

test.each([
  ['before the delete', isBackup, [], ['observed', undefined]],
  ['in the gap', isCreate, ['POST', 'PATCH'], ['repairing', expect.stringContaining('Its run is held up')]],
])('in observe mode, a run that stalled %s only puts back what is missing', async (_, when, writes, shown) => {
  proxy.intercept = (request) => when(request) && { status: 503 };
  await repair();
  proxy.intercept = () => undefined;
  await shop.call('PATCH', '/v1/clusters/lab', { mode: 'observe' });
  proxy.requests.length = 0;
  for (let pass = 0; pass < 3; pass++) await shop.settle(16_000);
  expect([proxy.writes().map(({ method }) => method), (await secret()).data]).toEqual([writes, tls]);
  const { state, recheckProblem } = await shop.call('GET', `/v1/incidents/${(await shop.only()).id}`);
  expect([state, recheckProblem]).toEqual(shown);
  await shop.call('PATCH', '/v1/clusters/lab', { mode: 'enforce' });
  await shop.settle(16_000);
  expect((await shop.only()).state).toBe('repaired');
});

test('a terminating namespace is left alone', async () => {
  await admin.create({ kind: 'ConfigMap', metadata: { namespace, name: 'slow', finalizers: ['lab.example/keep'] } });
  await admin.delete('Namespace', undefined, namespace);
  expect(await repair()).toMatchObject({ state: 'resolved', reason: expect.stringContaining('being deleted') });
  expect(proxy.changes()).toEqual([]);
});

test('a namespace that is deleted in the gap ends the run', async () => {
  once(isCreate, async () => {
    await admin.delete('Namespace', undefined, namespace);
    await eventually(async () => (await backups()).length === 0);
  });
  await repair();
  await shop.settle(2000);
  expect((await shop.only()).state).toBe('failed');
});

test('eight workers on one incident make one repair', async () => {
  await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
  const wakeUp = shop.wakeUps.find(({ worker }) => worker === 'remediate');
  await Promise.all(Array.from({ length: 8 }, () => shop.handlers.remediate(queueEvent(wakeUp, wakeUp), {})));
  await Promise.all(Array.from({ length: 8 }, () => shop.work()));
  expect((await shop.only()).runs).toHaveLength(1);
  expect(proxy.requests.filter(isDelete)).toHaveLength(1);
});

test.each([
  ['backup', isBackup],
  ['finalizer', isHold],
  ['delete', isDelete],
  ['release of the finalizer', isRelease],
  ['create', isCreate],
])('a worker that outlives its lease at the %s does no harm', async (_, when) => {
  once(when, () => shop.settle(21_000));
  const { state, runs } = await repair();
  expect([state, runs.length, (await backups()).length]).toEqual(['repaired', 1, 2]);
  expect(await secret()).toMatchObject({ type: TLS, data: tls });
});

test('an owner that fights the repair latches it, until a person approves', async () => {
  const states = [];
  for (let round = 0; round < 5; round++) {
    await admin.delete('Secret', namespace, 'cert');
    await stage.secret(namespace, 'cert', tls);
    await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
    await Promise.all([shop.settle(3_600_000), shop.settle(), shop.settle()]);
    states.push((await shop.only()).state);
  }
  expect(states).toEqual(['repaired', 'repaired', 'repaired', 'needs-human', 'needs-human']);
  const latched = await shop.only();
  expect(latched.history.filter(({ notifyLevel }) => notifyLevel === 'alarm')).toHaveLength(1);
  expect((await shop.decide('approve', latched)).state).toBe('repaired');
});

test("an owner's update just before the link is not erased", async () => {
  await stage.account(namespace, 'app', WANTS_TOKEN);
  once(
    ({ method }) => method === 'PATCH',
    () => admin.patch('ServiceAccount', namespace, 'app', { secrets: [{ name: 'theirs' }] }),
  );
  await shop.handle('serviceaccount app does not have a token', { namespace });
  expect((await admin.get('ServiceAccount', namespace, 'app')).secrets).toEqual([
    { name: 'app-fleetmend-token' },
    { name: 'theirs' },
  ]);
});

describe('runaway', () => {
  async function breakMany(count) {
    for (let at = 0; at < count; at++) {
      await stage.secret(namespace, `many-${at}`, tls);
      await shop.report(typeErrorIn(namespace, `many-${at}`), { namespace });
    }
    const wakeUps = shop.wakeUps.splice(0).filter(({ worker }) => worker === 'remediate');
    await Promise.all([...wakeUps, ...wakeUps].map((wakeUp) => shop.handlers.remediate(queueEvent(wakeUp), {})));
    await shop.settle();
  }
  const retyped = async () => (await admin.list('Secret', namespace, `fieldSelector=type=${TLS}`)).length;

  test.each(['perClusterPerHour', 'perFleetPerHour'])(
    '%s holds under concurrent workers, alerts once, and refills',
    async (budget) => {
      await shop.policy({ budgets: { [budget]: 3 } });
      await breakMany(8);
      await shop.settle(600_000);
      expect(await retyped()).toBe(3);
      expect((await shop.only('budget')).history.filter(({ notifyLevel }) => notifyLevel !== 'silent')).toHaveLength(1);
      await shop.settle(3_600_000);
      expect(await retyped()).toBe(6);
    },
  );

  test('a pause starts nothing under concurrent workers, and allows undo', async () => {
    const repaired = await repair();
    await shop.call('POST', '/v1/pause', { cluster: 'lab' });
    await breakMany(4);
    expect((await shop.decide('undo', repaired)).state).toBe('undone');
    expect(await retyped()).toBe(0);
    await shop.call('POST', '/v1/resume', { cluster: 'lab' });
    await shop.settle();
    expect(await retyped()).toBe(4);
  });
});
