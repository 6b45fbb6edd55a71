import { appendFileSync, cpSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openTab, startBrowser } from '../lab/browser';
import { ALL_REPAIRS, CHART, installChart } from '../lab/chart';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { ADMIN_TOKEN, BIN, cleanEnv, startFleetmend } from '../lab/fleetmend';
import { base64, decoded } from '../lab/kube-api';
import { object } from '../lab/manifests';
import { cleanUp, ROOT, runProgram, scratchFolder } from '../lab/processes';
import { stageOn } from '../lab/stage';
import { tool } from '../lab/tools';

// These tests follow one cluster, from its first installation on.

let plane, fleetmend, browser, env;

beforeAll(async () => {
  [plane, fleetmend, browser] = await Promise.all([startControlPlane(), startFleetmend(['serve']), startBrowser()]);
  const home = scratchFolder();
  // The lab runs no pods to wait for, and its back end is on loopback.
  const script = `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@" --no-wait --backend-url "$FLEETMEND_URL"\n`;
  writeFileSync(join(home, 'fleetmend'), script, { mode: 0o700 });
  env = cleanEnv({
    ...{ HOME: home, PATH: `${home}:${dirname(tool('helm'))}:${process.env.PATH}` },
    ...{ KUBECONFIG: plane.kubeconfig, FLEETMEND_TOKEN: ADMIN_TOKEN },
  });
});
afterAll(cleanUp);

/** Runs the console's commands in a shell that, like a terminal, goes on after a failure. */
async function paste(name, backend = fleetmend) {
  const { path } = await backend.call('POST', '/v1/auth/links', {});
  const page = await openTab(browser, `${backend.url}/add-cluster${path.slice(1)}`);
  await page.getByLabel('repository').fill('registry.example/fleetmend');
  await page.getByLabel('Labels').fill('env=new');
  await page.getByLabel(/^Name/).fill(name);
  const commands = await page.locator('pre').innerText();
  await page.context().close();
  return runProgram('bash', ['-c', commands], { cwd: ROOT, env });
}

const inCluster = (...args) => fleetmend.cli('cluster', ...args, '--kubeconfig', plane.kubeconfig);
const secret = (name) => plane.admin.get('Secret', 'fleetmend', name);
const revisions = async () =>
  (await plane.admin.list('Secret', 'fleetmend')).filter(({ type }) => type === 'helm.sh/release.v1').length;
const refusal = (words) => ({ code: 1, stderr: expect.stringContaining(words) });

const run = (command, more) =>
  runProgram(process.execPath, [BIN, 'cluster', ...command.split(' ')], {
    env: { ...env, FLEETMEND_URL: fleetmend.url, ...more },
  });
const INSTALL = 'add prod --image registry.example:5000/fleetmend:1.0 --backend-url https://fleetmend.example';

describe('"cluster add --image" changes nothing', () => {
  afterEach(async () => {
    expect(await plane.admin.get('Namespace', undefined, 'fleetmend')).toBeUndefined();
    expect((await fleetmend.call('GET', '/v1/clusters')).items).toEqual([]);
  });

  test('in a dry run, which says what it would change', async () => {
    const { code, stdout } = await run(`${INSTALL} --label env=prod --dry-run`);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/Install the Helm.*as prod, in observe.*env=prod/s)]);
  });

  test("in a dry run with the user's values, which says what those allow", async () => {
    const file = join(scratchFolder(), 'values.json');
    const repairs = { rbac: { enabled: true, escalate: true } };
    writeFileSync(file, JSON.stringify({ image: { digest: `sha256:${'a'.repeat(64)}` }, repairer: { repairs } }));
    const { stdout } = await run(`${INSTALL} --values ${file} --set global.imageRegistry=mirror.example --dry-run`);
    expect(stdout).toMatch(/image mirror\.example\/fleetmend:1\.0\..*these repairs: rbac\..*escalate and bind/s);
    expect(stdout).not.toContain('may not repair');
  });

  test.each([
    ['add prod --image fleetmend', 'A pod cannot reach the back end'],
    [`${INSTALL} --image a,b=c`, '--image must be an image'],
    [`${INSTALL} --label env=a/b`, 'letters, digits'],
    [`${INSTALL} --set agent.mod=enforce`, 'mod'],
    [`${INSTALL} --image r.example/UPPER//x/`, '--image must be an image'],
    [`${INSTALL} --namespace Bad_NS`, 'cannot be the name of a namespace'],
    [`${INSTALL} --set url=https://other.example`, 'with --backend-url'],
    [`${INSTALL} --set agent.enabled=false`, 'switch the agent off'],
    ['add prod --set a=b', 'give --image too'],
  ])('for "%s"', async (command, words) => {
    expect((await run(command)).stderr).toContain(words);
  });

  test('without Helm, or for someone who may not register it or install it', async () => {
    const { token } = await fleetmend.call('POST', '/v1/tokens', { name: 'reader', scopes: ['read'] });
    await stageOn(plane).account('default', 'visitor');
    const visitor = { ...plane, token: await plane.admin.token('default', 'visitor') };
    const KUBECONFIG = writeKubeconfig(join(scratchFolder(), 'kubeconfig'), visitor);
    const results = await Promise.all(
      [{ PATH: '' }, { FLEETMEND_TOKEN: token }, { KUBECONFIG }].map((more) => run(INSTALL, more)),
    );
    expect(results.map(({ stderr }) => stderr)).toEqual(
      ['needs Helm', 'lacks the scope "register"', 'needs a cluster admin'].map((words) =>
        expect.stringContaining(words),
      ),
    );
  });
});

