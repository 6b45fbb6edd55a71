import { THROUGH_AGENT } from '../lab/agent';
import { ALL_REPAIRS, installChart } from '../lab/chart';
import { definition, startControlPlane } from '../lab/control-plane';
import { base64 } from '../lab/kube-api';
import { binding, object, workload } from '../lab/manifests';
import { cleanUp, eventually, onCleanup, sleep } from '../lab/processes';
import { denial, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { workshopOn } from '../lab/workshop';

// The back end has only the chart's rights here, so it may not list custom resources.

const MINUTE = 60_000;
let plane, admin, stage, tls, namespace, shop, repairer;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
  await installChart(plane, { url: 'https://unused.example', repairer: { repairs: ALL_REPAIRS } });
  repairer = THROUGH_AGENT ? plane : { ...plane, token: await admin.token('fleetmend', 'fleetmend-repairer') };
});
beforeEach(async () => {
  namespace = await stage.namespace();
  shop = await workshopOn(repairer);
});
afterAll(cleanUp);

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
const secret = () => admin.get('Secret', namespace, 'cert');
async function createOwned(manifest, owner) {
  return eventually(() => admin.create({ ...manifest, metadata: { ...manifest.metadata, ...ownedBy(owner) } }));
}
const customResource = (kind = 'CallHomeConfig') => ({ kind, metadata: { namespace, name: 'child' } });

/** The lab's own kinds are new too, so the clock is moved past the time that the garbage collector needs. */
async function retype() {
  shop.skip(MINUTE);
  return shop.handle(typeErrorIn(namespace, 'cert'), { namespace });
}

/** Returns once the garbage collector has dealt with everything that was deleted before this call. */
async function collectorHasCaughtUp() {
  const owner = await admin.create({ kind: 'ConfigMap', metadata: { namespace, generateName: 'owner-' } });
  const { metadata } = await createOwned({ kind: 'ConfigMap', metadata: { namespace, generateName: 'owned-' } }, owner);
  await admin.delete('ConfigMap', namespace, owner.metadata.name);
  await eventually(async () => !(await admin.get('ConfigMap', namespace, metadata.name)));
}

async function expectKept({ kind, metadata: { name, uid } }) {
  await collectorHasCaughtUp();
  expect((await admin.get(kind, namespace, name))?.metadata.uid).toBe(uid);
}

test.each([
  ['Job', () => workload('Job', `${namespace}/child`)],
  ['CronJob', () => workload('CronJob', `${namespace}/child`)],
  ['Ingress', () => object('Ingress', `${namespace}/child`, { spec: { rules: [{ host: 'shop.example' }] } })],
  ['RoleBinding', () => binding(`${namespace}/child`, 'reader', `${namespace}/default`)],
])('a Secret that owns a %s is left for a person', async (kind, manifest) => {
  const child = await createOwned(manifest(), await stage.secret(namespace, 'cert', tls));
  expect(await retype()).toMatchObject({
    state: 'needs-human',
    description: { advice: expect.stringContaining(`It owns ${kind} child`) },
  });
  await expectKept(child);
});

test('an object that the repairer may not list outlives the retype of its owner, and the undo', async () => {
  await createOwned(customResource(), await stage.secret(namespace, 'cert', tls));
  const child = await admin.get('CallHomeConfig', namespace, 'child');
  const repaired = await retype();
  expect([repaired.state, await secret()]).toMatchObject(['repaired', { type: TLS, data: tls }]);
  expect((await secret()).metadata.finalizers).toBeUndefined();
  await expectKept(child);

  await admin.patch('CallHomeConfig', namespace, 'child', { metadata: ownedBy(await secret()) });
  expect((await shop.decide('undo', repaired)).state).toBe('undone');
  await expectKept(child);
});

