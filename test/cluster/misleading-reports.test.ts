import { randomBytes } from 'node:crypto';
import { mounting, reading } from '../lab/manifests';
import { cleanUp, eventually } from '../lab/processes';
import { startScene } from '../lab/scene';
import { denial, tlsData, typeErrorIn } from '../lab/stage';

const MINUTE = 60_000;
let scene, admin, stage, node, shop, namespace;

beforeAll(async () => {
  scene = await startScene({ kinds: ['Application', 'HelmRelease', 'Kustomization'] });
  ({ admin, stage, node, shop } = scene);
  await shop.policy({ rules: [{ action: 'auto' }] });
  // Past the time for which a delete waits after the lab has defined its kinds.
  shop.skip(MINUTE);
});
beforeEach(async () => {
  namespace = await scene.next();
});
afterAll(cleanUp);

describe('a deployer in a hub', () => {
  const typeOfSecret = async () => (await admin.get('Secret', namespace, 'cert')).type;
  const failing = (message) => ({ conditions: [{ type: 'Ready', status: 'False', message }] });
  const setStatus = (kind, status) => admin.patch(kind, namespace, 'shop/status', { status });
  async function deploys(kind, spec) {
    await stage.secret(namespace, 'cert', await tlsData());
    await admin.create({ kind, metadata: { namespace, name: 'shop' }, spec });
  }
  const KUBECONFIG = { kubeConfig: { secretRef: { name: 'edge-7' } } };

  test.each([
    ['Application', { destination: { server: 'https://ci:hunter2@edge-7.example:6443' } }, 'at edge-7.example:6443'],
    ['Application', { destination: { name: 'edge-7' } }, 'the cluster edge-7'],
    ['HelmRelease', KUBECONFIG, 'the kubeconfig edge-7'],
    ['Kustomization', KUBECONFIG, 'the kubeconfig edge-7'],
  ])('whose %s has %j gets nothing written here, and the incident names its cluster', async (kind, spec, words) => {
    await deploys(kind, spec);
    await setStatus(kind, failing(typeErrorIn(namespace, 'cert')));
    const incident = await scene.fault('other-cluster');
    expect([incident.summary, incident.plan]).toEqual([expect.stringContaining(words), undefined]);
    expect([await typeOfSecret(), JSON.stringify(incident).includes('hunter2')]).toEqual(['Opaque', false]);

    await setStatus(kind, { conditions: [{ type: 'Ready', status: 'True' }], operationState: { phase: 'Succeeded' } });
    expect([await scene.later(incident), await typeOfSecret()]).toEqual(['resolved', 'Opaque']);
  });

  test('is recognised in its Events too, and after it has been deleted', async () => {
    await deploys('HelmRelease', KUBECONFIG);
    await stage.warn(namespace, typeErrorIn(namespace, 'cert'), {
      involvedObject: { kind: 'HelmRelease', name: 'shop' },
    });
    const incident = await scene.fault('other-cluster');
    await admin.delete('HelmRelease', namespace, 'shop');
    expect([await scene.later(incident), await typeOfSecret()]).toEqual(['resolved', 'Opaque']);
  });

  test("gets nothing written for a line in its controller's log", async () => {
    await deploys('Application', { destination: { name: 'edge-7' } });
    const controller = await node.pod(namespace, 'argocd-application-controller-0');
    controller.log(typeErrorIn(namespace, 'cert'));
    const [{ reason }] = await eventually(async () => {
      await shop.settle();
      const ended = await shop.listed(`namespace=${namespace}&state=resolved,repaired`);
      return ended.length > 0 && ended;
    });
    expect([reason, await typeOfSecret()]).toEqual([expect.stringContaining('also deploys to'), 'Opaque']);
  });

  test.each([{ server: 'https://kubernetes.default.svc' }, { name: 'in-cluster' }])(
    'is still repaired when it deploys to %j',
    async (destination) => {
      await deploys('Application', { destination });
      await setStatus('Application', failing(typeErrorIn(namespace, 'cert')));
      await eventually(async () => {
        await shop.settle();
        return (await typeOfSecret()) !== 'Opaque';
      });
    },
  );

  test.each([
    ['core.oam.dev/v1beta1', 'Application'],
    ['trust.cert-manager.io/v1alpha1', 'Bundle'],
  ])('is not confused with the %s %s', async (apiVersion, kind) => {
    await stage.warn(namespace, `secret ${namespace}/db not found`, {
      involvedObject: { apiVersion, kind, name: 'shop' },
    });
    expect((await scene.fault('secret-missing')).target.name).toBe('db');
  });

  test('is told that its own kubeconfig is missing here', async () => {
    await deploys('Kustomization', KUBECONFIG);
    await setStatus('Kustomization', failing(`secret ${namespace}/edge-7 not found`));
    expect((await scene.fault('secret-missing')).target).toMatchObject({ namespace, name: 'edge-7' });
  });
});

