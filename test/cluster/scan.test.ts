import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { connector } from '../../shared/adapters/kube/registered';
import { readUsesOf, usesIn } from '../../shared/engine/graph/around';
import { rightsIn, rulesAllow } from '../../shared/engine/repairs/rbac/rules';
import { STANDARD_ROLE_DETAILS } from '../../shared/engine/scan/changes/standard-roles';
import { certificate } from '../lab/certificates';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { BIN, cleanEnv, cli } from '../lab/fleetmend';
import { classVolume, createCustom, custom, gateway, istioGateway, referenceGrant } from '../lab/graph';
import { base64 } from '../lab/kube-api';
import { startLogNode } from '../lab/log-node';
import { application, binding, mounting, object, reading, workload } from '../lab/manifests';
import { callHomeController, certificateRotator, minioOperator, natsOperator } from '../lab/operators';
import { cleanUp, eventually, freePort, mustRun, runProgram, scratchFolder } from '../lab/processes';
import { rule, stageOn, TLS } from '../lab/stage';
import { tool } from '../lab/tools';

let plane, proxy, admin, stage, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  [proxy, admin, stage] = [await startFaultProxy(plane), plane.admin, stageOn(plane)];
});
beforeEach(async () => {
  namespace = await stage.namespace();
  await eventually(() => admin.get('ServiceAccount', namespace, 'default'));
});
afterAll(cleanUp);

async function scan(args = [], { kubeconfig = proxy.kubeconfig, input } = {}) {
  const { code, stdout, stderr } = await cli(['scan', '--json', '--kubeconfig', kubeconfig, ...args], { input });
  const report = { problems: [], ...(stdout && JSON.parse(stdout)) };
  const verdicts = report.problems.map(({ severity, code, target }) => `${severity} ${code} ${target.name}`).sort();
  return { code, stdout, stderr, verdicts, ...report };
}
const create = async (...objects) => {
  for (const each of objects) await admin.create(each);
};
const kubeconfigOf = async (account) =>
  writeKubeconfig(join(scratchFolder(), 'config'), { ...plane, token: await admin.token(namespace, account) });

/** Gives a function that runs real Helm on a chart of the objects that it is given. */
function chartIn(namespace) {
  const chart = scratchFolder();
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: site\nversion: 1.0.0\n');
  return (objects, ...args) => {
    writeFileSync(join(chart, 'templates/all.yaml'), objects.map((each) => stringify(each)).join('---\n'));
    return runProgram(tool('helm'), [...args, chart, '-n', namespace, '--kubeconfig', plane.kubeconfig], {
      env: { HOME: scratchFolder() },
    });
  };
}

test('a new cluster has no problem, nor has a sound application, and only reads are sent', async () => {
  expect(await scan()).toMatchObject({ code: 0, problems: [], unread: [] });
  await create(...application(namespace, 'cart'), ...application(namespace, 'nightly', 'CronJob'));
  expect(await scan()).toMatchObject({ code: 0, problems: [] });
  expect(proxy.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
});

test('each kind of fault is found once, however many pods have it, and no value is printed', async () => {
  const at = (name) => `${namespace}/${name}`;
  const [issuer, host] = [await certificate(), `hook.${namespace}.svc`];
  const serving = await certificate({ host, issuer, from: -80, until: 3 });
  const boss = await admin.create(object('ConfigMap', at('boss')));
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'boss', uid: boss.metadata.uid }];
  const clientConfig = { service: { namespace, name: 'hook' }, caBundle: base64((await certificate()).cert) };
  await create(
    object('Secret', at('db'), { stringData: { url: 'hunter2' } }, { annotations: { copy: 'hunter2' } }),
    object('Secret', at('serving'), { type: TLS, data: serving.data }),
    workload('Deployment', at('web'), mounting('absent'), { replicas: 3 }),
    workload('Deployment', at('parked'), mounting('shelved'), { replicas: 0 }),
    workload('CronJob', at('nightly'), {
      ...reading('db', 'user'),
      serviceAccountName: 'nobody',
      imagePullSecrets: [{ name: 'db' }],
    }),
    workload('Deployment', at('hook'), mounting('serving')),
    object('Service', at('hook'), { spec: { selector: { app: 'hook' }, clusterIP: 'None' } }),
    // With no rules, it is never called.
    object('ValidatingWebhookConfiguration', 'guard', {
      webhooks: [{ name: 'a.lab.example', clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] }],
    }),
    binding(at('dangling'), 'gone', at('ghost')),
    object('ClusterRole', 'owned', {}, { ownerReferences }),
  );
  await eventually(async () => (await admin.list('Pod', namespace)).length === 4);
  const { code, verdicts, stdout } = await scan();
  expect([code, verdicts]).toEqual([
    1,
    [
      'error secret-key-missing db',
      'error secret-missing absent',
      'error secret-type-mismatch db',
      'error serviceaccount-missing nobody',
      'error webhook-ca-mismatch guard',
      'warning binding-role-missing dangling',
      'warning binding-subject-missing dangling',
      'warning certificate-expiring serving',
      'warning owner-ref-invalid owned',
      'warning secret-missing shelved',
    ],
  ]);
  expect(stdout).not.toMatch(new RegExp(`hunter2|${base64('hunter2')}|PRIVATE KEY`));
  expect((await scan(['-n', 'default'])).verdicts).toEqual([]);
  expect(await scan(['-n', 'no-such'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('There is no namespace no-such'),
  });
});