describe("the console's commands", () => {
  test('install nothing under a name that is taken', async () => {
    await fleetmend.call('PUT', '/v1/clusters/taken', { connection: 'agent', uid: crypto.randomUUID() });
    const result = await paste('taken');
    expect(await revisions()).toBe(0);
    expect(result).toMatchObject(refusal('registered as taken already'));
  });

  test('add a new cluster', async () => {
    expect(await paste('prod')).toMatchObject({ code: 0 });
    expect(await fleetmend.call('GET', '/v1/clusters/prod')).toMatchObject({
      connection: 'agent',
      labels: { env: 'new' },
    });
  });
});

describe('"cluster enable-repairs"', () => {
  const limits = async () =>
    JSON.parse((await plane.admin.get('ConfigMap', 'fleetmend', 'fleetmend-agent-limits')).data['limits.yaml']);
  const state = async () => [await revisions(), (await fleetmend.call('GET', '/v1/clusters/prod')).mode];
  const escalates = async () =>
    (await plane.admin.list('ClusterRole')).some(
      ({ metadata, rules }) => metadata.name.startsWith('fleetmend') && JSON.stringify(rules).includes('escalate'),
    );
  const ENABLE = 'enable-repairs prod --no-wait';

  test("changes nothing in a dry run, in another cluster, with another chart, or in a deployer's release", async () => {
    expect((await run(`${ENABLE} --dry-run`)).stdout).toMatch(/escalate and bind.*restart: .*in enforce mode/s);
    expect(await run('enable-repairs taken')).toMatchObject(refusal('is not the cluster that is registered as taken'));
    const chart = scratchFolder();
    cpSync(CHART, chart, { recursive: true });
    appendFileSync(join(chart, 'templates/more.yaml'), JSON.stringify(object('ConfigMap', 'fleetmend/more')));
    expect(await run(`${ENABLE} --chart ${chart}`)).toMatchObject(refusal('another version of the chart'));
    const label = (name) =>
      plane.admin.patch('Deployment', 'fleetmend', 'fleetmend-forwarder', {
        metadata: { labels: { 'helm.toolkit.fluxcd.io/name': name } },
      });
    await label('fleetmend');
    expect((await run(ENABLE)).stderr).toMatch(/Flux HelmRelease fleetmend.*mode: enforce.*cluster set prod/s);
    await label(null);
    expect(await state()).toEqual([1, 'observe']);
  });

  test('switches on those that are named, then all that the chart has, and then has nothing to do', async () => {
    expect(await run(`${ENABLE} --only rbac,restart --no-escalate`)).toMatchObject({ code: 0 });
    expect(await limits()).toMatchObject({ mode: 'enforce', repairs: ['rbac', 'restart'] });
    expect([await state(), await escalates()]).toEqual([[2, 'enforce'], false]);
    expect(await run(ENABLE)).toMatchObject({ code: 0 });
    expect([(await limits()).repairs.length, await escalates()]).toEqual([Object.keys(ALL_REPAIRS).length, true]);
    expect([(await run(ENABLE)).stdout, await state()]).toEqual([expect.stringContaining('already'), [3, 'enforce']]);
  });

  test('does not take an upgrade that failed for one that worked, and takes "escalate" away again', async () => {
    const helm = (...args) => runProgram(tool('helm'), [...args, '--namespace=fleetmend'], { env });
    // The lab runs no pods, so this wait fails.
    const failed = await helm('upgrade', 'fleetmend', CHART, '--reset-then-reuse-values', '--wait', '--timeout=1s');
    expect(failed.code).toBe(1);
    expect(await run(ENABLE)).toMatchObject(refusal('helm rollback fleetmend 3 --namespace fleetmend'));
    expect(await helm('rollback', 'fleetmend', '3')).toMatchObject({ code: 0 });
    expect((await run(`${ENABLE} --only restart --no-escalate`)).stderr).toContain('only the right to record Events');
    expect(await escalates()).toBe(false);
  });
});