test('an undo keeps what a role or an account of fleetmend has come to own', async () => {
  shop.skip(MINUTE);
  const account = await shop.decide(
    'approve',
    await shop.handle(`serviceaccount ${namespace}/app not found`, { namespace }),
  );
  await shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace });
  await shop.settle();
  const grant = await shop.decide('approve', await shop.only('rbac'));
  const [role] = await admin.list('Role', namespace);
  const children = [
    await createOwned(customResource(), await admin.get('ServiceAccount', namespace, 'app')),
    await createOwned(object('ConfigMap', `${namespace}/child`), object('Role', 'x', {}, role.metadata)),
  ];
  for (const incident of [grant, account]) expect((await shop.decide('undo', incident)).state).toBe('undone');
  for (const child of children) await expectKept(child);
});

test('an undo leaves an account whose token Secret would be deleted with it', async () => {
  const repaired = await shop.decide(
    'approve',
    await shop.handle(`serviceaccount ${namespace}/app not found`, { namespace }),
  );
  const token = await stage.tokenSecret(namespace, 'ci-login', 'app');
  expect((await shop.decide('undo', repaired)).reason).toContain('would delete Secret ci-login');
  await expectKept(token);
});

test('a Secret is not replaced if that would revoke the token in it', async () => {
  await stage.account(namespace, 'app');
  const { metadata } = await stage.secret(namespace, 'cert', tls);
  const boundObjectRef = { apiVersion: 'v1', kind: 'Secret', name: 'cert', uid: metadata.uid };
  const token = base64(await admin.token(namespace, 'app', { boundObjectRef }));
  await admin.patch('Secret', namespace, 'cert', { data: { token } });
  expect((await retype()).description.advice).toContain('would revoke the token');
});

describe('while the garbage collector is stopped', () => {
  async function markedForDeletion() {
    await stage.secret(namespace, 'cert', tls);
    process.kill(plane.manager.pid, 'SIGSTOP');
    onCleanup(resume);
    const stalled = await retype();
    expect([stalled.state, await secret()]).toMatchObject(['repairing', { data: tls }]);
    return stalled;
  }
  const resume = () => process.kill(plane.manager.pid, 'SIGCONT');
  afterEach(resume);

  test('the Secret stays readable, and a key that is added meanwhile is kept', async () => {
    await markedForDeletion();
    await admin.patch('Secret', namespace, 'cert', { data: { late: base64('arrival') } });
    resume();
    await collectorHasCaughtUp();
    expect((await secret()).type).toBe('Opaque');
    await shop.settle(MINUTE);
    expect([(await shop.only()).state, await secret()]).toMatchObject([
      'repaired',
      { type: TLS, data: { ...tls, late: base64('arrival') } },
    ]);
  });

  test('a cancel leaves the Secret whole, with its old type', async () => {
    const { id } = await markedForDeletion();
    await shop.call('POST', `/v1/incidents/${id}/cancel`, {});
    resume();
    for (let round = 0; round < 2; round++) await shop.settle(MINUTE);
    const { type, data, metadata } = await secret();
    expect([type, data, metadata.finalizers, metadata.deletionTimestamp]).toEqual([
      'Opaque',
      tls,
      undefined,
      undefined,
    ]);
  });

  test('its namespace can still be deleted', async () => {
    await markedForDeletion();
    await admin.delete('Namespace', undefined, namespace);
    resume();
    await eventually(async () => {
      await shop.settle(MINUTE);
      return !(await secret());
    });
    expect((await shop.only()).state).not.toBe('repaired');
  });
});

test('a retype waits until the garbage collector knows a kind that was defined just now', async () => {
  await admin.create(definition('Issuer', 'Namespaced'));
  const child = await createOwned(customResource('Issuer'), await stage.secret(namespace, 'cert', tls));
  await shop.handle(typeErrorIn(namespace, 'cert'), { namespace });
  expect((await secret()).type).toBe('Opaque');
  await eventually(async () => {
    await sleep(1000);
    await shop.settle();
    return (await shop.only()).state === 'repaired';
  });
  await expectKept(child);
});