test("with a tenant's rights it scans one namespace, says what it could not read, and guesses at none of it", async () => {
  for (const role of ['admin', 'view'])
    await create(
      object('ServiceAccount', `${namespace}/${role}`),
      binding(`${namespace}/${role}`, role, `${namespace}/${role}`, 'ClusterRole'),
    );
  await create(workload('Deployment', `${namespace}/web`, { ...mounting('absent'), serviceAccountName: 'nobody' }));
  await eventually(() => stage.allowed(`${namespace}/admin`, { verb: 'list', resource: 'secrets', namespace }));
  const asAdmin = await scan(['-n', namespace], { kubeconfig: await kubeconfigOf('admin') });
  expect(asAdmin.verdicts).toEqual(['error secret-missing absent', 'error serviceaccount-missing nobody']);
  expect(asAdmin.unread).toEqual([expect.stringContaining('ClusterRoleBinding')]);
  const asViewer = await scan(['-n', namespace], { kubeconfig: await kubeconfigOf('view') });
  expect([asViewer.verdicts, asViewer.unread]).toEqual([
    ['error serviceaccount-missing nobody'],
    [expect.stringContaining('Secret')],
  ]);
  expect(await scan([], { kubeconfig: await kubeconfigOf('default') })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Nothing could be read'),
  });
});

test('several contexts give one report by fault, and one that is away is named', async () => {
  await create(workload('Deployment', `${namespace}/web`, mounting('absent')));
  const servers = { east: plane.server, west: plane.server, away: `https://127.0.0.1:${await freePort()}` };
  const kubeconfig = join(scratchFolder(), 'config');
  writeFileSync(
    kubeconfig,
    stringify({
      clusters: Object.entries(servers).map(([name, server]) => ({
        name,
        cluster: { server, 'certificate-authority-data': base64(plane.ca) },
      })),
      users: [{ name: 'me', user: { token: plane.token } }],
      contexts: Object.keys(servers).map((name) => ({ name, context: { cluster: name, user: 'me' } })),
    }),
  );
  const problems = [{ code: 'secret-missing', clusters: ['east', 'west'] }];
  expect(await scan(['-n', namespace, '--context', 'east', '--context', 'west'], { kubeconfig })).toMatchObject({
    code: 1,
    problems,
  });
  expect(await scan(['-n', namespace, '--all-contexts'], { kubeconfig })).toMatchObject({
    code: 2,
    problems,
    complete: false,
    unread: [expect.stringMatching(/^away: /)],
  });
});

test('it shows progress on a terminal, and none in a pipe', async () => {
  const command = [process.execPath, BIN, 'scan', '-n', namespace, '--kubeconfig', plane.kubeconfig];
  const { stdout } = await runProgram(tool('python'), ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])', ...command], {
    env: cleanEnv(),
  });
  expect(stdout).toMatch(/Reading each ServiceAccount in lab.*objects: no problems/s);
  expect((await scan(['-n', namespace])).stderr).toBe('');
});

