import { recognise } from '../../shared/findings/recognise';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { startFleetmend } from '../lab/fleetmend';
import { sleep } from '../lab/processes';
import { denial, stageOn } from '../lab/stage';
import { inParallel, report } from './figures';

const [DENIALS, BINDINGS] = [50, 1000];

async function firstMinute(plane, what, namespaceOf, knownMissUpTo = 0) {
  const [stage, proxy] = [stageOn(plane), await startFaultProxy(plane)];
  const fleetmend = await startFleetmend(['serve']);
  const { clusterToken } = await fleetmend.register(proxy);
  const findings = [];
  for (let at = 0; at < DENIALS; at++) {
    const namespace = await namespaceOf();
    await stage.account(namespace, `app-${at}`);
    const [found] = recognise(denial(`${namespace}/app-${at}`, 'list', 'pods', { namespace }));
    findings.push({ ...found, series: `series-${at}`, total: 1, origin: { source: 'events', namespace } });
  }
  Object.assign(proxy, { requests: [], bytes: 0 });
  await fleetmend.call('POST', '/v1/findings', { version: 1, findings }, clusterToken);
  await sleep(60_000);
  const waiting = (await fleetmend.incidents('state=awaiting-approval')).length;
  report(`Denials that wait, ${what}`, { value: waiting, baseline: DENIALS, unit: 'incidents', atLeast: 1 });
  report(`Requests in their first minute, ${what}`, {
    value: proxy.requests.length,
    baseline: 300,
    unit: 'requests',
    atMost: 1,
    knownMissUpTo,
  });
  report(`What they read, ${what}`, { value: proxy.bytes / 2 ** 20, baseline: 10, unit: 'MiB', atMost: 1 });
}

export async function sharedReads() {
  const plane = await startControlPlane();
  const stage = stageOn(plane);
  await inParallel(0, BINDINGS, (at) =>
    plane.admin.create({
      kind: 'ClusterRoleBinding',
      metadata: { name: `binding-${at}` },
      roleRef: { kind: 'ClusterRole', name: 'view' },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: `other-${at}` }],
    }),
  );
  const namespace = await stage.namespace();
  await Promise.all([
    firstMinute(plane, 'in one namespace', () => namespace),
    // Each inspection lists its own namespace's pods, which no other can share.
    firstMinute(plane, 'in 50 namespaces', () => stage.namespace(), 1.45),
  ]);
}