describe("in a cluster that enforces, the console's commands", () => {
  test('change nothing, for this back end or another', async () => {
    await fleetmend.call('PATCH', '/v1/clusters/prod', { labels: { env: 'prod' } });
    const before = await revisions();
    const results = [await paste('edge'), await paste('prod'), await paste('edge', await startFleetmend(['serve']))];
    expect(await revisions()).toBe(before);
    expect(results).toMatchObject(['already, as prod', 'already, as prod', 'has the chart already'].map(refusal));
    expect(await fleetmend.call('GET', '/v1/clusters/prod')).toMatchObject({
      mode: 'enforce',
      labels: { env: 'prod' },
    });
  });
});

describe('a new token', () => {
  const install = (agent, more) =>
    installChart(plane, { url: fleetmend.url, agent: { enabled: true, ...agent }, ...more });

  test("never replaces someone else's value, and goes in beside their other keys", async () => {
    const data = { token: base64('for-the-forge'), other: base64('kept') };
    await plane.admin.create(object('Secret', 'fleetmend/shared', { data }));
    await install({ existingSecret: 'shared' });
    const result = await inCluster('add', 'prod');
    expect((await secret('shared')).data).toEqual(data);
    expect(result).toMatchObject(refusal('has something else under its key "token"'));

    await plane.admin.patch('Secret', 'fleetmend', 'shared', { data: { token: null } });
    expect(await inCluster('add', 'prod')).toMatchObject({ code: 0 });
    expect(Object.values((await secret('shared')).data).map(decoded)).toEqual([
      'kept',
      expect.stringMatching(/^fmg\./),
    ]);
  });

  test('goes into a Secret that has no data yet', async () => {
    await plane.admin.create(object('Secret', 'fleetmend/empty'));
    await install({ existingSecret: 'empty' });
    expect(await inCluster('add', 'prod')).toMatchObject({ code: 0 });
    expect(decoded((await secret('empty')).data.token)).toMatch(/^fmg\.prod\./);
  });

  test('is not made where Helm would put the old one back, and the old one goes on working', async () => {
    expect(await inCluster('rotate', 'prod', '--install')).toMatchObject({ code: 0 });
    const clusterToken = decoded((await secret('fleetmend-forwarder')).data.token);
    await plane.admin.delete('Secret', 'fleetmend', 'fleetmend-forwarder');
    await install({}, { clusterToken });
    expect(await inCluster('rotate', 'prod', '--install', '--overlap', '0')).toMatchObject(
      refusal('Helm release fleetmend'),
    );
    expect(decoded((await secret('fleetmend-forwarder')).data.token)).toBe(clusterToken);
    expect(
      (await fleetmend.request('POST', '/v1/findings', { version: 1, findings: [] }, clusterToken)).status,
    ).toBeLessThan(300);
  });
});

test('a registered cluster whose chart was uninstalled gets it again, and keeps its labels', async () => {
  await runProgram(tool('helm'), ['uninstall', 'fleetmend', '--namespace=fleetmend'], { env });
  expect(await run(`${INSTALL.replace('prod', 'other')} --no-wait`)).toMatchObject(refusal('already, as prod'));
  expect(await run(`${INSTALL} --no-wait`)).toMatchObject({ code: 0 });
  expect(decoded((await secret('fleetmend-forwarder')).data.token)).toMatch(/^fmc\.prod\./);
  expect(await fleetmend.call('GET', '/v1/clusters/prod')).toMatchObject({ labels: { env: 'prod' } });
});

test('a cluster whose agent has never connected is removed with no wait for it', async () => {
  const { code, stdout, stderr } = await run('remove taken --yes');
  expect([code, stdout + stderr]).toEqual([0, expect.stringContaining('has never connected')]);
});
