import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { casesNamed } from '../field/cases';
import { runCases } from '../field/run';
import { prepareLab } from '../field/stage/lab';
import { auditedControlPlane } from '../lab/audit';
import { certificate } from '../lab/certificates';
import { ALL_REPAIRS, helm, installChart } from '../lab/chart';
import { BIN, cli, startFleetmend } from '../lab/fleetmend';
import { startGitea } from '../lab/forges/gitea';
import { base64 } from '../lab/kube-api';
import { startLogNode } from '../lab/log-node';
import { callHomeController, certificateRotator, eventRecorder, minioOperator, natsOperator } from '../lab/operators';
import { cleanUp, eventually, mustRun, ROOT, runProgram, scratchFolder } from '../lab/processes';
import { NODE_PLANE, startRealNode } from '../lab/real-node';
import { stageOn } from '../lab/stage';
import { tool } from '../lab/tools';
import { BROKEN_REPOSITORY } from './broken-repository';
import { fixThroughPullRequests } from './lasting-fixes';

const RELEASE = join(ROOT, 'release');
const chartNamed = (name) => join(RELEASE, 'charts', `${name}-${manifest.version}.tgz`);
const IMAGE = 'lab.example/forwarder';
const BROKEN_WORKLOADS = [
  'init-container-denied',
  'pull-secret-not-listed',
  'postgres-password-rotated',
  'token-ends-in-newline',
];
let plane, admin, stage, lab, repo, fleetmend, apiAddress, mending;

const logOf = (name) => admin.call('GET', `/api/v1/namespaces/shop/pods/${name}/log`);
const pod = (name, container, more) => ({
  kind: 'Pod',
  metadata: { namespace: 'shop', name, labels: { 'fleetmend.io/logs': 'true' } },
  spec: {
    hostNetwork: true,
    serviceAccountName: 'app',
    containers: [{ name, image: `${IMAGE}:1`, imagePullPolicy: 'Never', ...container }],
    ...more,
  },
});

beforeAll(async () => {
  plane = await auditedControlPlane(NODE_PLANE.flags, { controllers: NODE_PLANE.controllers });
  [admin, stage] = [plane.admin, stageOn(plane)];
  const node = await startRealNode(plane);
  lab = await prepareLab(plane, node);
  for (const [target, folder] of Object.entries({ forwarder: 'forwarder', agent: 'forwarder', backend: 'backend' }))
    await node.buildTarget(
      `lab.example/${target}`,
      join(RELEASE, 'Dockerfile'),
      target,
      join(RELEASE, 'images', folder),
    );

  const { provider, url, token, repository } = await startGitea();
  repo = await repository(BROKEN_REPOSITORY);
  fleetmend = await startFleetmend(['serve'], {
    env: { FLEETMEND_GIT_TOKEN: token },
    policy: {
      graceSeconds: 1,
      git: [{ provider, url, repository: repo.name, path: 'clusters/{cluster}', sources: ['apps/**', 'charts/**'] }],
      secretSources: [{ match: { name: 'settings' }, copy: { namespace: 'default' }, action: 'auto' }],
    },
  });
  // There is no kube-proxy, so pods are told the API server's real address.
  const { hostname, port } = new URL(plane.server);
  apiAddress = [
    { name: 'KUBERNETES_SERVICE_HOST', value: hostname },
    { name: 'KUBERNETES_SERVICE_PORT', value: port },
  ];
  await installChart(
    plane,
    {
      url: fleetmend.url,
      image: { repository: IMAGE, tag: '1', pullPolicy: 'Never' },
      forwarder: { hostNetwork: true, extraEnv: apiAddress },
      repairer: { repairs: ALL_REPAIRS },
    },
    chartNamed('fleetmend'),
  );
  expect(await fleetmend.cli('cluster', 'add', '--kubeconfig', plane.kubeconfig, '--mode', 'enforce')).toMatchObject({
    code: 0,
  });
  await stage.account(await stage.namespace('shop'), 'app');
  // These mostly wait, so they run beside the tests that come before theirs.
  mending = runCases(lab, fleetmend, casesNamed(BROKEN_WORKLOADS));
}, 300_000);
afterAll(cleanUp);

