import { stringify } from 'yaml';
import { markedDescriptionOf } from '../../shared/domain/incident/description';
import { findIncident } from '../../shared/domain/queries/incidents';
import { redacted } from '../../shared/domain/queries/redaction';
import { describeEdit } from '../../shared/engine/edits/describe';
import { fieldChangesOf, withChanges } from '../../shared/engine/edits/field-changes';
import { startControlPlane } from '../lab/control-plane';
import { editedBy } from '../lab/fixes';
import { base64 } from '../lab/kube-api';
import { binding, mounting, object, reading, workload } from '../lab/manifests';
import { cleanUp, eventually, mustRun, scratchFolder } from '../lab/processes';
import { repositoryOf } from '../lab/repository';
import { denial, PULL, PULL_DATA, rule, stageOn, TLS, tlsData, WANTS_TOKEN } from '../lab/stage';
import { tool } from '../lab/tools';
import { AUTO, workshopOn } from '../lab/workshop';

const HOUR = 3600_000;
const READ_MAPS = rule('', 'configmaps', 'get');
const DATA = { password: base64('hunter2') };
let plane, admin, stage, shop, namespace, account;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage] = [plane.admin, stageOn(plane)];
});
beforeEach(async () => {
  namespace = await stage.namespace();
  account = `${namespace}/app`;
  await stage.account(namespace, 'app');
  shop = await workshopOn(plane, { rules: [{ match: { repair: 'restart' }, action: 'never' }, ...AUTO.rules] });
});
afterAll(cleanUp);

const at = (name) => `${namespace}/${name}`;
const create = (...objects) => Promise.all(objects.map((each) => admin.create(each)));
const patches = async () => (await shop.call('GET', `/v1/patches?namespace=${namespace}`)).items;
const editsOf = (incident) => markedDescriptionOf(incident).fix?.edits;
const wordsOf = (incident) => editsOf(incident)?.map((edit) => describeEdit(edit).replaceAll(namespace, 'NS'));
const withEdits = (objects, incident) =>
  objects.map((each) =>
    editsOf(incident)
      .filter(({ object }) => object.kind === each.kind && object.name === each.metadata.name)
      .reduce((edited, edit) => withChanges(edited, fieldChangesOf(edit, edited)), each),
  );

/** Reports a fault, and approves its plan if it has one. */
async function handled(what, origin) {
  await shop.handle(what, { namespace, ...origin });
  for (const asking of await shop.listed('state=awaiting-approval')) await shop.decide('approve', asking);
  return shop.only();
}
const denied = (resource = 'pods') => handled(denial(account, 'list', resource, { namespace }));
async function later() {
  await shop.settle(24 * HOUR);
  return (await shop.all()).find(({ repair }) => repair !== 'renewal');
}

const yamlOf = (objects) => objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');
const kubectlApply = (objects) =>
  mustRun(tool('kubectl'), ['--kubeconfig', plane.kubeconfig, 'apply', '-f', '-'], { input: yamlOf(objects) });
const chartOf = (template) =>
  repositoryOf({
    'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.2.3',
    'templates/all.yaml': template,
  });
function deploy(chart) {
  const flags = ['--install', '--kubeconfig', plane.kubeconfig, '-n', namespace];
  return mustRun(tool('helm'), ['upgrade', 'web', chart, ...flags], { env: { HOME: scratchFolder() } });
}
const helmUpgrade = (objects) => deploy(chartOf(yamlOf(objects)));

const podsOf = async (name) => (await admin.list('Pod', namespace)).filter((pod) => pod.metadata.labels.app === name);
const podOf = async (name) => ({
  kind: 'Pod',
  name: (await eventually(async () => (await podsOf(name))[0])).metadata.name,
});
/** No kubelet runs here, so no rollout ends by itself. */
async function endOldRevision(name) {
  const sets = await eventually(async () => {
    const own = (await admin.list('ReplicaSet', namespace)).filter(({ metadata }) => metadata.labels.app === name);
    return own.length === 2 && own;
  });
  const old = sets.find(({ metadata }) => metadata.annotations['deployment.kubernetes.io/revision'] === '1');
  await admin.delete('ReplicaSet', namespace, old.metadata.name);
  await eventually(async () =>
    (await podsOf(name)).every(({ metadata }) => !metadata.name.startsWith(old.metadata.name)),
  );
}

