import { mkdirSync, writeFileSync } from 'node:fs';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { pathOf } from '../lab/kube-api';
import { binding } from '../lab/manifests';
import { cleanUp, eventually, mustRun, scratchFolder } from '../lab/processes';
import { denial, rule, stageOn, TLS, tlsData, typeErrorIn, WANTS_TOKEN } from '../lab/stage';
import { tool } from '../lab/tools';
import { AUTO, workshopOn } from '../lab/workshop';

const HOUR = 3600_000;
const DAY = 24 * HOUR;
const READ_PODS = rule('', 'pods', 'get list watch');
let plane, proxy, admin, stage, shop, namespace, account;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, proxy] = [plane.admin, stageOn(plane), await startFaultProxy(plane)];
});
beforeEach(async () => {
  proxy.intercept = () => {};
  namespace = await stage.namespace();
  account = `${namespace}/app`;
  await stage.account(namespace, 'app');
  shop = await workshopOn(proxy, AUTO);
});
afterAll(cleanUp);

async function repaired(text, name = 'app') {
  await shop.report(text, { namespace });
  await shop.settle();
  for (const asking of await shop.listed('state=awaiting-approval')) await shop.decide('approve', asking);
  return (await shop.listed('state=repaired')).find(
    ({ target }) => target.namespace === namespace && target.name === name,
  );
}
const granted = (resource = 'pods') => repaired(denial(account, 'list', resource, { namespace }));
const createdAccount = () =>
  repaired(`error looking up service account ${namespace}/worker: serviceaccount "worker" not found`, 'worker');
const patches = async (query = '') => (await shop.call('GET', `/v1/patches?namespace=${namespace}&${query}`)).items;
const own = async (kind) =>
  (await admin.list(kind, namespace)).filter(({ metadata }) => metadata.name.startsWith('fleetmend:'));
const mayListPods = () => stage.allowed(account, { verb: 'list', resource: 'pods', namespace });
const later = async (incident, ms = HOUR) => {
  await shop.settle(ms);
  return shop.show(incident);
};
const apply = (object) =>
  mustRun(tool('kubectl'), ['--kubeconfig', plane.kubeconfig, 'apply', '-f', '-'], { input: JSON.stringify(object) });