test.each([
  [
    'a changed type',
    'error secret-type-mismatch login',
    (objects) => Object.assign(objects[0], { type: 'example.com/login' }),
  ],
  [
    'an object made by hand',
    'error helm-ownership by-hand',
    (objects) => objects.push(object('ServiceAccount', 'by-hand')),
  ],
  ["another release's object", 'error helm-ownership theirs', (objects) => objects.push(object('ConfigMap', 'theirs'))],
  [
    'a reference to what the cluster has',
    undefined,
    (objects) => objects.push(workload('Deployment', 'web', { serviceAccountName: 'by-hand' })),
  ],
])('--live says of %s what real Helm then finds', async (_, verdict, change) => {
  const helm = chartIn(namespace);
  const objects = [object('Secret', 'login', { type: 'Opaque' })];
  await Promise.all([helm(objects, 'install', 'site'), stage.account(namespace, 'by-hand')]);
  await helm([object('ConfigMap', 'theirs')], 'install', 'other');
  change(objects);
  const { stdout: input } = await helm(objects, 'template', 'site');
  expect((await scan(['-', '--live', '-n', namespace, '--release', 'site'], { input })).verdicts).toEqual(
    verdict ? [verdict] : [],
  );
  expect((await helm(objects, 'upgrade', 'site')).code).toBe(verdict ? 1 : 0);
});

test('--live makes an error of a reference that neither holds, and knows the keys that the cluster has', async () => {
  await stage.secret(namespace, 'db', { url: base64('a') });
  const input = [mounting('absent'), reading('db', 'url'), reading('db', 'user')]
    .map((pod, at) => stringify(workload('Pod', `a${at}`, pod)))
    .join('---\n');
  expect((await scan(['-', '--live', '-n', namespace], { input })).verdicts).toEqual([
    'error secret-key-missing db',
    'error secret-missing absent',
  ]);
});

test.each([
  ['renames a key', ([secret, ...rest]) => [{ ...secret, data: { dsn: base64('a') } }, ...rest], 'secret-key'],
  ['drops a Secret', (objects) => objects.slice(1), 'secret'],
])('--live foresees what a cluster scan finds after an upgrade that %s', async (_, change, what) => {
  const helm = chartIn(namespace);
  const objects = [
    object('Secret', 'db', { data: { url: base64('a') } }),
    workload('Deployment', 'web', reading('db', 'url')),
  ];
  await helm(objects, 'install', 'site');
  const { stdout: input } = await helm(change(objects), 'template', 'site');
  expect((await scan(['-', '--live', '-n', namespace, '--release', 'site'], { input })).verdicts).toEqual([
    `error ${what}-removed db`,
  ]);
  await helm(change(objects), 'upgrade', 'site');
  expect((await scan(['-n', namespace])).verdicts).toEqual([`error ${what}-missing db`]);
});

