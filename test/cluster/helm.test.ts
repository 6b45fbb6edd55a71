import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { stringify } from 'yaml';
import { joinWithChart } from '../lab/chart';
import { CONTROLLERS, startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { startLogNode } from '../lab/log-node';
import { cleanUp, eventually, runProgram, scratchFolder } from '../lab/processes';
import { stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';

let plane, admin, stage, node, fleetmend, tls, namespace;

beforeAll(async () => {
  plane = await startControlPlane({ controllers: `${CONTROLLERS},job` });
  [admin, stage, node, tls] = [plane.admin, stageOn(plane), await startLogNode(plane), await tlsData()];
  const secretSources = [{ match: { name: 'webhook-pair' }, selfSigned: { dnsNames: ['hook'] } }];
  fleetmend = await startFleetmend(['serve'], { policy: { graceSeconds: 0, secretSources } });
  await joinWithChart(plane, fleetmend, secretSources);
});
beforeEach(async () => {
  namespace = await stage.namespace();
});
afterAll(cleanUp);

const secret = (name, type, data) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, type, data });
const account = (name, annotations) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, annotations } });
const podSpec = (more) => ({ containers: [{ name: 'main', image: 'stand-in' }], ...more });
const deployment = (spec) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'site' },
  spec: { selector: { matchLabels: { app: 'site' } }, template: { metadata: { labels: { app: 'site' } }, spec } },
});

