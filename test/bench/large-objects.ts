import { gzipSync } from 'node:zlib';
import { agentNamespace } from '../lab/agent';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { startAgent, startFleetmend, startForwarder } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { fillWithLargeObjects } from '../lab/large-objects';
import { eventually } from '../lab/processes';
import { stageOn, TLS, tlsData } from '../lab/stage';
import { inParallel, peakMiB, report } from './figures';

/** The chart's limits. A quarter of each must be left. */
const LIMITS = { forwarder: 160, agent: 256 };

const reportPeak = (what, program, { process }) =>
  report(`The ${program}'s peak memory, ${what}`, {
    value: peakMiB(process.pid),
    baseline: LIMITS[program],
    unit: 'MiB',
    atMost: 0.75,
  });

/** Starts a back end, an agent and a forwarder, runs `work`, and ends them. */
async function withFleet(plane, kubeconfig, work) {
  const fleetmend = await startFleetmend(['serve'], { policy: { graceSeconds: 0 } });
  const registration = { connection: 'agent', mode: 'enforce' };
  const { clusterToken, agentToken: token } = await fleetmend.call('PUT', '/v1/clusters/lab', registration);
  const namespace = await agentNamespace(plane);
  const agent = await startAgent(kubeconfig, fleetmend.url, { token, namespace, limits: { mode: 'enforce' } });
  const forwarder = await startForwarder(kubeconfig, fleetmend.url, clusterToken);
  /** Waits until the agent has inspected the fault of this object. */
  const inspected = (name) =>
    eventually(
      async () => (await fleetmend.incidents()).some(({ target, state }) => target.name === name && state !== 'open'),
      `${name} to be inspected`,
      300_000,
    );
  await work({ agent, forwarder, inspected });
  for (const { process } of [forwarder, agent, fleetmend]) await process.stop();
}

const missingAccount = (namespace, name) =>
  `error looking up service account ${namespace}/${name}: serviceaccount "${name}" not found`;

const workload = (namespace, name, spec, metadata) => ({
  kind: 'Deployment',
  metadata: { namespace, name, ...metadata },
  spec: {
    selector: { matchLabels: { name } },
    template: { metadata: { labels: { name } }, spec: { containers: [{ name, image: 'app' }], ...spec } },
  },
});

/** One document of 14 MB, in a Secret of under 1 MB. It names a missing account, and the word "ServiceAccount" has it parsed. */
async function addLargeRelease({ admin }, stage, namespace) {
  const marks = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': namespace };
  const metadata = { labels: { 'app.kubernetes.io/managed-by': 'Helm' }, annotations: marks };
  await admin.create(workload(namespace, 'web', { serviceAccountName: 'runner' }, metadata));
  const head = '---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  template:\n    spec:\n';
  const args = Array.from({ length: 640_000 }, (_, at) => `        - --flag=${Math.floor(at / 3) % 9973}\n`).join('');
  const manifest = `${head}      serviceAccountName: runner\n      automountServiceAccountToken: true\n      containers:\n      - name: web\n        args:\n${args}`;
  const release = { name: 'shop', namespace, version: 1, info: { status: 'deployed' }, manifest };
  const data = { release: base64(gzipSync(JSON.stringify(release)).toString('base64')) };
  const labels = { owner: 'helm', name: 'shop', status: 'deployed', version: '1' };
  await stage.secret(namespace, 'sh.helm.release.v1.shop.v1', data, { labels }, { type: 'helm.sh/release.v1' });
}

export async function largeObjects() {
  // With no controller for Deployments there are no Events about them, so only a scan can find their faults.
  const plane = await startControlPlane({ controllers: 'serviceaccount' });
  const [stage, proxy] = [stageOn(plane), await startFaultProxy(plane)];
  for (const name of ['a-small', 'bulky', 'charted', 'shop']) await stage.namespace(name);
  await inParallel(0, 150, (at) => stage.secret('a-small', `small-${at}`, {}));
  await inParallel(0, 150, () => stage.warn('a-small', 'nothing of ours'));
  // When the forwarder sees a certificate, the back end asks for a scan.
  await stage.secret('a-small', 'cert', await tlsData(), {}, { type: TLS });
  await fillWithLargeObjects(plane, 'bulky');
  await stage.warn('shop', 'secret "reported" not found');
  await plane.admin.create(workload('shop', 'web', { volumes: [{ name: 'v', secret: { secretName: 'scanned' } }] }));

  proxy.intercept = () => ({ without: 'limit' });
  for (const [what, { kubeconfig }] of [
    ['with 55 Secrets and 70 Events of 1 MB', plane],
    ['the same from a server that does not page', proxy],
  ]) {
    await withFleet(plane, kubeconfig, async ({ agent, forwarder, inspected }) => {
      await inspected('reported');
      await inspected('scanned');
      reportPeak(what, 'forwarder', forwarder);
      reportPeak(what, 'agent', agent);
    });
  }

  await withFleet(plane, plane.kubeconfig, async ({ agent, forwarder, inspected }) => {
    await fillWithLargeObjects(plane, await stage.namespace('arriving'));
    // Each of these inspections lists the accounts of its namespace, which are too large to hold.
    const secrets = [{ name: 'x'.repeat(1_000_000) }];
    await inParallel(0, 40, (at) => stage.account('arriving', `large-${at}`, {}, { secrets }), 2);
    await inParallel(0, 8, (at) => stage.warn('arriving', missingAccount('arriving', `wanted-${at}`)));
    await stage.warn('shop', 'secret "later" not found');
    await inspected('later');
    reportPeak('while as many again arrive', 'forwarder', forwarder);
    reportPeak('while as many again arrive', 'agent', agent);
    await plane.admin.call('DELETE', '/api/v1/namespaces/arriving/events');
  });

  await addLargeRelease(plane, stage, 'charted');
  await withFleet(plane, plane.kubeconfig, async ({ agent, inspected }) => {
    await stage.warn('charted', missingAccount('charted', 'runner'), {
      involvedObject: { kind: 'Deployment', name: 'web' },
    });
    await inspected('runner');
    reportPeak('with a Helm release that has one document of 14 MB', 'agent', agent);
  });
}
