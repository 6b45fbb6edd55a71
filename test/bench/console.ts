import { bytesOfFiles, openTab, startBrowser } from '../lab/browser';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { median, report, timed } from './figures';
import { waitingFleet } from './seed';

/** From a signed-in browser's request for the overview until every part of it is drawn. */
async function firstPage(browser, dataDir, incidents) {
  const fleetmend = await startFleetmend(['serve'], { dataDir });
  const page = await openTab(browser, fleetmend.url + (await fleetmend.call('POST', '/v1/auth/links', {})).path);
  const drawn = () =>
    Promise.all(
      [`.tiles b:text-is("${incidents.toLocaleString('en-GB')}")`, '.plot', '.meter'].map((part) =>
        page.locator(part).waitFor(),
      ),
    );
  await drawn();
  const bytes = await bytesOfFiles(page);
  const rounds = [];
  for (let round = 0; round < 5; round++) {
    page.asked.length = 0;
    rounds.push({ ms: await timed(() => page.reload().then(drawn)), requests: page.asked.length });
  }
  await page.context().close();
  await fleetmend.process.stop();
  return {
    bytes,
    ms: median(rounds.map(({ ms }) => ms)),
    requests: Math.max(...rounds.map(({ requests }) => requests)),
  };
}

export async function consolePage() {
  const [{ dataDir, fill }, browser] = [await waitingFleet(await startControlPlane()), await startBrowser()];
  const small = await firstPage(browser, dataDir, await fill(1));
  const large = await firstPage(browser, dataDir, await fill(1000));
  report("The console's first page, compressed", { value: small.bytes / 1024, baseline: 150, unit: 'KiB', atMost: 1 });
  report("Requests for the console's first page, 100,000 incidents against 100", {
    value: large.requests,
    baseline: small.requests,
    unit: 'requests',
    atMost: 1,
  });
  report('Time until it is drawn, the same', { value: large.ms, baseline: small.ms, unit: 'ms' });
}
