import { dirname, join } from 'node:path';
import { packageService, provision, startMoto } from '../lab/aws';
import { ALL_REPAIRS, CHART, helm, installChart, startChartsAgent } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { ADMIN_TOKEN, apiAt, cleanEnv, cli, policyFile, startFleetmend, startForwarder } from '../lab/fleetmend';
import { decoded } from '../lab/kube-api';
import { isAllowed, startLambdas } from '../lab/lambda';
import { cleanUp, eventually, mustRun, ROOT, scratchFolder, sleep } from '../lab/processes';
import { samplesIn } from '../lab/sinks';
import { denial, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';

// Each earlier release is built from its commit, and upgraded by the steps of docs/how-to/upgrade.md.

const [FIRST, SECOND] = ['fb9cf29', 'b4e8014'];
let old, plane, stage;

async function buildRelease(commit) {
  old = scratchFolder();
  await mustRun('sh', ['-c', `git -C "$0" archive ${commit} | tar -x && npm ci`, ROOT], { cwd: old });
  await mustRun('npm', ['run', 'build'], { cwd: ROOT });
  plane = await startControlPlane();
  stage = stageOn(plane);
}

const oldCommand = (...args) => [process.execPath, join(old, 'dist/fleetmend.js'), ...args];
const oldForwarder = (url, token) => startForwarder(plane.kubeconfig, url, token, {}, oldCommand('forward'));
const typeOf = async (namespace) => (await plane.admin.get('Secret', namespace, 'cert')).type;

/** Leaves one repair in place, and one that waits. */
async function stageFaults(api) {
  const namespace = await stage.namespace();
  await Promise.all([stage.secret(namespace, 'cert', await tlsData()), stage.account(namespace, 'app')]);
  await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
  await stage.warn(namespace, denial(`${namespace}/app`, 'get', 'pods', { namespace }));
  const repaired = await api.incident({ namespace, repair: 'secret-type' }, 'repaired');
  const { id } = await api.incident({ namespace, repair: 'rbac' }, 'awaiting-approval');
  return async (upgraded) => {
    await upgraded.call('POST', `/v1/incidents/${id}/recheck`, {});
    await eventually(async () => !(await upgraded.call('GET', `/v1/incidents/${id}`)).busy);
    await upgraded.approve(await upgraded.incident({ id }, 'awaiting-approval'));
    expect(await typeOf(namespace)).toBe(TLS);
    await upgraded.undo(repaired);
    expect(await typeOf(namespace)).toBe('Opaque');
    await plane.admin.delete('Namespace', undefined, namespace);
  };
}

async function upgradeOnAws() {
  const [before, after, moto] = [await packageService(old), await packageService(), await startMoto()];
  for (const section of ['Parameters', 'Outputs', 'Resources'])
    expect(Object.keys(after[section])).toEqual(expect.arrayContaining(Object.keys(before[section])));
  for (const [id, { Type, Properties }] of Object.entries(before.Resources)) {
    const holdsState = /DynamoDB::Table|KMS::Key|SecretsManager|EventBus|S3::Bucket$|ApiGatewayV2::Api|SNS::Topic/.test(
      Type,
    );
    const names = Object.fromEntries(Object.entries(Properties ?? {}).filter(([key]) => /(?<!Metric)Name$/.test(key)));
    const now = after.Resources[id];
    expect([id, now.Type, now.Properties ?? {}]).toEqual([
      id,
      Type,
      holdsState ? (Properties ?? {}) : expect.objectContaining(names),
    ]);
  }

  const resolve = await provision(moto, after);
  const secret = { SecretId: resolve({ Ref: 'AdminTokenSecret' }) };
  const { SecretString: token } = await moto.call('secretsmanager', 'secretsmanager.GetSecretValue', secret);
  const first = await startLambdas(moto, before, resolve, {}, old);
  const { clusterToken } = await apiAt(first.url, token).register(plane);
  const forwarder = await oldForwarder(first.url, clusterToken);
  const goOn = await stageFaults(apiAt(first.url, token));
  await forwarder.process.stop();
  await eventually(first.isIdle);
  first.isPolling = false;

  const refused = [];
  moto.inspect = (call) => void (call.caller === 'lab' || isAllowed(after, resolve, call) || refused.push(call));
  const current = await startLambdas(moto, after, resolve);
  let isDone = false;
  const sweeping = (async () => {
    for (; !isDone; await sleep(1000)) await current.functions.SweepLambdaFunction.invoke({});
  })();
  try {
    const api = apiAt(current.url, token);
    await eventually(() => api.call('GET', '/v1/incidents?order=newest'), 'the records to be indexed');
    await goOn(api);
    const scrape = await fetch(`${current.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
    expect(samplesIn(await scrape.text())).toMatchObject({
      'clusters{health="ok"}': 1,
      'incidents{state="undone"}': 1,
    });
  } finally {
    isDone = true;
    await sweeping;
    current.isPolling = false;
  }
  expect(refused).toEqual([]);
}

/** The first release lacks what these commands need. */
async function expectRefusals(first) {
  const [policy, [{ id }]] = [await first.call('GET', '/v1/policy'), await first.incidents('state=awaiting-approval')];
  for (const args of [
    ['policy', 'apply', policyFile({ graceSeconds: 7 })],
    ['incident', 'list', '--group'],
    ['incident', 'approve', id],
    ['cluster', 'show', 'lab'],
  ])
    expect(await first.cli(...args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Upgrade the back end first'),
    });
  expect(await first.call('GET', '/v1/policy')).toEqual(policy);
}

async function upgradeOnAMachine(release) {
  const first = await startFleetmend(['serve'], { command: oldCommand() });
  await installChart(
    plane,
    { url: first.url, repairer: { repairs: { rbac: ALL_REPAIRS.rbac, secretType: { enabled: true } } } },
    join(old, 'infra/chart'),
  );
  const add = ['cluster', 'add', '--kubeconfig', plane.kubeconfig, '--mode', 'enforce'];
  const [node, ...args] = oldCommand(...add);
  await mustRun(node, args, { env: cleanEnv({ FLEETMEND_URL: first.url, FLEETMEND_TOKEN: ADMIN_TOKEN }) });
  const { data } = await plane.admin.get('Secret', 'fleetmend', 'fleetmend-forwarder');
  const forwarder = await oldForwarder(first.url, decoded(data.token));
  const goOn = await stageFaults(first);

  if (release === FIRST) await expectRefusals(first);

  const dataDir = join(scratchFolder(), 'backup');
  expect(await cli(['backup', dataDir, '--data-dir', first.dataDir])).toMatchObject({ code: 0 });
  await first.process.stop('SIGTERM');
  const second = await startFleetmend(['serve', '--port', new URL(first.url).port], { dataDir });
  const upgradeWith = (flag) => ['upgrade', 'fleetmend', CHART, flag, '--kubeconfig', plane.kubeconfig];
  for (const values of release === FIRST ? [{}, { agent: { enabled: true } }] : [])
    expect(await helm(upgradeWith('--reuse-values'), values)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('use --reset-then-reuse-values'),
    });
  expect(await helm(upgradeWith('--reset-then-reuse-values'))).toMatchObject({ code: 0, stderr: '' });
  // The upgraded chart replaces the forwarder's pod.
  await forwarder.process.stop();
  await startForwarder(plane.kubeconfig, second.url, decoded(data.token));
  await second.call('POST', '/v1/resume', {});
  await goOn(second);

  const goOnAgain = await stageFaults(second);
  expect(await helm(upgradeWith('--reuse-values'), { agent: { enabled: true, mode: 'enforce' } })).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(await second.cli(...add)).toMatchObject({ code: 0 });
  await startChartsAgent(plane);
  await goOnAgain(second);
}

/** The agent came with the second release. It goes on with the new back end until its own chart is upgraded. */
async function upgradeWithAgent() {
  plane = await startControlPlane({ name: 'edge' });
  stage = stageOn(plane);
  const first = await startFleetmend(['serve'], { command: oldCommand() });
  const repairs = { rbac: ALL_REPAIRS.rbac, secretType: { enabled: true } };
  const values = { url: first.url, agent: { enabled: true, mode: 'enforce' }, repairer: { repairs } };
  await installChart(plane, values, join(old, 'infra/chart'));
  const [node, ...args] = oldCommand('cluster', 'add', '--kubeconfig', plane.kubeconfig, '--mode', 'enforce');
  const env = {
    FLEETMEND_URL: first.url,
    FLEETMEND_TOKEN: ADMIN_TOKEN,
    PATH: dirname(tool('helm')),
    HOME: plane.folder,
  };
  await mustRun(node, args, { env: cleanEnv(env) });
  const { data } = await plane.admin.get('Secret', 'fleetmend', 'fleetmend-forwarder');
  await oldForwarder(first.url, decoded(data.token));
  const agent = await startChartsAgent(plane, { command: oldCommand() });
  const goOn = await stageFaults(first);

  await first.process.stop('SIGTERM');
  const second = await startFleetmend(['serve', '--port', new URL(first.url).port], { dataDir: first.dataDir });
  await goOn(second);
  const goOnAgain = await stageFaults(second);
  const enable = () =>
    cli(['cluster', 'enable-repairs', 'edge', '--no-wait', '--kubeconfig', plane.kubeconfig], { env });
  expect((await enable()).stderr).toContain('Upgrade it first');
  const upgrade = ['upgrade', 'fleetmend', CHART, '--reset-then-reuse-values', '--kubeconfig', plane.kubeconfig];
  expect(await helm(upgrade)).toMatchObject({ code: 0, stderr: '' });
  expect(await enable()).toMatchObject({ code: 0 });
  await agent.process.stop();
  await startChartsAgent(plane);
  await goOnAgain(second);
}

describe.each([FIRST, SECOND])('the release %s', (release) => {
  beforeAll(() => buildRelease(release), 600_000);
  afterAll(cleanUp);

  test(
    'has its stack updated with nothing replaced or taken away, and the new functions go on with its table',
    upgradeOnAws,
  );

  test('is backed up and restored, has its chart upgraded, and has its cluster moved to an agent', () =>
    upgradeOnAMachine(release));

  if (release === SECOND) test('has its back end upgraded first, and then its agent', upgradeWithAgent);
});