describe('the inventory', () => {
  test('keeps a patch, and its undo, for as long as it is in place', async () => {
    const incident = await granted();
    for (let round = 0; round < 4; round++) await shop.settle(100 * DAY);
    expect(await patches('olderThanSeconds=31536000')).toMatchObject([
      {
        id: incident.id,
        cluster: 'lab',
        by: 'policy',
        objects: [{ kind: 'Role' }, { kind: 'RoleBinding', state: 'in-place' }],
      },
    ]);
    expect((await shop.decide('undo', incident)).state).toBe('undone');
    expect([await own('RoleBinding'), await patches()]).toEqual([[], []]);
  });

  test('is read oldest first, in pages, by cluster, age and owner', async () => {
    const helm = { 'meta.helm.sh/release-name': 'checkout', 'meta.helm.sh/release-namespace': namespace };
    await stage.account(namespace, 'charted', {
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: helm,
    });
    const first = await granted();
    await shop.settle(2 * DAY);
    const second = await repaired(denial(`${namespace}/charted`, 'list', 'pods', { namespace }), 'charted');
    const ids = async (query) => (await patches(query)).map(({ id }) => id);
    expect(
      await Promise.all(['', 'owner=Checkout', 'olderThanSeconds=86400', 'cluster=lab', 'cluster=other'].map(ids)),
    ).toEqual([[first.id, second.id], [second.id], [first.id], [first.id, second.id], []]);
    const { next } = await shop.call('GET', `/v1/patches?namespace=${namespace}&limit=1`);
    expect(await ids(`after=${encodeURIComponent(next)}`)).toEqual([second.id]);
    const { stdout } = await shop.cli('patch', 'list', '--namespace', namespace, '--older-than', '1d');
    expect([stdout.includes(first.id), stdout.includes(second.id)]).toEqual([true, false]);
  });

  test.each([
    ['deleted', async () => admin.delete('RoleBinding', namespace, (await own('RoleBinding'))[0].metadata.name)],
    [
      'changed',
      async () =>
        admin.update({ ...(await own('Role'))[0], kind: 'Role', rules: [READ_PODS, rule('', 'services', 'get')] }),
    ],
  ])('shows that someone has %s a part: at once if asked, and otherwise by its next review', async (drift, change) => {
    const incident = await granted();
    await change();
    expect([(await patches())[0].drift, (await patches('cluster=lab'))[0].drift]).toEqual([undefined, drift]);
    await later(incident);
    expect((await patches())[0].drift).toBe(drift);
  });

  test('lets go of an account that its owner has adopted, and no undo deletes that', async () => {
    const incident = await createdAccount();
    expect(await patches()).toHaveLength(1);
    await apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name: 'worker' } });
    const adopted = await admin.get('ServiceAccount', namespace, 'worker');
    expect((await later(incident)).reason).toContain('Its owner has since taken over');
    expect(await patches()).toEqual([]);
    await shop.request('POST', `/v1/incidents/${incident.id}/undo`, {});
    await shop.settle();
    expect(await admin.get('ServiceAccount', namespace, 'worker')).toEqual(adopted);
  });

  test('lets go of an account whose lasting fix is applied on the server side', async () => {
    const incident = await createdAccount();
    const { stdout: input } = await shop.cli('incident', 'fix', incident.id);
    await mustRun(tool('kubectl'), ['--kubeconfig', plane.kubeconfig, 'apply', '--server-side', '-f', '-'], { input });
    await later(incident);
    expect(await patches()).toEqual([]);
  });

  test('lets go of an account that Helm is told to take', async () => {
    const [incident, chart] = [await createdAccount(), scratchFolder()];
    mkdirSync(`${chart}/templates`);
    writeFileSync(`${chart}/Chart.yaml`, 'apiVersion: v2\nname: shop\nversion: 1.0.0');
    writeFileSync(`${chart}/templates/a.yaml`, 'apiVersion: v1\nkind: ServiceAccount\nmetadata: { name: worker }');
    const flags = ['--kubeconfig', plane.kubeconfig, '-n', namespace, '--take-ownership', '--force-conflicts'];
    await mustRun(tool('helm'), ['install', 'shop', chart, ...flags], { env: { HOME: chart } });
    await later(incident);
    expect(await patches()).toEqual([]);
  });

  test('leaves an adopted binding, and the role that it needs, when the rest is undone', async () => {
    await granted();
    const [{ metadata, roleRef, subjects }] = await own('RoleBinding');
    const incident = await granted('services');
    const head = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding' };
    await apply({ ...head, metadata: { namespace, name: metadata.name }, roleRef, subjects });
    expect((await shop.decide('undo', incident)).reason).toContain('has taken it over');
    for (const kind of ['Role', 'RoleBinding'])
      expect((await own(kind)).map((each) => each.metadata.name)).toEqual([metadata.name]);
  });

  test('lets go of a retyped Secret once its owner has written it with the new type', async () => {
    const data = await tlsData();
    await stage.secret(namespace, 'cert', data);
    const incident = await repaired(typeErrorIn(namespace, 'cert'), 'cert');
    await later(incident);
    expect(await patches()).toHaveLength(1);
    await apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'cert' }, type: TLS, data });
    await later(incident, DAY);
    expect(await patches()).toEqual([]);
  });

  test('lets go of a retyped Secret after a server-side apply that changes nothing, and an undo leaves it', async () => {
    const manifest = { kind: 'Secret', metadata: { namespace, name: 'cert' }, type: 'Opaque', data: await tlsData() };
    await admin.apply(manifest, 'gitops');
    const incident = await repaired(typeErrorIn(namespace, 'cert'), 'cert');
    await later(incident);
    expect(await patches()).toHaveLength(1);
    expect((await shop.cli('patch', 'retire', incident.id)).stderr).not.toContain('fleetmend incident undo');
    await admin.apply({ ...manifest, type: TLS }, 'gitops');
    await later(incident, DAY);
    expect(await patches()).toEqual([]);
    expect((await shop.decide('undo', incident)).reason).toContain('its own manifest gives the type');
    await admin.apply({ ...manifest, type: TLS }, 'gitops');
  });

  test('lets go of a retyped Secret that its owner has made again', async () => {
    const data = await tlsData();
    await stage.secret(namespace, 'cert', data);
    const incident = await repaired(typeErrorIn(namespace, 'cert'), 'cert');
    await admin.delete('Secret', namespace, 'cert');
    await stage.secret(namespace, 'cert', data, {}, { type: TLS });
    await later(incident, DAY);
    expect(await patches()).toEqual([]);
  });

  test('finds patches that it has no record of by their labels, and can undo them', async () => {
    await stage.account(namespace, 'legacy', WANTS_TOKEN);
    const made = [await granted(), await repaired({ kind: 'token-missing', name: 'legacy', namespace }, 'legacy')];
    shop = await workshopOn(proxy, AUTO);
    const heartbeat = { intervalSeconds: 300, sources: [], dropped: 0 };
    await shop.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, shop.tokens.get('lab'));
    for (let round = 0; round < 3; round++) await shop.settle(6000);
    const found = await patches();
    expect(found.map(({ id }) => id).sort()).toEqual(made.map(({ id }) => id).sort());
    expect(await shop.listed(`namespace=${namespace}`)).toEqual([]);
    for (const patch of found) expect((await shop.decide('undo', patch)).state).toBe('undone');
    expect([await own('Role'), await stage.secretNames(namespace)]).toEqual([[], []]);
  });
});

