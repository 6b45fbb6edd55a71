import { connector } from '../../shared/adapters/kube/registered';
import { scan } from '../../shared/engine/scan/scan';
import { startControlPlane } from '../lab/control-plane';
import { binding, object, workload } from '../lab/manifests';
import { cleanUp, eventually } from '../lab/processes';
import { denial, rule, stageOn } from '../lab/stage';
import { AUTO, workshopOn } from '../lab/workshop';

let plane, admin, stage, home, account, ownLog;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage] = [plane.admin, stageOn(plane)];
});
beforeEach(async () => {
  home = await stage.namespace();
  await stage.account(home, 'app', { annotations: { 'meta.helm.sh/release-name': 'shop' } });
  account = `${home}/app`;
  ownLog = { source: 'logs', namespace: home, kind: 'Pod', name: 'app-0', serviceAccount: 'app' };
});
afterAll(cleanUp);

const denied = (verb, resource, more = {}) => ({
  kind: 'rbac-denied',
  serviceAccount: account,
  verb,
  apiGroup: '',
  resource,
  namespace: home,
  ...more,
});
const rulesOf = ({ plan }) => plan.steps[0].object.rules;

test('a denial that live state does not confirm writes nothing', async () => {
  await stage.grant(account, home, [rule('', 'pods', 'list')]);
  await eventually(() => stage.allowed(account, { verb: 'list', resource: 'pods', namespace: home }));
  const shop = await workshopOn(plane, AUTO);
  expect(await shop.handle(denied('list', 'pods'), ownLog)).toMatchObject({ state: 'resolved', runs: [] });
});

test('Events are granted unasked at home, and elsewhere only where a binding names the account', async () => {
  const [bound, strange] = [await stage.namespace(), await stage.namespace()];
  await stage.grant(account, bound, [rule('', 'pods', 'get')]);
  const shop = await workshopOn(plane);
  await shop.report(
    [home, bound, strange].map((namespace) => denied('create', 'events', { namespace })),
    ownLog,
  );
  await shop.settle();
  const states = Object.fromEntries((await shop.all()).map(({ scope, state }) => [scope, state]));
  expect(states).toEqual({ [home]: 'repaired', [bound]: 'repaired', [strange]: 'awaiting-approval' });
});

test('six cluster-scope denials are one incident and one approval, with a warning', async () => {
  const lists = [
    ['', 'services'],
    ['apps', 'deployments'],
    ['apps', 'statefulsets'],
    ['batch', 'jobs'],
    ['minio.min.io', 'tenants'],
  ];
  const definition = denied('get', 'customresourcedefinitions', {
    apiGroup: 'apiextensions.k8s.io',
    name: 'tenants.minio.min.io',
    namespace: undefined,
  });
  const shop = await workshopOn(plane);
  const asked = await shop.handle(
    [definition, ...lists.map(([apiGroup, resource]) => denied('list', resource, { apiGroup, namespace: undefined }))],
    ownLog,
  );
  expect(asked).toMatchObject({ state: 'awaiting-approval', description: { owner: 'Helm release shop' } });
  expect(asked.description.risks.join()).toContain('may be intended');
  expect(rulesOf(asked)).toHaveLength(6);
  expect(rulesOf(asked)).toContainEqual(
    expect.objectContaining({ resourceNames: ['tenants.minio.min.io'], verbs: ['get'] }),
  );

  expect((await shop.decide('approve', asked)).state).toBe('repaired');
  expect(await stage.allowed(account, { verb: 'watch', group: 'batch', resource: 'jobs' })).toBe(true);
  expect(await stage.allowed(account, { verb: 'patch', group: 'batch', resource: 'jobs' })).toBe(false);
});