describe('a value that is printed in the place of a name', () => {
  const hex = () => randomBytes(16).toString('hex');
  const everythingKept = async () =>
    JSON.stringify([await shop.all(), shop.logged, shop.events, scene.forwarder.process.output]);

  test('stays in the cluster, and the forwarder says that it kept a report back', async () => {
    await stage.secret(namespace, 'db', {});
    await stage.account(namespace, 'app');
    const values = [hex(), hex(), `ghp_${hex()}`, hex(), hex()];
    // The value of a variable is in the pod's spec, and is no name.
    const containers = [{ name: 'main', image: 'stand-in', env: [{ name: 'KEY', value: values[0] }] }];
    const pod = await node.pod(namespace, 'web', { account: 'app', spec: { containers } });
    pod.log(`auth failed: secret ${values[0]} not found`);
    pod.log(`api key ${values[1]} not found in secret ${namespace}/db`);
    pod.log(`api key ${values[2]} not found in secret ${namespace}/db`);
    pod.log(denial(`${namespace}/app`, 'get', 'secrets', { namespace }).replace(' is', ` "${values[3]}" is`));
    await stage.warn(namespace, `secret "${values[4]}" not found`, { involvedObject: { kind: 'Job', name: 'sync' } });
    await scene.heard((text) => pod.log(text));
    await scene.heard();
    const kept = await everythingKept();
    expect(values.filter((value) => kept.includes(value))).toEqual([]);
    expect(await shop.listed(`namespace=${namespace}`)).toEqual([]);
    expect(await (await fetch(`${scene.forwarder.url}/readyz`)).text()).toContain('5 reports stayed in the cluster');
  });

  test('is not stored when a forwarder sends it unchecked', async () => {
    const value = hex();
    const receipt = await shop.report(`secret ${value} not found`, {
      source: 'logs',
      namespace,
      kind: 'Pod',
      name: 'web',
    });
    expect([receipt.skipped, (await everythingKept()).includes(value)]).toEqual([1, false]);
  });

  test("is a name if the pod's spec has it as one", async () => {
    const name = `settings-${hex()}`;
    await node.pod(namespace, 'web', { labels: {}, spec: mounting(name) });
    await stage.warn(namespace, `secret "${name}" not found`, { involvedObject: { kind: 'Pod', name: 'web' } });
    expect((await scene.fault('secret-missing')).target.name).toBe(name);
  });

  test('is a name in a denied update, so the grant is for that object alone', async () => {
    await stage.account(namespace, 'app');
    await shop.policy({});
    const name = 'cfg-x7k2p9qzw4m8vb3n-main';
    await stage.warn(
      namespace,
      denial(`${namespace}/app`, 'update', 'configmaps', { namespace }).replace(' is', ` "${name}" is`),
    );
    expect((await scene.fault('rbac-denied')).plan.steps[0].object.rules[0].resourceNames).toEqual([name]);
  });

  test('is a name if a Secret has it', async () => {
    const name = hex();
    await stage.secret(namespace, name, {});
    const pod = await node.pod(namespace, 'web', { spec: reading('other', 'password') });
    pod.log(`couldn't find key password in Secret ${namespace}/${name}`);
    expect((await scene.fault('secret-key-missing')).target.name).toBe(name);
  });
});

test('a fault that is known only from reports is not closed while the forwarder is silent', async () => {
  const pod = await node.pod(namespace, 'web');
  pod.log('error: You must be logged in to the server (Unauthorized)');
  const incident = await scene.fault('token-rejected');
  await scene.forwarder.process.stop();
  for (let round = 0; round < 3; round++) await shop.settle(20 * MINUTE);
  expect(await shop.show(incident)).toMatchObject({
    state: 'needs-human',
    reason: expect.stringContaining('forwarder cannot see them'),
  });
  expect(await scene.later(incident, 120)).toBe('resolved');
});