test('the release matches its checksums, and its SBOM lists the libraries of the program and the console', async () => {
  expect(await runProgram('sha256sum', ['--check', '--quiet', 'SHA256SUMS'], { cwd: RELEASE })).toMatchObject({
    code: 0,
  });
  const { packages } = JSON.parse(readFileSync(join(RELEASE, `fleetmend-${manifest.version}.spdx.json`), 'utf8'));
  const names = packages.map(({ name }) => name);
  expect(['zod', 'libsql', 'preact', 'codemirror', 'jest'].filter((name) => !names.includes(name))).toEqual(['jest']);
});

test("the chart's forwarder runs as a pod, and becomes ready", async () => {
  const { status } = await eventually(async () => {
    const [forwarder] = await admin.list('Pod', 'fleetmend');
    if (!forwarder.status.containerStatuses[0].ready)
      throw new Error(
        JSON.stringify([
          forwarder.status,
          await admin.list('Event', 'fleetmend').then((events) => events.map(({ message }) => message)),
        ]),
      );
    return forwarder;
  });
  expect(status.containerStatuses[0].restartCount).toBe(0);
  expect((await fleetmend.cli('cluster', 'check', 'lab')).code).toBe(0);
  const metrics = await (await fetch(`http://${status.podIP}:7481/metrics`)).text();
  process.stderr.write(
    `The pod's resident memory is ${Math.round(/^fleetmend_resident_memory_bytes (\d+)/m.exec(metrics)[1] / 2 ** 20)} MiB.\n`,
  );
});