describe.each(['true', 'false'])('real Helm with --server-side=%s', (serverSide) => {
  let driver;
  beforeEach(() => {
    driver = 'secret';
  });
  function deploy(into, objects, ...flags) {
    const chart = scratchFolder();
    mkdirSync(join(chart, 'templates'));
    writeFileSync(join(chart, 'Chart.yaml'), stringify({ apiVersion: 'v2', name: 'site', version: '1.0.0' }));
    writeFileSync(join(chart, 'templates/all.yaml'), objects.map((object) => stringify(object)).join('---\n'));
    const args = ['upgrade', '--install', 'site', chart, '--namespace', into, `--server-side=${serverSide}`, ...flags];
    return runProgram(tool('helm'), [...args, '--kubeconfig', plane.kubeconfig], {
      env: { HOME: chart, HELM_DRIVER: driver },
    });
  }
  const succeeds = async (...what) => expect(await deploy(...what)).toMatchObject({ code: 0 });

  test.each([
    ['made by hand', (into, name) => stage.secret(into, name, tls)],
    ['from the same chart', (into, name) => succeeds(into, [secret(name, 'Opaque', tls)])],
  ])("changes a Secret's type from a pod beside a namesake that is %s", async (_, makeNamesake) => {
    const [ci, staging, name] = [await stage.namespace(), await stage.namespace(), `${namespace}-tls`];
    await makeNamesake(ci, name);
    for (const into of [staging, namespace]) await succeeds(into, [secret(name, 'Opaque', tls)]);
    const namesakes = () => Promise.all([ci, staging].map((each) => admin.get('Secret', each, name)));
    const before = await namesakes();
    const retyped = [secret(name, TLS, await tlsData())];

    const runner = await node.pod(ci, 'runner');
    const { code, stderr } = await deploy(namespace, retyped);
    expect(code).toBe(1);
    for (const line of stderr.trim().split('\n')) runner.log(line);
    await fleetmend.approve(await fleetmend.incident({ namespace, name }, 'awaiting-approval'));

    await succeeds(namespace, retyped);
    expect(await admin.get('Secret', namespace, name)).toMatchObject({ type: TLS, data: retyped[0].data });
    expect(await namesakes()).toEqual(before);
    expect((await fleetmend.incidents()).filter(({ target }) => target.name === name)).toHaveLength(1);
  });

  test("changes a Secret's type in one environment after another", async () => {
    const [ci, staging, name] = [await stage.namespace(), await stage.namespace(), `${namespace}-tls`];
    for (const into of [staging, namespace]) await succeeds(into, [secret(name, 'Opaque', tls)]);
    const runner = await node.pod(ci, 'runner');
    for (const into of [staging, namespace]) {
      runner.log((await deploy(into, [secret(name, TLS, tls)])).stderr.trim().split('\n').at(-1));
      await fleetmend.approve(await fleetmend.incident({ namespace: into, name }, 'awaiting-approval'));
      await succeeds(into, [secret(name, TLS, tls)]);
    }
  }, 180_000);

  test.each([
    ['upgrade', true, []],
    ['upgrade that is rolled back', true, ['--rollback-on-failure']],
    ['install that is rolled back', false, ['--rollback-on-failure']],
  ])('gets advice, and no plan, when a hook needs an account that the same %s adds', async (_, isInstalled, flags) => {
    if (isInstalled) await succeeds(namespace, [account('site')]);
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'migrate', annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade' } },
      spec: { template: { spec: podSpec({ serviceAccountName: 'migrator', restartPolicy: 'Never' }) } },
    };
    expect((await deploy(namespace, [account('site'), account('migrator'), job], '--timeout=2s', ...flags)).code).toBe(
      1,
    );
    // So that it is judged as things stand once Helm has finished.
    const { id } = await fleetmend.incident({ namespace, name: 'migrator' }, 'needs-human');
    await fleetmend.call('POST', `/v1/incidents/${id}/recheck`, {});
    await eventually(async () => !(await fleetmend.call('GET', `/v1/incidents/${id}`)).busy);
    const told = await fleetmend.incident({ namespace, name: 'migrator' }, 'needs-human');
    expect([told.plan, told.advice]).toEqual([undefined, expect.stringContaining('make it a hook too')]);
    await succeeds(namespace, [account('site'), account('migrator')]);
  });

  test.each(['secret', 'configmap'])(
    'adopts an account made for its workload, and undo then leaves it (releases in a %s)',
    async (storage) => {
      driver = storage;
      const workload = deployment(podSpec({ serviceAccountName: 'web' }));
      await succeeds(namespace, [workload]);
      const repaired = await fleetmend.approve(
        await fleetmend.incident({ namespace, name: 'web' }, 'awaiting-approval'),
      );
      await succeeds(namespace, [workload, account('web')]);
      expect((await fleetmend.undo(repaired, 'failed')).reason).toContain('Helm release has taken it over');
      expect(await admin.get('ServiceAccount', namespace, 'web')).toBeDefined();
    },
  );

  test('adopts a Secret whose type the chart has corrected, even if the upgrade changes nothing in it', async () => {
    await succeeds(namespace, [secret('cert', 'Opaque', tls)]);
    await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
    const repaired = await fleetmend.approve(
      await fleetmend.incident({ namespace, name: 'cert' }, 'awaiting-approval'),
    );
    const patches = async () => (await fleetmend.call('GET', `/v1/patches?namespace=${namespace}&live=true`)).items;
    expect(await patches()).toHaveLength(1);
    await succeeds(namespace, [secret('cert', TLS, tls)]);
    await eventually(async () => (await patches()).length === 0, 'the patch to be adopted', 20_000);
    await fleetmend.undo(repaired, 'failed');
    await succeeds(namespace, [secret('cert', TLS, await tlsData())]);
  });

  /** Flux keeps a release in its HelmRelease's namespace, and installs it in targetNamespace. */
  async function storeReleaseIn(elsewhere) {
    for (const { metadata, type, data } of await admin.list('Secret', namespace, 'labelSelector=owner=helm')) {
      await stage.secret(elsewhere, metadata.name, data, { labels: metadata.labels }, { type });
      await admin.delete('Secret', namespace, metadata.name);
    }
  }

  test.each([
    ['leaves an account that the chart has adopted', [account('web')], 'failed'],
    ['deletes an account that only the same chart in another namespace has', [], 'undone'],
  ])('with the release stored in another namespace, undo %s', async (_, added, state) => {
    const workload = deployment(podSpec({ serviceAccountName: 'web' }));
    await succeeds(await stage.namespace(), [account('web')]);
    await succeeds(namespace, [workload]);
    const repaired = await fleetmend.approve(await fleetmend.incident({ namespace, name: 'web' }, 'awaiting-approval'));
    await succeeds(namespace, [workload, ...added]);
    await storeReleaseIn(await stage.namespace());
    await fleetmend.undo(repaired, state);
    expect((await admin.get('ServiceAccount', namespace, 'web')) !== undefined).toBe(state === 'failed');
  });

  async function madeForWorkload() {
    const workload = deployment(podSpec({ volumes: [{ name: 'pair', secret: { secretName: 'webhook-pair' } }] }));
    await succeeds(namespace, [workload]);
    const { metadata } = await eventually(async () => (await admin.list('Pod', namespace))[0]);
    await stage.warn(namespace, 'MountVolume.SetUp failed for volume "pair" : secret "webhook-pair" not found', {
      involvedObject: { kind: 'Pod', name: metadata.name },
    });
    return [workload, await fleetmend.approve(await fleetmend.incident({ namespace }, 'awaiting-approval'))];
  }

  test('adopts a Secret that fleetmend made, with other data', async () => {
    const [workload] = await madeForWorkload();
    const data = { ...tls, extra: base64('x') };
    await succeeds(namespace, [workload, secret('webhook-pair', TLS, data)]);
    expect((await admin.get('Secret', namespace, 'webhook-pair')).data).toEqual(data);
  });

  test('is not in the way of an undo before that', async () => {
    const [, repaired] = await madeForWorkload();
    await fleetmend.undo(repaired);
    expect(await admin.get('Secret', namespace, 'webhook-pair')).toBeUndefined();
  });
});

describe('a large release', () => {
  async function release(mebibytes, head) {
    const manifest = `---\n${head}\nfiller:\n${'  - name: web\n'.repeat((mebibytes * 2 ** 20) / 15)}`;
    const packed = gzipSync(JSON.stringify({ name: 'big', manifest, version: 1, namespace })).toString('base64');
    const labels = { owner: 'helm', name: 'big', status: 'failed', version: '1' };
    await stage.secret(namespace, 'sh.helm.release.v1.big.v1', { release: base64(packed) }, { labels });
    await stage.warn(namespace, `serviceaccount ${namespace}/web not found`);
    return fleetmend.incident({ namespace, name: 'web' }, 'needs-human');
  }
  const ACCOUNT = 'kind: ServiceAccount\nmetadata:\n  name: web';

  test('is read if it unpacks to 14 MiB', async () => {
    expect((await release(14, ACCOUNT)).advice).toContain('adds this ServiceAccount itself');
  });

  test('is refused for its incident alone if it unpacks to more than 16 MiB', async () => {
    expect(await release(20, ACCOUNT)).toMatchObject({
      code: 'inspection-too-large',
      advice: expect.stringContaining('sh.helm.release.v1.big.v1 is too large to read'),
    });
  });
});