test('a grant keeps a name that lasts, and drops one that cannot limit it', async () => {
  const shop = await workshopOn(plane);
  const named = (verb, resource, more) => denied(verb, resource, { name: 'one', ...more });
  const asked = await shop.handle(
    [named('get', 'secrets'), named('create', 'configmaps'), named('get', 'pods', { subresource: 'log' })],
    ownLog,
  );
  expect(Object.fromEntries(rulesOf(asked).map((each) => [each.resources[0], each.resourceNames]))).toEqual({
    secrets: ['one'],
    configmaps: undefined,
    'pods/log': undefined,
  });
  expect(asked.description.risks.join()).toContain("get at other accounts' tokens");
});

test.each([
  ['create', 'pods', 'run a pod as any other account'],
  ['deletecollection', 'pods', 'stop or disturb other workloads'],
  ['delete', 'secrets', 'destroy keys and tokens'],
])('the risk of %s on %s is its own', async (verb, resource, danger) => {
  const { description } = await (await workshopOn(plane)).handle(denied(verb, resource), ownLog);
  expect(description.risks.filter((risk) => risk.startsWith('With the right'))).toEqual([
    expect.stringContaining(danger),
  ]);
});

test('a grant to the default account says whom it reaches', async () => {
  await eventually(() => admin.get('ServiceAccount', home, 'default'));
  const shop = await workshopOn(plane);
  const asked = await shop.handle(denial(`${home}/default`, 'list', 'pods', { namespace: home }), { namespace: home });
  expect(asked.description.risks.join()).toContain('every pod there that names no account');
});

test('an approval is void once the plan changes, and once it is an hour old', async () => {
  const shop = await workshopOn(plane);
  const first = await shop.handle(denied('get', 'configmaps'), ownLog);
  await shop.call('POST', `/v1/incidents/${first.id}/approve`, { planHash: first.plan.hash });
  const second = await shop.handle(denied('get', 'services'), ownLog);
  expect(second).toMatchObject({
    state: 'awaiting-approval',
    reason: 'The plan changed after it was approved.',
    runs: [],
  });

  await shop.call('POST', `/v1/incidents/${first.id}/approve`, { planHash: second.plan.hash });
  await shop.settle(3601_000);
  expect(await shop.only()).toMatchObject({ state: 'awaiting-approval', reason: 'The approval expired.', runs: [] });
});

test('undo takes back every grant of the incident, and holds', async () => {
  const shop = await workshopOn(plane, AUTO);
  await shop.handle(denied('get', 'configmaps'), ownLog);
  const repaired = await shop.handle(denied('get', 'services'), ownLog);
  expect(await admin.list('Role', home)).toHaveLength(2);
  expect((await shop.call('GET', `/v1/incidents/${repaired.id}`)).inPlace).toHaveLength(4);
  await shop.decide('undo', repaired);
  await eventually(
    async () => !(await stage.allowed(account, { verb: 'get', resource: 'configmaps', namespace: home })),
  );
  await shop.settle(2000);
  expect((await shop.handle(denied('get', 'services'), ownLog)).state).toBe('undone');
  // A new plan ends the hold, but after an undo it needs a person.
  expect((await shop.handle(denied('get', 'endpoints'), ownLog)).state).toBe('awaiting-approval');
  expect(await admin.list('Role', home)).toEqual([]);
});

test('a rejection holds until a person approves', async () => {
  const shop = await workshopOn(plane);
  const asked = await shop.handle(denied('get', 'configmaps'), ownLog);
  await shop.decide('reject', asked);
  await shop.policy(AUTO);
  shop.skip(600_000);
  expect((await shop.handle(denied('get', 'configmaps'), ownLog)).state).toBe('rejected');
  expect((await shop.decide('approve', asked)).state).toBe('repaired');
});

test('a waiting incident resolves when someone fixes the cause', async () => {
  const shop = await workshopOn(plane);
  await shop.handle(denied('get', 'configmaps'), ownLog);
  await stage.grant(account, home, [rule('', 'configmaps', 'get')]);
  await eventually(() => stage.allowed(account, { verb: 'get', resource: 'configmaps', namespace: home }));
  await shop.settle(6000);
  expect((await shop.only()).state).toBe('resolved');
});

