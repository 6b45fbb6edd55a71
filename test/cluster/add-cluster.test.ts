import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openTab, startBrowser } from '../lab/browser';
import { ALL_REPAIRS, installChart } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { ADMIN_TOKEN, BIN, cleanEnv, startFleetmend } from '../lab/fleetmend';
import { base64, decoded } from '../lab/kube-api';
import { object } from '../lab/manifests';
import { cleanUp, ROOT, runProgram, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

// These tests follow one cluster, from its first installation on.

let plane, fleetmend, browser, env;

beforeAll(async () => {
  [plane, fleetmend, browser] = await Promise.all([startControlPlane(), startFleetmend(['serve']), startBrowser()]);
  const home = scratchFolder();
  // The lab runs no pods, so there is no agent to answer "cluster check".
  const script = `#!/bin/sh\n[ "$2" = check ] || exec "${process.execPath}" "${BIN}" "$@"\n`;
  writeFileSync(join(home, 'fleetmend'), script, { mode: 0o700 });
  // The admission policy is on by default, and needs Kubernetes 1.30.
  const helm = `#!/bin/sh\nexec "${tool('helm')}" "$@" ${plane.minor < 30 ? '--set admissionPolicy.enabled=false' : ''}\n`;
  writeFileSync(join(home, 'helm'), helm, { mode: 0o700 });
  env = cleanEnv({
    ...{ HOME: home, PATH: `${home}:${process.env.PATH}` },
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

  test('change nothing in a cluster that enforces, for this back end or another', async () => {
    const values = {
      url: fleetmend.url,
      agent: { enabled: true, mode: 'enforce' },
      repairer: { repairs: ALL_REPAIRS },
    };
    await installChart(plane, values);
    await fleetmend.call('PATCH', '/v1/clusters/prod', { mode: 'enforce', labels: { env: 'prod' } });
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