describe('retirement', () => {
  test('waits until other bindings give every right of every run, and then resolves the incident', async () => {
    await granted();
    const incident = await granted('services');
    await stage.grant(account, namespace, [READ_PODS, rule('', 'services', 'get list')]);
    expect(await later(incident)).toMatchObject({
      state: 'repaired',
      patchNote: expect.stringContaining('watch services'),
    });
    expect(await own('RoleBinding')).toHaveLength(2);
    await stage.grant(account, undefined, [rule('*', 'services', '*')]);
    expect(await later(incident, DAY)).toMatchObject({ state: 'resolved', inPlace: [], rejections: [] });
    expect([await own('RoleBinding'), await own('Role'), await patches(), await mayListPods()]).toEqual([
      [],
      [],
      [],
      true,
    ]);
    const { items } = await shop.call('GET', `/v1/audit?incident=${incident.id}`);
    expect(JSON.stringify(items)).toContain('now come from ClusterRoleBinding lab-');
    expect(items).toContainEqual(expect.objectContaining({ action: 'retire', by: 'policy' }));
  });

  test.each([
    ['in another namespace', async () => stage.grant(account, await stage.namespace(), [READ_PODS])],
    ['for a namesake', () => stage.grant('default/app', namespace, [READ_PODS])],
    ['for one pod', () => stage.grant(account, namespace, [{ ...READ_PODS, resourceNames: ['web-0'] }])],
    [
      "to fleetmend's own role",
      async () => {
        const [{ roleRef, subjects }] = await own('RoleBinding');
        await admin.create({ kind: 'RoleBinding', metadata: { namespace, name: 'borrowed' }, roleRef, subjects });
      },
    ],
  ])('is not set off by a binding %s', async (_, bind) => {
    const incident = await granted();
    await bind();
    expect((await later(incident)).state).toBe('repaired');
    expect(await own('RoleBinding')).toHaveLength(1);
  });

  const HELM = { annotations: { 'meta.helm.sh/release-name': 'shop' } };
  const bindTo = (role, metadata) => {
    const made = binding(`${namespace}/stopgap`, role, account, 'ClusterRole');
    return admin.create({ ...made, metadata: { ...made.metadata, ...metadata } });
  };
  async function podReader(metadata, rules = [READ_PODS]) {
    await admin.create({ kind: 'ClusterRole', metadata: { name: namespace, ...metadata }, rules });
    await bindTo(namespace, metadata);
  }

  test.each([
    ['cluster-admin', () => bindTo('cluster-admin'), 'its role allows everything'],
    ['view', () => bindTo('view'), 'it gives a general role'],
    ["a hook's role", () => podReader({ annotations: { 'helm.sh/hook': 'pre-upgrade' } }), 'marked to be deleted'],
    [
      "a chart's role that was edited by hand",
      async () => {
        await podReader(HELM, []);
        const path = `${pathOf('ClusterRole', undefined, namespace)}?fieldManager=kubectl-edit`;
        await admin.call('PATCH', path, { rules: [READ_PODS] }, 'application/merge-patch+json');
      },
      'edited by hand',
    ],
  ])('is not set off by a passing binding to %s', async (_, bind, why) => {
    const incident = await granted();
    await bind();
    expect(await later(incident)).toMatchObject({ state: 'repaired', patchNote: expect.stringContaining(why) });
    await admin.delete('RoleBinding', namespace, 'stopgap');
    expect([(await own('RoleBinding')).length, await mayListPods()]).toEqual([1, true]);
  });

  test('follows a binding to a built-in role that a chart has made', async () => {
    const incident = await granted();
    await bindTo('view', HELM);
    expect((await later(incident)).state).toBe('resolved');
  });

  test.each([
    ['observe mode', () => shop.register(proxy, 'lab', { mode: 'observe' }), () => shop.register(proxy)],
    ['a pause', () => shop.cli('pause'), () => shop.cli('resume')],
  ])('waits for the end of %s, and says so', async (_, hold, release) => {
    const incident = await granted();
    await hold();
    await stage.grant(account, namespace, [READ_PODS]);
    expect((await later(incident)).patchNote).toContain('cannot be retired for now');
    expect((await shop.request('POST', `/v1/patches/${incident.id}/retire`, {})).status).toBe(409);
    expect(await own('RoleBinding')).toHaveLength(1);
    await release();
    expect((await shop.cli('patch', 'retire', incident.id)).code).toBe(0);
    expect(await own('RoleBinding')).toEqual([]);
  });

  test('puts the patch back if the rights go with it, and then waits for a person', async () => {
    const incident = await granted();
    await stage.grant(account, namespace, [READ_PODS]);
    const lasting = (await admin.list('RoleBinding', namespace)).find(({ metadata }) =>
      metadata.name.startsWith('lab-'),
    );
    proxy.intercept = async ({ method }) => {
      if (method === 'DELETE') await admin.delete('RoleBinding', namespace, lasting.metadata.name);
    };
    expect((await later(incident)).patchNote).toContain('Its retirement failed');
    proxy.intercept = () => {};
    await eventually(mayListPods);
    await stage.grant(account, namespace, [READ_PODS]);
    await later(incident, DAY);
    expect((await patches())[0]).toMatchObject({ objects: [{ state: 'in-place' }, { state: 'in-place' }] });
    expect((await shop.cli('patch', 'retire', incident.id)).stdout).toContain('is resolved');
  });

  test.each([1, 2])('goes on after the answer to delete %i is lost', async (nth) => {
    const incident = await granted();
    await stage.grant(account, namespace, [READ_PODS]);
    let deletes = 0;
    proxy.intercept = ({ method }) => method === 'DELETE' && ++deletes === nth && { after: () => 'drop' };
    await later(incident);
    shop.restart();
    expect([(await later(incident)).state, await own('Role'), deletes >= nth]).toEqual(['resolved', [], true]);
  });

  test('leaves an account that no workload has moved away from', async () => {
    const { id } = await createdAccount();
    expect((await shop.cli('patch', 'retire', id)).code).toBe(1);
    expect((await later({ id })).patchNote).toContain('no workload has moved from it');
  });
});