test('--live names what an upgrade takes from pods outside the chart, and real Helm then takes just that', async () => {
  const [helm, elsewhere, role] = [chartIn(namespace), await stage.namespace(), `${namespace}-reader`];
  const secret = (name, field, ...keys) =>
    object('Secret', name, { [field]: Object.fromEntries(keys.map((key) => [key, base64('hunter2')])) });
  const reader = (verbs) => object('ClusterRole', role, { rules: [rule('', 'pods', verbs)] });
  const before = [
    ...[
      secret('db', 'data', 'url', 'user', 'own'),
      secret('text', 'stringData', 'a', 'b'),
      secret('gone', 'data', 'a'),
    ],
    object('Secret', 'kept', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } }),
    ...[object('ServiceAccount', 'runner'), reader('get list'), workload('Deployment', 'web', reading('db', 'own'))],
  ];
  const after = [
    secret('db', 'data', 'user'),
    secret('text', 'stringData', 'a'),
    reader('get'),
    workload('Deployment', 'web'),
  ];
  await helm(before, 'install', 'site');
  // A release of the same name in another namespace is not this one.
  await chartIn(elsewhere)([object('ServiceAccount', 'runner')], 'install', 'site');
  await mustRun(tool('kubectl'), [
    ...['--kubeconfig', plane.kubeconfig, '-n', namespace, 'patch', 'secret', 'db'],
    ...['-p', JSON.stringify({ stringData: { added: 'by hand' } })],
  ]);
  await create(
    workload('Deployment', `${namespace}/report`, reading('db', 'url')),
    workload('Pod', `${namespace}/added`, reading('db', 'added')),
    workload('Pod', `${namespace}/text`, reading('text', 'b')),
    workload('Pod', `${namespace}/gone`, { ...mounting('gone'), serviceAccountName: 'runner' }),
    workload('Pod', `${namespace}/kept`, mounting('kept')),
    binding(`${elsewhere}/reads`, role, `${elsewhere}/runner`, 'ClusterRole'),
    workload('Pod', `${elsewhere}/watcher`, { serviceAccountName: 'runner' }),
  );
  await eventually(async () => (await admin.list('Pod', namespace)).length === 6);
  const scanOf = async (objects, kubeconfig = proxy.kubeconfig) =>
    scan(['-', '--live', '-n', namespace, '--release', 'site'], {
      kubeconfig,
      input: (await helm(objects, 'template', 'site')).stdout,
    });

  expect(await scanOf(before)).toMatchObject({ code: 0, problems: [], unread: [] });
  const { code, problems, stdout } = await scanOf(after);
  expect([code, stdout.includes('hunter2'), stdout.includes(base64('hunter2'))]).toEqual([1, false, false]);
  expect(
    problems.map(({ severity, code, detail, seenIn }) => [severity, code, detail, ...seenIn.map(({ name }) => name)]),
  ).toEqual([
    ['error', 'secret-key-removed', 'url', 'report'],
    ['error', 'secret-removed', undefined, 'gone'],
    ['error', 'serviceaccount-removed', undefined, 'gone'],
    ['error', 'right-removed', `list pods in ${elsewhere}`, 'watcher'],
  ]);
  expect(problems.filter(({ location }) => !location?.line)).toEqual([]);
  expect(proxy.requests.filter(({ method }) => method !== 'GET')).toEqual([]);

  // A tenant is told what it can see, and that there may be more.
  await create(
    object('ServiceAccount', `${namespace}/tenant`),
    binding(`${namespace}/tenant`, 'admin', `${namespace}/tenant`, 'ClusterRole'),
  );
  const tenants = await scanOf(after, await kubeconfigOf('tenant'));
  expect([tenants.code, tenants.complete, tenants.verdicts]).toEqual([
    ...[1, false],
    ['error secret-key-removed db', 'error secret-removed gone', 'error serviceaccount-removed runner'],
  ]);
  expect(tenants.unread).toContainEqual(expect.stringMatching(/^Not every user/));

  expect((await helm(after, 'upgrade', 'site')).code).toBe(0);
  expect((await scan(['-n', namespace])).verdicts).toEqual([
    'error secret-key-missing db',
    'error secret-missing gone',
    'error serviceaccount-missing runner',
  ]);
  expect(Object.keys((await admin.get('Secret', namespace, 'db')).data)).toEqual(['added', 'user']);
  expect(Object.keys((await admin.get('Secret', namespace, 'text')).data)).toEqual(['a', 'b']);
});

test("--live finds a chart folder's release, and with --base what an overlay no longer holds", async () => {
  const [root, elsewhere] = [scratchFolder(), await stage.namespace()];
  const env = { PATH: ['helm', 'kubectl', 'git'].map((program) => dirname(tool(program))).join(':'), HOME: root };
  const write = (path, ...objects) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), objects.map((each) => stringify(each)).join('---\n'));
  };
  const run = (program, ...args) =>
    mustRun(tool(program), args, { cwd: root, env: { ...env, KUBECONFIG: plane.kubeconfig } });
  async function problemsIn(...args) {
    const flags = ['--live', '--json', '-n', namespace, '--kubeconfig', proxy.kubeconfig];
    const { problems, unread } = JSON.parse((await cli(['scan', ...args, ...flags], { cwd: root, env })).stdout);
    return [
      ...problems.map(({ code, location, seenIn }) => `${code} ${location.file} ${seenIn.map(({ name }) => name)}`),
      ...unread,
    ];
  }
  write('chart/Chart.yaml', { apiVersion: 'v2', name: 'site', version: '1.0.0' });
  write('chart/templates/account.yaml', object('ServiceAccount', 'runner'));
  write('chart/templates/far.yaml', object('Secret', `${elsewhere}/far`));
  write('overlay/kustomization.yaml', { namespace, resources: ['all.yaml'] });
  write('overlay/all.yaml', object('Secret', 'near'), workload('Pod', 'inside', mounting('near')));
  await run('helm', 'install', 'named-otherwise', 'chart', '-n', namespace);
  await run('kubectl', 'apply', '-k', 'overlay');
  await run('git', 'init');
  await run('git', 'add', 'overlay');
  await run('git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Start');
  await eventually(() => admin.get('ServiceAccount', elsewhere, 'default'));
  await create(
    workload('Pod', `${elsewhere}/far`, mounting('far')),
    workload('Pod', `${namespace}/outside`, mounting('near')),
  );

  write('chart/templates/far.yaml');
  expect(await problemsIn('chart')).toEqual(['secret-removed chart/Chart.yaml far']);
  write('chart/templates/account.yaml', object('ServiceAccount', 'by-another-name'));
  expect(await problemsIn('chart')).toEqual([expect.stringMatching(/give --release.*named-otherwise/)]);
  write('overlay/all.yaml', object('ConfigMap', 'left'));
  expect(await problemsIn('overlay', '--base', 'HEAD')).toEqual(['secret-removed overlay/all.yaml outside']);
});

