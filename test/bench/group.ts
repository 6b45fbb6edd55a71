import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { sleep } from '../lab/processes';
import { denial, stageOn } from '../lab/stage';
import { report, timed } from './figures';
import { seedCopies, seededFleet } from './seed';

/** From the approval until every member has ended. One control plane stands for all, so the rest find the canary's repair made. */
async function timeGroup(size) {
  // Each size has its own control plane, or the second would find the first one's grant there.
  const plane = await startControlPlane();
  const stage = stageOn(plane);
  const { dataDir, shop, names } = await seededFleet(plane, size);
  const namespace = await stage.namespace();
  await stage.account(namespace, 'app');
  await shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace }, names[0]);
  await shop.settle();
  const incident = await shop.only();
  const ids = await seedCopies(shop, [incident], names, Date.now() + 3_600_000);
  const plans = Object.fromEntries(ids.map((id) => [id, incident.plan.hash]));

  const fleetmend = await startFleetmend(['serve'], { dataDir });
  let states = {};
  const time = await timed(async () => {
    await fleetmend.call('POST', `/v1/groups/${incident.fingerprint}/approve`, { plans });
    for (; (states.repaired ?? 0) + (states.resolved ?? 0) < size; await sleep(100))
      ({ states } = await fleetmend.call('GET', '/v1/counts'));
  });
  await fleetmend.process.stop();
  return time;
}

export async function group() {
  const [small, large] = [await timeGroup(200), await timeGroup(2000)];
  report('A group of 2,000 against one of 200', { value: large, baseline: small, unit: 'ms', atMost: 12 });
}