test("a real pod's logged denial is repaired", async () => {
  const script = `
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
    const token = require('fs').readFileSync('/var/run/secrets/kubernetes.io/serviceaccount/token');
    setInterval(async () => {
      const body = JSON.stringify({ metadata: { generateName: 'ready-' }, involvedObject: { namespace: 'shop' } });
      const headers = { authorization: 'Bearer ' + token, 'content-type': 'application/json' };
      const answer = await fetch('https://' + host + ':' + port + '/api/v1/namespaces/shop/events', { method: 'POST', headers, body });
      console.log(answer.ok ? 'recorded' : await answer.text());
    }, 500);`;
  const env = [
    ...apiAddress,
    { name: 'NODE_EXTRA_CA_CERTS', value: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt' },
  ];
  await admin.create(pod('recorder', { command: ['node', '-e', script], env }));
  const { evidence } = await fleetmend.incident({ repair: 'rbac', name: 'app' }, 'repaired');
  expect(evidence[0].origin).toMatchObject({ source: 'logs', name: 'recorder' });
  await eventually(async () => (await logOf('recorder')).includes('recorded'));
});

test('a real FailedMount is repaired', async () => {
  await stage.secret('default', 'settings', { greeting: base64('mounted') });
  const command = ['node', '-p', "require('fs').readFileSync('/settings/greeting', 'utf8')"];
  const volumes = [{ name: 'settings', secret: { secretName: 'settings' } }];
  await admin.create(
    pod(
      'reader',
      { command, volumeMounts: [{ name: 'settings', mountPath: '/settings' }] },
      { volumes, restartPolicy: 'Never' },
    ),
  );
  const { evidence } = await fleetmend.incident({ repair: 'missing-secret', name: 'settings' }, 'repaired');
  expect(evidence[0].origin).toMatchObject({ source: 'events', kind: 'Pod', name: 'reader' });
  await eventually(async () => (await logOf('reader')).includes('mounted'));
});

test("the back end's chart serves HTTPS from a volume, to the agent's image, and outlasts its pod", async () => {
  const [issuer, volume] = [await certificate(), scratchFolder()];
  const { data } = await certificate({ host: 'localhost', issuer });
  chmodSync(volume, 0o777);
  await stage.secret('fleetmend', 'tls', data);
  await stage.secret('fleetmend', 'backend', { FLEETMEND_TOKEN: base64('in-a-secret') });
  await admin.call('POST', '/api/v1/persistentvolumes', {
    metadata: { name: 'disk' },
    spec: { capacity: { storage: '10Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: volume } },
  });
  const values = {
    image: { repository: 'lab.example/backend', tag: '1', pullPolicy: 'Never' },
    ...{ hostNetwork: true, existingSecret: 'backend', tls: { existingSecret: 'tls' }, policy: { graceSeconds: 9 } },
  };
  const install = (more) =>
    helm(
      [
        'upgrade',
        '--install',
        'backend',
        chartNamed('fleetmend-backend'),
        '--wait',
        '--timeout=1m',
        '--kubeconfig',
        plane.kubeconfig,
      ],
      { ...values, ...more },
    );
  const kubectl = ['--kubeconfig', plane.kubeconfig, '--cache-dir', plane.folder, '-n', 'fleetmend'];
  if ((await install()).code !== 0) {
    const asked = ['get events', 'logs deploy/backend'].map((each) =>
      runProgram(tool('kubectl'), [...kubectl, ...each.split(' ')]),
    );
    throw new Error((await Promise.all(asked)).map(({ stdout, stderr }) => stdout + stderr).join(''));
  }
  writeFileSync(join(volume, 'ca.crt'), issuer.cert);
  const env = { FLEETMEND_URL: 'https://localhost:7480', NODE_EXTRA_CA_CERTS: join(volume, 'ca.crt') };
  const ask = async (...args) =>
    JSON.parse((await cli([...args, '--json'], { env: { ...env, FLEETMEND_TOKEN: 'in-a-secret' } })).stdout);
  expect((await ask('policy', 'show')).graceSeconds).toBe(9);

  await stage.grant('shop/app', undefined, [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create'] }]);
  const { token } = await ask('token', 'create', 'edge', '--scope', 'enrol');
  const variables = {
    ...env,
    FLEETMEND_ENROLMENT_TOKEN: token,
    FLEETMEND_CLUSTER_NAME: 'own',
    FLEETMEND_FORWARDER_SECRET: 'unused',
  };
  const container = {
    image: 'lab.example/agent:1',
    env: [...apiAddress, ...Object.entries(variables).map(([name, value]) => ({ name, value }))],
    volumeMounts: [{ name: 'ca', mountPath: env.NODE_EXTRA_CA_CERTS }],
  };
  await admin.create(
    pod('agent', container, { volumes: [{ name: 'ca', hostPath: { path: env.NODE_EXTRA_CA_CERTS } }] }),
  );
  await eventually(async () => (await logOf('agent')).includes('Connected to the back end'));
  await admin.delete('Pod', 'shop', 'agent');
  await admin.delete('Secret', 'fleetmend', 'fleetmend-agent');

  expect(await install({ podAnnotations: { round: '2' } })).toMatchObject({ code: 0 });
  expect((await ask('cluster', 'show', 'own')).connection).toBe('agent');
  const exec = [...kubectl, 'exec', 'deploy/backend', '--'];
  const backup = ['node', '/app/fleetmend.js', 'backup', '/tmp/backup'];
  expect(await mustRun(tool('kubectl'), [...exec, ...backup], { env: { HOME: plane.folder } })).toMatch(
    /^Copied \d+ records/,
  );
}, 400_000);

test('four broken workloads with no label each work again after one approval', async () => {
  const { results } = await mending;
  const outcomes = results.map(({ name, score, why, approvals }) => ({ name, score, why, approvals }));
  expect(outcomes).toEqual(
    expect.arrayContaining(BROKEN_WORKLOADS.map((name) => ({ name, score: 'ended', approvals: 1 }))),
  );
  // Their pods must not report faults to the back end of the next tests.
  for (const name of BROKEN_WORKLOADS) await admin.delete('Namespace', undefined, name);
}, 400_000);

test('four slips in Git each end as a small merged edit, with a working workload and no patch', async () => {
  const outcome = (wasPatched, file, ...lines) => ({ wasPatched, changed: { [file]: lines }, left: [] });
  expect(await fixThroughPullRequests(lab, fleetmend, repo)).toEqual({
    reports: outcome(
      true,
      'charts/reports/templates/rbac.yaml',
      '+  - apiGroups: [""]',
      '+    resources: ["configmaps"]',
      '+    resourceNames: ["settings"]',
      '+    verbs: ["get"]',
    ),
    inventory: outcome(
      true,
      'apps/inventory/base/rbac.yaml',
      '-  namespace: staging # where it was first tried',
      '+  namespace: inventory # where it was first tried',
    ),
    billing: outcome(
      false,
      'apps/billing/base/deployment.yaml',
      '-                  key: db_password',
      '+                  key: DB_PASSWORD',
    ),
    signer: outcome(true, 'charts/signer/templates/secret.yaml', '-type: Opaque', '+type: kubernetes.io/tls'),
  });
}, 600_000);

describe('with an agent, and a back end in another network', () => {
  const FAR = ['netns', 'exec', 'far'];
  let far;

  beforeAll(async () => {
    const wiring = [
      'netns add far',
      'link add near type veth peer name far netns far',
      'address add 198.51.100.1/24 dev near',
      'link set near up',
      '-n far address add 198.51.100.2/24 dev far',
      '-n far link set far up',
      '-n far link set lo up',
    ];
    for (const command of wiring) await mustRun('ip', command.split(' '));
    far = await startFleetmend(['serve', '--host', '198.51.100.2'], {
      command: ['ip', ...FAR, process.execPath, BIN],
      policy: { graceSeconds: 1 },
    });
    await fleetmend.process.stop();
    await admin.delete('Secret', 'fleetmend', 'fleetmend-forwarder');
    await admin.patch('Node', undefined, 'lab-node', {
      metadata: { labels: { 'node-role.kubernetes.io/control-plane': '' } },
    });
    const { token } = await far.call('POST', '/v1/tokens', { name: 'edge', scopes: ['enrol'] });
    const pod = { hostNetwork: true, extraEnv: apiAddress };
    await installChart(plane, {
      url: far.url,
      image: { repository: IMAGE, tag: '1', pullPolicy: 'Never' },
      forwarder: { ...pod, audit: { file: plane.auditLog } },
      agent: { ...pod, enabled: true, mode: 'enforce', enrolment: { token, clusterName: 'edge' } },
      repairer: { repairs: ALL_REPAIRS },
    });
    await eventually(
      async () => (await far.call('GET', '/v1/clusters/edge')).health.state === 'ok',
      'the cluster to enrol',
      120_000,
    );
    await far.call('PATCH', '/v1/clusters/edge', { mode: 'enforce' });
  }, 300_000);

  test('the back end can reach neither the API server nor the agent', async () => {
    const { port } = new URL(plane.server);
    const reaches = async (host, itsPort, network = []) => {
      const script = `require('net').connect(${itsPort}, '${host}', () => process.exit(0))`;
      const [program, ...args] = [...network, process.execPath, '-e', script];
      return (await runProgram(program, args)).code === 0;
    };
    expect([await reaches('127.0.0.1', port), await reaches('192.0.2.1', 7483)]).toEqual([true, true]);
    for (const host of ['127.0.0.1', '192.0.2.1', '198.51.100.1'])
      for (const each of [port, 7483]) expect(await reaches(host, each, ['ip', ...FAR])).toBe(false);
  });

  test('all five founding cases are repaired', async () => {
    await admin.delete('Namespace', undefined, 'shop');
    await eventually(async () => !(await admin.get('Namespace', undefined, 'shop')), 'the last cases to go', 90_000);
    const node = await startLogNode(plane, 'log-node');
    const operators = [];
    for (const breaks of [eventRecorder, certificateRotator, callHomeController, minioOperator])
      operators.push(await breaks(plane, node));
    operators.push(await natsOperator(plane, node, 100));
    for (const name of ['autoscaler', 'operator-tls'])
      await far.approve(await far.incident({ name }, 'awaiting-approval'));
    await eventually(() => operators.every(({ succeeding }) => succeeding));
    for (const operator of operators) await operator.stop();
    expect((await far.cli('cluster', 'check', 'edge')).code).toBe(0);
  }, 240_000);

  test("the forwarder's pod reads the audit file", async () => {
    await stage.account('default', 'mute');
    await expect(plane.as(await admin.token('default', 'mute')).list('ConfigMap', 'default')).rejects.toThrow();
    expect((await far.incident({ name: 'mute' }, 'awaiting-approval')).evidence[0].origin.source).toBe('audit');
  });
});
