import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { cli } from '../lab/fleetmend';
import { startLogNode } from '../lab/log-node';
import { application, object, reading, workload } from '../lab/manifests';
import { eventually, mustRun, scratchFolder } from '../lab/processes';
import { denial, stageOn } from '../lab/stage';
import { tool } from '../lab/tools';
import { inParallel, report, timedInTurn } from './figures';

const ROUNDS = 9;
const SMALL = 20;
const APPLICATIONS_EACH = 5;
const HOME = 'team-0';
/** The Deployments that are asked about, and the verdict that each must get. */
const CASES = { works: 'healthy', 'lacks-secret': 'credential', denied: 'credential' };

/** Each namespace has applications of ten objects, with a pod and a warning for each. */
async function clusterOf(namespaces) {
  const plane = await startControlPlane({ controllers: 'deployment,replicaset,serviceaccount' });
  const [{ admin }, stage, node] = [plane, stageOn(plane), await startLogNode(plane)];
  await inParallel(0, namespaces, async (at) => {
    const namespace = await stage.namespace(`team-${at}`);
    for (let number = 0; number < APPLICATIONS_EACH; number++) {
      for (const each of application(namespace, `app${number}`)) await admin.create(each);
      await stage.warn(namespace, 'Readiness probe failed');
    }
  });
  await admin.create(object('ServiceAccount', `${HOME}/api`));
  async function run(name, secret) {
    const pod = { nodeName: node.name, serviceAccountName: 'api', ...reading(secret, 'password') };
    await admin.create(workload('Deployment', `${HOME}/${name}`, pod));
    const { metadata } = await eventually(async () => (await admin.list('Pod', HOME, `labelSelector=app=${name}`))[0]);
    return node.start(HOME, metadata.name);
  }
  const [works, lacking, denied] = [
    await run('works', 'app0-database'),
    await run('lacks-secret', 'absent'),
    await run('denied', 'app0-database'),
  ];
  for (let line = 0; line < 2000; line++) for (const pod of [works, denied]) pod.log(`level=info msg="order ${line}"`);
  const waiting = { reason: 'CreateContainerConfigError', message: 'secret "absent" not found' };
  await lacking.report({ ready: false, state: { running: null, waiting } }, { phase: 'Pending' });
  denied.log(denial(`${HOME}/api`, 'list', 'pods', { namespace: HOME }));
  await eventually(async () => (await admin.list('Pod', `team-${namespaces - 1}`)).length >= APPLICATIONS_EACH);
  return plane;
}

async function askWhy({ kubeconfig }, name) {
  const { stdout, stderr } = await cli(['why', `deployment/${name}`, '-n', HOME, '--json', '--kubeconfig', kubeconfig]);
  if (!stdout || JSON.parse(stdout).verdict !== CASES[name]) throw new Error(`For ${name} it said: ${stdout}${stderr}`);
}

async function trafficOf(plane, name) {
  const proxy = await startFaultProxy(plane);
  await askWhy(proxy, name);
  return { requests: proxy.requests.length, KiB: proxy.bytes / 1024 };
}

export async function why() {
  const [small, large] = [await clusterOf(SMALL), await clusterOf(10 * SMALL)];
  // kubectl keeps its discovery in this folder, so only its first run pays for that.
  const env = { HOME: scratchFolder(), KUBECONFIG: small.kubeconfig };
  for (const name of Object.keys(CASES)) {
    const describe = () => mustRun(tool('kubectl'), ['describe', `deployment/${name}`, '-n', HOME], { env });
    const sides = { baseline: describe, value: () => askWhy(small, name) };
    report(`why, against kubectl describe (${name})`, {
      ...(await timedInTurn(ROUNDS, sides, (ask) => ask())),
      atMost: 5,
      knownMissUpTo: 9,
    });
    const sizes = `${10 * SMALL} namespaces against ${SMALL} (${name})`;
    const times = await timedInTurn(ROUNDS, { baseline: small, value: large }, (plane) => askWhy(plane, name));
    // A tenth is allowed for noise.
    report(`why, in ${sizes}`, { ...times, atMost: 1.1 });
    const [baseline, value] = [await trafficOf(small, name), await trafficOf(large, name)];
    for (const unit of ['requests', 'KiB'])
      report(`Its traffic, in ${sizes}`, { value: value[unit], baseline: baseline[unit], unit, atMost: 1.05 });
  }
}
