import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { eventually, sleep } from '../lab/processes';
import { ROUTING_KEY, startPagerDuty } from '../lab/sinks';
import { startSlack } from '../lab/slack';
import { stageOn } from '../lab/stage';
import { inParallel, report, timed } from './figures';
import { seededFleet } from './seed';

const missing = (name, namespace) => ({
  series: crypto.randomUUID(),
  total: 1,
  fact: { kind: 'secret-missing', name, namespace },
  origin: { source: 'events', namespace },
});

async function reportTo(fleetmend, token, findings) {
  const { accepted } = await fleetmend.call('POST', '/v1/findings', { version: 1, findings }, token);
  if (accepted !== findings.length) throw new Error(`Only ${accepted} of ${findings.length} findings were taken.`);
}

/** Each cluster reports the fault, and has it confirmed on one control plane that stands for all. */
async function onePage(plane, { dataDir, shop, names }) {
  const pager = await startPagerDuty();
  const policy = { graceSeconds: 0, sinks: [{ name: 'pager', type: 'pagerduty', url: pager.url }] };
  const fleetmend = await startFleetmend(['serve'], { dataDir, policy, env: { FLEETMEND_SINK_PAGER: ROUTING_KEY } });
  const namespace = await stageOn(plane).namespace();
  await inParallel(0, names.length, (at) =>
    reportTo(fleetmend, shop.tokens.get(names[at]), [missing('key', namespace)]),
  );
  const isEverywhere = async () => (await fleetmend.call('GET', '/v1/counts')).states['needs-human'] === names.length;
  await eventually(isEverywhere, 'every cluster to have the fault', 180_000);
  await sleep(10_000);
  await fleetmend.process.stop();
  report('Pages for one fault in 1,000 clusters', {
    value: pager.pages,
    baseline: 1,
    unit: 'pages',
    atLeast: 1,
    atMost: 1,
  });
  report('Calls to PagerDuty for it', { value: pager.calls.length, baseline: 1, unit: 'calls', atMost: 1 });
}

async function manyFaults(plane) {
  const slack = Object.assign(await startSlack(), { mode: 'strict' });
  const policy = { graceSeconds: 0, slack: { channel: 'C0MAIN' } };
  const fleetmend = await startFleetmend(['serve'], { policy, env: slack.env });
  const { clusterToken } = await fleetmend.register(plane);
  const findings = [];
  // One namespace gets ten new messages an hour.
  for (let at = 0; at < 6; at++) {
    const namespace = await stageOn(plane).namespace();
    findings.push(...Array.from({ length: 10 }, (_, each) => missing(`key-${each}`, namespace)));
  }
  const ms = await timed(async () => {
    await reportTo(fleetmend, clusterToken, findings);
    await eventually(() => slack.messages.length === 60, 'every message', 180_000);
  });
  await sleep(3000);
  const what = '60 faults to a Slack that takes one a second';
  report(what, { value: slack.calls.length, baseline: 60, unit: 'calls', atMost: 79 / 60 });
  report(`${what}, until the last is posted`, { value: ms / 1000, baseline: 59, unit: 's' });
}

export async function onCall() {
  const plane = await startControlPlane();
  await onePage(plane, await seededFleet(plane, 1000));
  await manyFaults(plane);
}
