import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend, startForwarder } from '../lab/fleetmend';
import { eventually, ROOT, start } from '../lab/processes';
import { stageOn } from '../lab/stage';
import { inParallel, median, peakMiB, report, timed } from './figures';

const STORM = 5000;

export async function forwarder() {
  const plane = await startControlPlane();
  const stage = stageOn(plane);
  const fleetmend = await startFleetmend(['serve']);
  await inParallel(0, 20, (at) => stage.namespace(`load-${at}`));
  const addSecrets = (from, to) =>
    inParallel(from, to, (at) =>
      stage.secret(`load-${at % 20}`, `secret-${at}`, { value: randomBytes(4096).toString('base64') }),
    );

  /** Starts each entry point in turn, then lets one storm hit them all. */
  async function measure(round, commands) {
    const running = [];
    for (const [at, command] of commands.entries()) {
      const cluster = `${round}-${at}`;
      const { clusterToken } = await fleetmend.register(plane, { mode: 'observe' }, cluster);
      running.push({ cluster, ...(await startForwarder(plane, fleetmend.url, clusterToken, {}, command)) });
    }
    for (const each of running) each.requestsBefore = await each.metric('requests_total');
    await inParallel(0, STORM, (at) =>
      stage.warn('load-0', `MountVolume.SetUp failed for volume "v" : secret "${round}" not found`, {
        involvedObject: { kind: 'Pod', name: `web-${at}` },
      }),
    );
    for (const each of running) {
      await eventually(
        async () =>
          (await fleetmend.incidents(`cluster=${each.cluster}`)).find(({ target }) => target.name === round).count ===
          STORM,
        'the whole storm to be counted',
        90_000,
      );
      Object.assign(each, {
        requests: (await each.metric('requests_total')) - each.requestsBefore,
        peak: peakMiB(each.process.pid),
      });
      await each.process.stop();
    }
    return running;
  }

  await addSecrets(0, 2000);
  const [small] = await measure('small', [undefined]);
  await addSecrets(2000, 20_000);
  await eventually(
    async () =>
      (await plane.admin.call('DELETE', '/api/v1/namespaces/load-0/events')) &&
      (await plane.admin.list('Event', 'load-0', 'limit=1')).length === 0,
    'the Events to go',
    300_000,
  );
  const { clusterToken } = await fleetmend.register(plane, { mode: 'observe' }, 'starts');
  const starts = [];
  for (let round = 0; round < 3; round++) {
    let informer, started;
    const informerMs = await timed(async () => {
      informer = await start(process.execPath, [join(ROOT, 'test/bench/informer.mjs'), plane.kubeconfig]);
      await informer.until(() => /synced 20000/.test(informer.output), 'it synced');
    });
    const informerPeak = peakMiB(informer.pid);
    await informer.stop();
    const readyMs = await timed(async () => {
      started = await startForwarder(plane, fleetmend.url, clusterToken);
    });
    await started.process.stop();
    starts.push({ informerMs, informerPeak, readyMs });
  }
  const typical = (figure) => median(starts.map((each) => each[figure]));
  const [large, image] = await measure('large', [
    undefined,
    [process.execPath, join(ROOT, 'dist/forwarder/index.mjs')],
  ]);

  report("Forwarder's peak memory", {
    value: large.peak,
    baseline: typical('informerPeak'),
    unit: 'MiB',
    atMost: 1 / 8,
  });
  report("The same, against the image's entry point", {
    value: large.peak,
    baseline: image.peak,
    unit: 'MiB',
    atMost: 1.05,
  });
  report('Its growth from 2,000 Secrets to 20,000', {
    value: large.peak,
    baseline: small.peak,
    unit: 'MiB',
    atMost: 1.15,
  });
  report('Time until ready', {
    value: typical('readyMs'),
    baseline: typical('informerMs'),
    unit: 'ms',
    atMost: 1 / 3,
  });
  report('A storm of 5,000 Events, all counted', {
    value: large.requests,
    baseline: STORM,
    unit: 'requests',
    atMost: 0.01,
  });
}