test('a dangling binding is named, and no policy makes the grant beside it automatic', async () => {
  const subjects = [{ kind: 'ServiceAccount', namespace: home, name: 'app' }];
  await admin.create({
    kind: 'RoleBinding',
    metadata: { namespace: home, name: 'app' },
    roleRef: { kind: 'ClusterRole', name: 'gone' },
    subjects,
  });
  const shop = await workshopOn(plane, AUTO);
  const incident = await shop.handle(denied('get', 'configmaps'), ownLog);
  expect(incident).toMatchObject({
    state: 'awaiting-approval',
    description: { summary: expect.stringContaining('to ClusterRole gone') },
  });
});

describe('a RoleBinding whose Role is in another namespace', () => {
  let other;
  beforeEach(async () => {
    other = await stage.namespace();
    await admin.create(object('Role', `${other}/stock-reader`, { rules: [rule('', 'configmaps', 'get')] }));
    await admin.create(binding(`${home}/reads-stock`, 'stock-reader', account));
  });

  test('is named with where it belongs, if the account is denied there', async () => {
    const { description } = await (await workshopOn(plane)).handle(
      denied('get', 'configmaps', { namespace: other }),
      ownLog,
    );
    expect(description.code).toBe('binding-misplaced');
    expect(description.summary).toMatch(
      new RegExp(`RoleBinding ${home}/reads-stock names the Role stock-reader.*belongs in ${other}`),
    );
    expect(description.fix.manifests).toMatchObject([{ kind: 'RoleBinding', metadata: { namespace: other } }]);
  });

  test('is told where the Role is, if the account is denied at home, and the grant never creates that Role', async () => {
    const shop = await workshopOn(plane, { rules: [{ action: 'auto' }] });
    const incident = await shop.handle(denied('get', 'configmaps'), ownLog);
    const { code, state, summary } = await shop.show(incident);
    expect([code, state]).toEqual(['binding-role-missing', 'awaiting-approval']);
    expect(summary).toMatch(new RegExp(`${home}/reads-stock.*exists only in .*${other}.*copy of the Role in ${home}`));
    await shop.decide('approve', incident);
    expect(await stage.allowed(account, { verb: 'get', resource: 'configmaps', namespace: home })).toBe(true);
    expect((await admin.list('Role', home)).map(({ metadata }) => metadata.name)).toEqual([
      expect.stringMatching(/^fleetmend:/),
    ]);
  });

  test('is not the cause of a denial that the Role would not end', async () => {
    const { description } = await (await workshopOn(plane)).handle(
      denied('get', 'services', { namespace: other }),
      ownLog,
    );
    expect(description.code).toBe('rbac-denied');
  });
});

test('a subject in the wrong namespace is an error that names the account which runs with no binding', async () => {
  const [name, wrong] = [`courier-${home}`, await stage.namespace()];
  await stage.account(home, name);
  await admin.create(binding(`${home}/delivers`, 'view', `${wrong}/${name}`, 'ClusterRole'));
  const kube = connector()({ server: plane.server, caCertificate: plane.ca, credentials: { token: plane.token } });
  const scanned = async () =>
    (await scan({ kube, now: Date.now() })).problems.find(({ target }) => target.name === 'delivers');
  expect((await scanned()).severity).toBe('warning');

  await admin.create(workload('CronJob', `${home}/rounds`, { serviceAccountName: name }));
  const meant = `ServiceAccount ${home}/${name} is probably the one that was meant`;
  const { severity, advice, finding } = await scanned();
  expect([severity, advice]).toEqual(['error', expect.stringContaining(meant)]);
  const shop = await workshopOn(plane, { scan: { intervalSeconds: 0 } });
  expect((await shop.handle(finding.fact, { namespace: home })).description).toMatchObject({
    summary: expect.stringContaining(meant),
    advice: expect.stringContaining(`change the namespace of the subject ${wrong}/${name} to ${home}`),
  });
  await admin.delete('RoleBinding', home, 'delivers');
});