test.each(['view', 'edit', 'admin'])(
  'the real %s role has every right that a comparison credits it with',
  async (name) => {
    const rights = rightsIn({ rules: STANDARD_ROLE_DETAILS.get(name).rules });
    const { rules } = await admin.get('ClusterRole', undefined, name);
    expect(rights.length).toBeGreaterThan(50);
    expect(rights.filter((right) => !rulesAllow([{ rules }], right))).toEqual([]);
  },
);

test('--live with only cluster-scoped objects has read all that it needs', async () => {
  const input = JSON.stringify(object('ClusterRole', 'nothing', { rules: [] }));
  expect(await scan(['-', '--live'], { input })).toMatchObject({ code: 0, unread: [], complete: true });
});

test('--live asks the cluster about built-in roles, and knows what cannot change', async () => {
  const [reads, fixed] = [
    (role) => binding(`${namespace}/reads`, role, `${namespace}/default`, 'ClusterRole'),
    (url) => object('Secret', `${namespace}/fixed`, { immutable: true, stringData: { url } }),
  ];
  await create(reads('view'), fixed('a'));
  const verdictsOn = async (...objects) => (await scan(['-', '--live'], { input: JSON.stringify(objects) })).verdicts;
  expect(await verdictsOn(reads('view'), fixed('a'))).toEqual([]);
  expect(await verdictsOn(reads('system:auth-delegater'), fixed('b'))).toEqual([
    'error binding-role-missing reads',
    'error immutable-changed fixed',
    'error immutable-changed reads',
  ]);
});

test('--upgrade-to names the tokens that the cleaner will take, and not those that it spares', async () => {
  await stage.account(namespace, 'app', {}, { secrets: [{ name: 'idle' }, { name: 'mounted' }] });
  for (const name of ['idle', 'mounted', 'unlisted']) await stage.tokenSecret(namespace, name, 'app');
  await create(workload('Deployment', `${namespace}/web`, mounting('mounted')));
  expect((await scan(['-n', namespace, '--upgrade-to', '1.28'])).verdicts).toEqual([]);
  expect((await scan(['-n', namespace, '--upgrade-to', 'v1.35.1'])).verdicts).toEqual(['warning token-cleanup idle']);
});

test('founding cases 2 to 5 are named from state, with no word from their operators', async () => {
  const node = await startLogNode(plane);
  const operators = [
    await certificateRotator(plane),
    await callHomeController(plane),
    await natsOperator(plane, node, 100),
    await minioOperator(plane, node),
  ];
  await eventually(
    async () =>
      (await admin.list('Event', 'orders')).length > 0 &&
      (await admin.list('CertificateSigningRequest'))[0].status.conditions,
  );
  await Promise.all(operators.map((each) => each.stop()));
  await admin.call('DELETE', '/api/v1/namespaces/api-ops/events');
  await admin.patch('CallHomeConfig', 'edge', 'autoscaler/status', { status: null });
  const { verdicts, problems } = await scan();
  expect(verdicts).toEqual(
    expect.arrayContaining([
      'warning secret-type-mismatch client-signer',
      'error token-missing autoscaler',
      'warning owner-ref-invalid publisher',
      'error owner-ref-invalid publisher-main-bound-token',
      'warning secret-missing operator-tls',
    ]),
  );
  expect(problems.find(({ target }) => target.name === 'operator-tls').summary).toContain(
    'approved but was never issued',
  );
});

