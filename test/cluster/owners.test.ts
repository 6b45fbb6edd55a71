import { parse } from 'yaml';
import { definition, startControlPlane } from '../lab/control-plane';
import { pathOf } from '../lab/kube-api';
import { cleanUp, eventually, mustRun } from '../lab/processes';
import { PULL, PULL_DATA, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';
import { workshopOn } from '../lab/workshop';

let plane, admin, stage, namespace, shop;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage] = [plane.admin, stageOn(plane)];
  await admin.create(definition('SealedSecret', 'Namespaced'));
});
beforeEach(async () => {
  namespace = await stage.namespace();
  shop = await workshopOn(plane);
});
afterAll(cleanUp);

const manifest = (metadata, data = PULL_DATA) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { namespace, name: 'login', ...metadata },
  type: 'Opaque',
  data,
});
const kubectl = (...args) =>
  mustRun(tool('kubectl'), [...args, '-f', '-', '--kubeconfig', plane.kubeconfig], {
    input: JSON.stringify(manifest()),
    env: { HOME: plane.folder },
  });
const createAs = (manager, object) =>
  admin.call('POST', `${pathOf('Secret', namespace)}?fieldManager=${manager}`, object);

async function controlledBy(kind, controller = true) {
  const { apiVersion, metadata } = await eventually(() =>
    admin.create({ kind, metadata: { namespace, name: 'source' } }),
  );
  return { ownerReferences: [{ apiVersion, kind, name: 'source', uid: metadata.uid, controller }] };
}

/** As the forwarder reports a pull Secret that the kubelet passes over. */
async function ignoredByKubelet() {
  const fact = { kind: 'secret-type-mismatch', name: 'login', namespace, wantedType: PULL, usage: 'pull' };
  return shop.show(await shop.handle(fact, { source: 'secrets', namespace, kind: 'Secret', name: 'login' }));
}

test.each([
  ['SealedSecret source', async () => admin.create(manifest(await controlledBy('SealedSecret')))],
  ['CallHomeConfig source', async () => admin.create(manifest(await controlledBy('CallHomeConfig')))],
  ['kubectl apply', () => kubectl('apply')],
  ['kubectl apply', () => kubectl('apply', '--server-side')],
  ['Config Sync', () => admin.create(manifest({ annotations: { 'configmanagement.gke.io/managed': 'enabled' } }))],
  ['Rancher', () => admin.create(manifest({ annotations: { 'objectset.rio.cattle.io/id': '' } }))],
  ['tool pulumi', () => admin.create(manifest({ labels: { 'app.kubernetes.io/managed-by': 'pulumi' } }))],
  ['field manager in-house', () => admin.apply(manifest(), 'in-house')],
  [
    'tool reflector',
    () => admin.create(manifest({ annotations: { 'reflector.v1.k8s.emberstack.com/reflects': 'a/b' } })),
  ],
  ['SealedSecret source', async () => admin.create(manifest(await controlledBy('SealedSecret', false)))],
  ['field manager Terraform', () => createAs('Terraform', manifest())],
  ['field manager vault-operator', () => createAs('vault-operator', manifest())],
])('a Secret from %s is not retyped unasked, and the lasting fix goes there', async (owner, make) => {
  await make();
  const naming = expect.stringContaining(owner);
  const incident = await ignoredByKubelet();
  expect(incident).toMatchObject({ state: 'awaiting-approval', owner: naming, fix: { note: naming } });
  expect(incident.risks.join()).toContain('its next write is refused');
  await admin.update({ ...(await admin.get('Secret', namespace, 'login')), type: 'Opaque' });
});

test("the lasting fix for a SealedSecret's Secret is a change to the SealedSecret", async () => {
  await admin.create(manifest(await controlledBy('SealedSecret')));
  const { yaml } = (await ignoredByKubelet()).fix;
  expect([parse(yaml), yaml]).toEqual([null, expect.stringContaining(`a part of SealedSecret ${namespace}/source`)]);
  expect(parse(yaml.replace(/^.*\n/, '').replace(/^# /gm, ''))).toEqual({ spec: { template: { type: PULL } } });
});

test('one that was made once by hand has no owner, and is retyped', async () => {
  await kubectl('create');
  expect((await ignoredByKubelet()).state).toBe('repaired');
});

test.each([
  ['its controller', { kind: 'SealedSecret', name: 'source' }, 'repaired'],
  ["its manager's pod", { source: 'logs', kind: 'Pod', name: 'unsealer-6b7-x', serviceAccount: 'robot' }, 'repaired'],
  ['another of that kind', { kind: 'SealedSecret', name: 'other' }, 'awaiting-approval'],
  ['a bystander', { kind: 'Deployment', name: 'web' }, 'awaiting-approval'],
])('a complaint by %s is acted on unasked only if that is the owner', async (_, origin, state) => {
  await admin.apply(manifest(await controlledBy('SealedSecret'), await tlsData()), 'unsealer');
  expect((await shop.handle(typeErrorIn(namespace, 'login', TLS), { namespace, ...origin })).state).toBe(state);
});

test.each([
  ['controller', { name: 'controller-7d9f8b-x2x4q', serviceAccount: 'knative' }],
  ['vault-secrets-operator', { name: 'shop-5f7-abcde', serviceAccount: 'operator' }],
])('a pod that shares a common word with the manager %s is not taken for it', async (manager, pod) => {
  await createAs(manager, manifest({}, await tlsData()));
  const origin = { source: 'logs', kind: 'Pod', namespace, ...pod };
  expect((await shop.handle(typeErrorIn(namespace, 'login', TLS), origin)).state).toBe('awaiting-approval');
});

test('an undo leaves an account that has been given a cloud identity', async () => {
  const repaired = await shop.decide(
    'approve',
    await shop.handle(`serviceaccount ${namespace}/app not found`, { namespace }),
  );
  await admin.patch('ServiceAccount', namespace, 'app', {
    metadata: { annotations: { 'eks.amazonaws.com/role-arn': 'a' } },
  });
  expect((await shop.decide('undo', repaired)).state).toBe('failed');
  expect(await admin.get('ServiceAccount', namespace, 'app')).toBeDefined();
});

test('an undo leaves an account that an applier has taken over', async () => {
  const repaired = await shop.decide(
    'approve',
    await shop.handle(`serviceaccount ${namespace}/app not found`, { namespace }),
  );
  await admin.apply(
    { kind: 'ServiceAccount', metadata: { namespace, name: 'app', labels: { tier: 'web' } } },
    'gitops',
  );
  expect(await shop.decide('undo', repaired)).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining('gitops'),
  });
  expect(await admin.get('ServiceAccount', namespace, 'app')).toBeDefined();
});