describe('pods that ask for an account that does not exist, beside one that has bindings', () => {
  const RELEASE = { annotations: { 'meta.helm.sh/release-name': 'weather' } };
  const OPERATOR = { labels: { 'app.kubernetes.io/part-of': 'weather' } };
  async function incidentWith(accountMarks, workloadMarks, prepare) {
    await stage.account(home, 'wx-runner', accountMarks);
    await admin.create(binding(`${home}/wx`, 'view', `${home}/wx-runner`, 'ClusterRole'));
    const { metadata, ...deployment } = workload('Deployment', `${home}/forecast`, {
      serviceAccountName: 'forecast-engine',
    });
    await admin.create({ ...deployment, metadata: { ...metadata, ...workloadMarks } });
    await prepare?.();
    const { name } = (await eventually(async () => (await admin.list('ReplicaSet', home))[0])).metadata;
    const shop = await workshopOn(plane, { scan: { intervalSeconds: 0 } });
    const missing = { kind: 'serviceaccount-missing', namespace: home, name: 'forecast-engine' };
    return { shop, ...(await shop.handle(missing, { namespace: home, kind: 'ReplicaSet', name })) };
  }
  afterEach(() => admin.delete('Deployment', home, 'forecast'));

  test.each([
    ['a Helm release', RELEASE],
    ["an operator's label", OPERATOR],
  ])('are pointed at it if %s ties them together, until they are corrected', async (_, marks) => {
    const { shop, state, description } = await incidentWith(marks, marks);
    expect(state).toBe('needs-human');
    expect(description.advice).toContain(
      'Set spec.template.spec.serviceAccountName of Deployment forecast to wx-runner.',
    );
    await admin.patch('Deployment', home, 'forecast', {
      spec: { template: { spec: { serviceAccountName: 'wx-runner' } } },
    });
    await shop.settle(60_000);
    expect((await shop.only()).state).toBe('resolved');
  });

  test('keep their plan, with a warning, if nothing ties them together', async () => {
    const { state, description } = await incidentWith({}, RELEASE);
    expect([state, description.risks[0]]).toEqual([
      'awaiting-approval',
      expect.stringContaining('If wx-runner was meant'),
    ]);
  });

  test.each([
    [
      'another workload runs as it',
      RELEASE,
      () => admin.create(workload('CronJob', `${home}/sweep`, { serviceAccountName: 'wx-runner' })),
    ],
    ["it is a hook's", { annotations: { ...RELEASE.annotations, 'helm.sh/hook': 'pre-install' } }, undefined],
  ])('are not pointed at it if %s', async (_, marks, prepare) => {
    const { state, description } = await incidentWith(marks, RELEASE, prepare);
    expect([state, JSON.stringify(description).includes('wx-runner')]).toEqual(['awaiting-approval', false]);
  });
});

test.each(['a wider role of its name', "someone else's binding to its name"])(
  'it does not build on %s',
  async (trap) => {
    const shop = await workshopOn(plane);
    const { metadata } = (await shop.handle(denied('get', 'configmaps'), ownLog)).plan.steps[0].object;
    const binding = {
      kind: 'RoleBinding',
      metadata: { namespace: home, name: 'waiting' },
      roleRef: { kind: 'Role', name: metadata.name },
      subjects: [{ kind: 'User', name: 'other' }],
    };
    await admin.create(
      trap.includes('wider') ? { kind: 'Role', metadata, rules: [rule('', 'secrets', 'get')] } : binding,
    );
    await shop.policy(AUTO);
    await shop.settle();
    expect(await shop.only()).toMatchObject({ state: 'needs-human', runs: [] });
  },
);