test('it follows the references of gateways, issuers and volumes, also from other namespaces', async () => {
  const [edge, at] = [await stage.namespace(), (name) => `${namespace}/${name}`];
  const pair = async (path, until) =>
    object('Secret', path, { type: TLS, data: (await certificate({ host: 'shop.example', from: -80, until })).data });
  const controller = workload('Pod', `${edge}/controller`, {
    containers: [{ name: 'main', image: 'stand-in', args: ['--cluster-resource-namespace=$(POD_NAMESPACE)'] }],
  });
  controller.metadata.labels = {
    'app.kubernetes.io/name': 'cert-manager',
    'app.kubernetes.io/component': 'controller',
  };
  await create(
    ...[await pair(at('g-old'), -1), await pair(at('g-ca'), 3), await pair(at('g-unused'), -1)],
    ...[await pair(`${edge}/g-mesh`, -1), await pair(`${edge}/g-shared`, 300), await pair(`${edge}/g-root`, 3)],
    workload('Deployment', `${edge}/edge`),
    workload('Deployment', at('g-web'), { volumes: [classVolume('g-class')] }),
    workload('CronJob', at('g-nightly'), { volumes: [classVolume('g-vault'), ...mounting('g-synced').volumes] }),
  );
  await eventually(() => admin.create(controller));
  await eventually(async () => (await admin.list('Pod', edge)).length === 2);
  await createCustom(
    admin,
    ...[gateway(at('a'), 'g-old'), gateway(at('b'), 'g-absent'), gateway(at('c'), `${edge}/g-shared`)],
    ...[gateway(at('g-refused'), `${edge}/g-root`), referenceGrant(`${edge}/a`, namespace, 'g-shared')],
    ...[istioGateway(at('a'), 'g-mesh'), istioGateway(at('b'), 'g-gone')],
    custom('cert-manager.io/v1', 'Issuer', at('a'), { ca: { secretName: 'g-ca' } }),
    custom('cert-manager.io/v1', 'ClusterIssuer', 'root', { ca: { secretName: 'g-root' } }),
    custom('secrets-store.csi.x-k8s.io/v1', 'SecretProviderClass', at('g-vault'), {
      secretObjects: [{ secretName: 'g-synced' }],
    }),
  );
  const { verdicts, problems, complete } = await scan();
  expect([complete, verdicts.filter((each) => each.includes(' g-'))]).toEqual([
    true,
    [
      'error certificate-expired g-mesh',
      'error certificate-expired g-old',
      'error reference-not-permitted g-refused',
      'error secret-missing g-absent',
      'error secret-missing g-gone',
      'error secret-provider-class-missing g-class',
      'warning certificate-expiring g-ca',
      'warning certificate-expiring g-root',
    ],
  ]);
  expect(problems.find(({ target }) => target.name === 'g-gone').target.namespace).toBe(edge);

  const clientOf = (token) => connector()({ server: proxy.server, caCertificate: plane.ca, credentials: { token } });
  const [kube, before] = [clientOf(plane.token), proxy.requests.length];
  const root = { kind: 'Secret', namespace: edge, name: 'g-root' };
  expect(await readUsesOf(kube, root)).toMatchObject({
    uses: [
      { by: { kind: 'Gateway', namespace }, how: 'tls' },
      { by: { kind: 'ClusterIssuer' }, how: 'api' },
    ],
    unread: [],
  });
  const paths = proxy.requests.slice(before).map(({ path }) => path);
  expect(paths.filter((path) => /fluxcd|coreos|^\/apis\/(?:apps|batch)\/v1\/\w+$/.test(path))).toEqual([]);
  const used = (await usesIn(kube, edge)).flatMap(({ to }) => (to.kind === 'Secret' ? to.name : []));
  expect([...new Set(used)].sort()).toEqual(['g-gone', 'g-mesh', 'g-root', 'g-shared']);
  proxy.intercept = ({ path }) => path.endsWith('/clusterissuers') && { status: 403 };
  expect((await readUsesOf(kube, root)).unread).toEqual(['ClusterIssuer']);
  proxy.intercept = () => undefined;
});