describe('a denied right', () => {
  const ownRole = (metadata, ...rules) => [
    object('Role', at('app'), { rules: [READ_MAPS, ...rules] }, metadata),
    binding(at('app'), 'app', account),
  ];

  test("goes in the chart's own Role, for every round, and the patch goes once Helm has deployed that", async () => {
    const chart = chartOf(yamlOf(ownRole()));
    await deploy(chart);
    await denied();
    const incident = await denied('services');
    expect(editsOf(incident)).toEqual([
      {
        change: 'add-rules',
        object: { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', namespace, name: 'app' },
        chart: { name: 'shop', version: '1.2.3', release: 'web', template: 'shop/templates/all.yaml' },
        rules: [rule('', 'pods services', 'get list watch')],
        has: [READ_MAPS],
      },
    ]);
    await editedBy(editsOf(incident), {}, { root: chart });
    expect((await later()).patch.neededBecause).toContain('No other binding');
    await deploy(chart);
    expect([(await later()).state, await patches()]).toEqual(['resolved', []]);
  });

  test("goes in a new role of the chart if the account's role is shared, though the chart does not make the account", async () => {
    const chart = chartOf(yamlOf([...ownRole(), binding(at('other'), 'app', at('other'))]));
    await deploy(chart);
    const { edits } = await editedBy(editsOf(await denied()), {}, { root: chart });
    expect(edits.map(({ state }) => state)).toEqual(['proven', 'proven']);
    await deploy(chart);
    expect([(await later()).state, await patches()]).toEqual(['resolved', []]);
  });

  test('is retired after "kubectl apply" too, although the Role has a wildcard', async () => {
    const objects = ownRole({ labels: { 'helm.sh/chart': 'my-shop-1.0.0-rc.1' } }, rule('shop.example', '*', 'get'));
    await kubectlApply(objects);
    const incident = await denied();
    expect(editsOf(incident)[0].chart).toEqual({ name: 'my-shop', version: '1.0.0-rc.1' });
    await kubectlApply(withEdits(objects, incident));
    expect([(await later()).state, await patches()]).toEqual(['resolved', []]);
  });

  const clusterRole = (metadata) => [
    object('ClusterRole', namespace, { rules: [READ_MAPS] }, metadata),
    binding(at('app'), namespace, account, 'ClusterRole'),
  ];
  const forGroup = () => ({ ...binding(at('all'), 'app', account), subjects: [{ kind: 'Group', name: 'staff' }] });
  test.each([
    ['another account has too', () => [...ownRole(), binding(at('other'), 'app', at('other'))]],
    ['a group has too', () => [...ownRole(), forGroup()]],
    ['is a hook', () => ownRole({ annotations: { 'helm.sh/hook': 'pre-install' } })],
    ['is bound cluster-wide too', () => [...clusterRole(), binding(namespace, namespace, account, 'ClusterRole')]],
    ['is aggregated', () => clusterRole({ labels: { 'example.com/aggregate-to-staff': 'true' } })],
  ])('never goes in a role that %s', async (_, objects) => {
    await create(...objects());
    await shop.policy({});
    const incident = await shop.handle(denial(account, 'list', 'pods', { namespace }), { namespace });
    expect(editsOf(incident).map(({ change, object }) => `${change} ${object.kind}`)).toEqual([
      'add-object Role',
      'add-object RoleBinding',
    ]);
  });

  const reader = () => object('Role', at('app-reader'), { rules: [rule('', 'pods', 'get list watch')] });
  test("is a correction of the binding's subject, after which the patch goes", async () => {
    const objects = [reader(), binding(at('app'), 'app-reader', 'default/app')];
    await kubectlApply(objects);
    const incident = await denied();
    expect(wordsOf(incident)).toEqual(['change the subject default/app to NS/app in RoleBinding NS/app']);
    const forTeam = markedDescriptionOf(
      redacted(await findIncident(shop.ports, incident.id), (each) => each === namespace),
    );
    expect([forTeam.fix.edits, JSON.stringify(forTeam).includes('default')]).toEqual([undefined, false]);
    await kubectlApply(withEdits(objects, incident));
    expect([(await later()).state, await patches()]).toEqual(['resolved', []]);
  });

  test("is a correction of the binding's role, with a note on how to deploy that", async () => {
    await create(reader(), binding(at('app'), 'app-raeder', account));
    const incident = await denied();
    expect(wordsOf(incident)).toEqual([
      'change the role of RoleBinding NS/app from Role app-raeder to Role app-reader',
    ]);
    expect(incident.description.fix.note).toContain(`kubectl delete rolebinding app -n ${namespace}`);
  });
});

describe('a workload', () => {
  const web = (pod, name = 'web') => workload('Deployment', at(name), { serviceAccountName: 'app', ...pod });

  test('that reads a wrong key is edited, and so is each other one, but none of their pods', async () => {
    await stage.secret(namespace, 'db', DATA);
    await create(web(reading('db', 'pasword')), workload('CronJob', at('report'), reading('db', 'pasword')));
    const incident = await handled(
      { kind: 'secret-key-missing', namespace, name: 'db', key: 'pasword' },
      await podOf('web'),
    );
    expect(wordsOf(incident).sort()).toEqual(
      ['CronJob NS/report', 'Deployment NS/web'].map(
        (each) => `change the key pasword of Secret db to password in ${each}`,
      ),
    );
  });

  test('that misnames a Secret keeps its copy while an old pod uses it, or its values are nowhere else', async () => {
    await stage.secret(namespace, 'db-login', DATA);
    const objects = [web(mounting('db-logni'))];
    await kubectlApply(objects);
    const incident = await handled({ kind: 'secret-missing', namespace, name: 'db-logni' }, await podOf('web'));
    await kubectlApply(withEdits(objects, incident));
    expect((await later()).patch.neededBecause).toMatch(/still used by (Pod|ReplicaSet)/);
    await endOldRevision('web');
    await admin.delete('Secret', namespace, 'db-login');
    expect((await later()).patch.neededBecause).toContain('would be lost');
    await stage.secret(namespace, 'db-login', DATA);
    expect([(await later()).state, await patches(), await stage.secretNames(namespace)]).toEqual([
      'resolved',
      [],
      ['db-login'],
    ]);
  });

  const missingAccount = (name) =>
    handled({ kind: 'serviceaccount-missing', namespace, name }, { kind: 'ReplicaSet', name: 'web-1' });
  test('that misnames its account is edited', async () => {
    await stage.account(namespace, 'worker');
    await create(web({ serviceAccountName: 'wroker' }));
    expect(wordsOf(await missingAccount('wroker'))).toEqual([
      'change the account wroker to worker in Deployment NS/web',
    ]);
  });

  test('that was given an account loses it once it has moved to another', async () => {
    await kubectlApply([web({ serviceAccountName: 'runner' })]);
    expect(editsOf(await missingAccount('runner'))).toMatchObject([
      { change: 'add-object', beside: { kind: 'Deployment' } },
    ]);
    await kubectlApply([web()]);
    await endOldRevision('web');
    expect([(await later()).state, await patches()]).toEqual(['resolved', []]);
    expect((await admin.list('ServiceAccount', namespace)).map(({ metadata }) => metadata.name)).not.toContain(
      'runner',
    );
  });

  const pulling = (serviceAccountName) =>
    web({ serviceAccountName, containers: [{ name: 'main', image: 'registry.example/web' }] });
  test.each([
    ['its own account', 'puller', 'ServiceAccount NS/puller', ['login']],
    ['the default account', 'default', 'Deployment NS/web', []],
  ])('that cannot pull, and runs as %s, is left with no patch after its edit', async (_, name, edited, listed) => {
    await stage.secret(namespace, 'login', PULL_DATA, {}, { type: PULL });
    const objects = [object('ServiceAccount', at('puller')), pulling(name)];
    await helmUpgrade(objects);
    const incident = await handled(
      { kind: 'pull-refused', registry: 'registry.example' },
      { ...(await podOf('web')), serviceAccount: name },
    );
    expect([wordsOf(incident), (await patches()).length]).toEqual([[`add the pull Secret login to ${edited}`], 1]);
    await helmUpgrade(withEdits(objects, incident));
    await shop.settle(HOUR);
    const { imagePullSecrets = [] } = await admin.get('ServiceAccount', namespace, name);
    expect([await patches(), imagePullSecrets.map((each) => each.name)]).toEqual([[], listed]);
  });
});

test('a retyped Secret is adopted once its chart has the edit', async () => {
  const objects = [object('Secret', at('cert'), { type: 'Opaque', data: await tlsData() })];
  await helmUpgrade(objects);
  const incident = await handled({ kind: 'secret-type-mismatch', namespace, name: 'cert', wantedType: TLS });
  expect([editsOf(incident)[0].chart.name, (await patches()).length]).toEqual(['shop', 1]);
  await helmUpgrade(withEdits(objects, incident));
  await later();
  expect(await patches()).toEqual([]);
});

test('a token goes once its account lists one of its own, but not while a client may hold it', async () => {
  await stage.account(namespace, 'legacy', WANTS_TOKEN);
  await handled({ kind: 'token-missing', name: 'legacy', namespace });
  const [ours] = await stage.secretNames(namespace);
  expect((await later()).patch.neededBecause).toContain('lists no token of its own');
  await stage.tokenSecret(namespace, 'legacy-token', 'legacy');
  await eventually(async () => (await admin.get('Secret', namespace, 'legacy-token')).data?.token);
  await admin.patch('ServiceAccount', namespace, 'legacy', { secrets: [{ name: 'legacy-token' }, { name: ours }] });
  const lastUsed = (day) =>
    admin.patch('Secret', namespace, ours, { metadata: { labels: { 'kubernetes.io/legacy-token-last-used': day } } });
  await lastUsed(new Date().toISOString().slice(0, 10));
  expect((await later()).patch.neededBecause).toContain('was used on');
  await lastUsed('2020-01-01');
  await later();
  expect([await patches(), await stage.secretNames(namespace)]).toEqual([[], ['legacy-token']]);
});