test('a deleted binding is made again beside the role that remains', async () => {
  const shop = await workshopOn(plane);
  const { plan } = await shop.handle(denied('create', 'events'), ownLog);
  await admin.delete('RoleBinding', home, plan.steps[1].object.metadata.name);
  await eventually(
    async () => !(await stage.allowed(account, { verb: 'create', resource: 'events', namespace: home })),
  );
  expect((await shop.handle(denied('create', 'events'), ownLog)).runs.map(({ phase }) => phase)).toEqual([
    'applied',
    'applied',
  ]);
});

test('a refused escalation lists the rights that were lacking', async () => {
  await stage.grant(account, home, [rule('rbac.authorization.k8s.io', 'roles', 'create')]);
  const app = plane.as(await admin.token(home, 'app'));
  const role = { kind: 'Role', metadata: { namespace: home, name: 'wide' }, rules: [rule('', 'secrets', 'get')] };
  const message = await eventually(() =>
    app.create(role).catch((error) => error.message.includes('attempting') && error.message),
  );
  const shop = await workshopOn(plane, AUTO);
  expect(await shop.handle(message, ownLog)).toMatchObject({
    state: 'needs-human',
    description: {
      summary: expect.stringContaining('get secrets'),
      advice: expect.stringContaining('never grants escalate'),
    },
  });
});

test.each([
  ['kube-lab', AUTO, 'needs-human'],
  ['fleetmend', AUTO, 'needs-human'],
  ['vault', { ...AUTO, protectedNamespaces: ['vault'] }, 'needs-human'],
  ['openshift-lab', {}, 'awaiting-approval'],
  ['watched', { rules: [{ match: { namespace: 'watch*' }, action: 'observe' }] }, 'observed'],
])('in %s, the repair ends as its policy allows', async (namespace, policy, state) => {
  await stage.account(await stage.namespace(namespace), 'app');
  const shop = await workshopOn(plane, policy);
  expect((await shop.handle(denial(`${namespace}/app`, 'create', 'events', { namespace }), { namespace })).state).toBe(
    state,
  );
  expect(await admin.list('Role', namespace)).toEqual([]);
});

test("an incident at every limit still fits in DynamoDB's 400 KB", async () => {
  const long = (start, length = 253) => String(start).padEnd(length, 'x');
  const [namespace, name] = [await stage.namespace(long('n', 63)), long('a')];
  await stage.account(namespace, name);
  const shop = await workshopOn(plane, { ...AUTO, budgets: { perClusterPerHour: 100 } });
  for (let round = 0; round < 26; round++) {
    const findings = Array.from({ length: round < 20 ? 1 : 60 }, (_, at) => {
      const word = `r${round}-${at}`;
      const right = {
        verb: 'list',
        apiGroup: long(word),
        resource: long(word, 63),
        subresource: long(word),
        name: long(word),
        namespace,
      };
      const origin = {
        source: 'logs',
        namespace: at % 2 ? home : namespace,
        kind: 'Pod',
        name: long(word),
        serviceAccount: name,
      };
      return {
        series: long(word, 40),
        total: 1,
        phrase: long(word, 600),
        namesChecked: true,
        origin,
        fact: { kind: 'rbac-denied', serviceAccount: `${namespace}/${name}`, ...right },
      };
    });
    await shop.call(
      'POST',
      '/v1/findings',
      { version: 1, findings, clusterUid: await stage.clusterUid() },
      shop.tokens.get('lab'),
    );
    await shop.settle(1000);
  }
  const incident = await shop.only();
  expect(Math.min(incident.runs.length, rulesOf(incident).length)).toBeGreaterThanOrEqual(15);
  expect(incident).toMatchObject({
    state: 'needs-human',
    reason: expect.stringContaining('no room to record another'),
  });
  const undone = await shop.decide('undo', incident);
  expect(await admin.list('Role', namespace)).toEqual([]);
  for (const each of [incident, undone]) expect(JSON.stringify(each).length).toBeLessThan(380_000);
});
