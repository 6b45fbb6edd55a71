import { request } from 'node:https';
import { createInterface } from 'node:readline';
import { startControlPlane } from '../lab/control-plane';
import { enforcing } from '../lab/fleetmend';
import { base64, pathOf } from '../lab/kube-api';
import { eventually, onCleanup, sleep } from '../lab/processes';
import { stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { median, quantile, report } from './figures';

const WARM_UP = 10;
const ROUNDS = 200;

/** The calls that make a replacement safe, and no others. */
async function retypeByHand({ admin }, namespace) {
  const { data, metadata, type } = await admin.read('Secret', namespace, 'cert');
  const secret = (name, rest) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, data, ...rest });
  await admin.create(secret('backup'));
  await admin.create(secret('backup-metadata', { data: { json: base64(JSON.stringify(metadata)) } }));
  for (const each of [TLS, type])
    await admin
      .call('POST', `${pathOf('Secret', namespace)}?dryRun=All`, secret('cert', { type: each }))
      .catch(() => {});
  const setFinalizers = (finalizers) => admin.patch('Secret', namespace, 'cert', { metadata: { finalizers } });
  const held = await setFinalizers(['lab.example/hold']);
  await admin.call('DELETE', pathOf('Secret', namespace, 'cert'), {
    preconditions: { uid: metadata.uid, resourceVersion: held.metadata.resourceVersion },
    propagationPolicy: 'Orphan',
  });
  while ((await admin.read('Secret', namespace, 'cert')).metadata.finalizers.includes('orphan')) await sleep(2);
  await setFinalizers([]);
  await admin.create(secret('cert', { type: TLS }));
}

export const ROOMY = { policy: { budgets: { perClusterPerHour: 1000, perFleetPerHour: 1000 } } };

/** The milliseconds of each round, from the Event to the retyped Secret, for fleetmend and for a script in turn. */
export async function timeRepairs(plane, fleetmend, rounds = ROUNDS) {
  const [stage, data] = [stageOn(plane), await tlsData()];

  // One watch sees the end of both kinds of round.
  let onRetyped;
  const { resourceVersion } = (await plane.admin.call('GET', '/api/v1/secrets')).metadata;
  const url = `${plane.server}/api/v1/secrets?watch=1&fieldSelector=type=${TLS}&resourceVersion=${resourceVersion}`;
  const watch = request(url, { ca: plane.ca, headers: { authorization: `Bearer ${plane.token}` } }, (input) =>
    createInterface({ input })
      .on('line', (line) => line.startsWith('{"type":"ADDED"') && onRetyped(performance.now()))
      .on('error', () => {}),
  ).end();
  onCleanup(() => watch.destroy());

  const times = { fleetmend: [], script: [] };
  for (let round = -WARM_UP; round < rounds; round++) {
    for (const who of ['fleetmend', 'script']) {
      const namespace = await stage.namespace();
      await stage.secret(namespace, 'cert', data);
      await sleep(40);
      const retyped = new Promise((resolve) => {
        onRetyped = resolve;
      });
      if (who === 'fleetmend') await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
      const began = performance.now();
      if (who === 'script') await retypeByHand(plane, namespace);
      const ended = await retyped;
      if (round >= 0) times[who].push(ended - began);
      if (who === 'fleetmend')
        await eventually(() => fleetmend.process.output.includes(`repaired: Secret ${namespace}/cert`));
    }
  }
  return times;
}

export async function repair() {
  const plane = await startControlPlane();
  const times = await timeRepairs(plane, await enforcing(plane, ROOMY));
  report('From the Event to the retyped Secret, median', {
    value: median(times.fleetmend),
    baseline: median(times.script),
    unit: 'ms',
  });
  report('The same, p99', {
    value: quantile(times.fleetmend, 0.99),
    baseline: quantile(times.script, 0.99),
    unit: 'ms',
  });
}
