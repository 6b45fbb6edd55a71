import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { eventually, sleep } from '../lab/processes';
import { stageOn, TLS, tlsData } from '../lab/stage';
import { startTcpProxy } from '../lab/tcp-proxy';
import { inParallel, report, timed } from './figures';

const HANGING = 100;
const FAULTS_IN_EACH = 5;
/** Long enough to take in the first timeouts, the alerts, and several probes of each cluster. */
const DURATION_MS = 45_000;

const mistyped = (name) => ({
  series: name,
  total: 1,
  fact: { kind: 'secret-type-mismatch', name, namespace: 'default', wantedType: TLS },
  origin: { source: 'events', namespace: 'default' },
});

export async function outage() {
  const plane = await startControlPlane();
  const [stage, data, network] = [stageOn(plane), await tlsData(), await startTcpProxy(plane.server)];
  const fleetmend = await startFleetmend(['serve'], { policy: { budgets: { perClusterPerHour: 1000 } } });
  const clusterUid = await stage.clusterUid();
  const send = (findings, token) => fleetmend.call('POST', '/v1/findings', { version: 1, findings, clusterUid }, token);
  const tokens = [];
  for (let at = 0; at < HANGING; at++)
    tokens.push((await fleetmend.register({ ...plane, server: network.url }, {}, `hanging-${at}`)).clusterToken);
  const { clusterToken } = await fleetmend.register(plane);

  network.isHanging = true;
  network.silence();
  const findings = Array.from({ length: FAULTS_IN_EACH }, (_, at) => mistyped(`stuck-${at}`));
  await inParallel(0, HANGING, (at) => send(findings, tokens[at]));
  const times = [];
  for (const began = Date.now(); Date.now() - began < DURATION_MS; await sleep(500)) {
    const name = `cert-${times.length}`;
    await stage.secret('default', name, data);
    const isRepaired = () => fleetmend.process.output.includes(`repaired: Secret default/${name}.`);
    times.push(
      await timed(() => send([mistyped(name)], clusterToken).then(() => eventually(isRepaired, name, 120_000))),
    );
  }
  report(`The slowest of ${times.length} repairs in a healthy cluster, beside ${HANGING} that hang`, {
    value: Math.max(...times),
    baseline: 2000,
    unit: 'ms',
    atMost: 1,
  });
  const alerts = await fleetmend.incidents('state=needs-human');
  report('Alerts, against hanging clusters', {
    value: alerts.length,
    baseline: HANGING,
    unit: 'alerts',
    atLeast: 1,
    atMost: 1,
  });
}
