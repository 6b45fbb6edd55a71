// Takes a picture of each screen of the console, wide and narrow, light and dark: tsx test/screens.ts FOLDER [SCREEN...]
// Each screen's "-window.png" has only what a window shows. The manual's pictures are those of "overview" and "fault".
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { credentials, idOf } from '../shared/domain/credentials/stored';
import { announce } from '../shared/domain/notify/announce';
import { DAY, iso, MINUTE } from '../shared/util/time';
import { openTab, startBrowser, violationsOn } from './lab/browser';
import { deniedRights, missingKey, paperFleet, WAVES } from './lab/paper-fleet';
import { cleanUp } from './lab/processes';

const CLUSTERS = ['staging-eu', 'prod-eu', 'prod-us'];
const APPS = ['shop', 'billing', 'search', 'media'];
const SIZES = { wide: { width: 1360, height: 900 }, narrow: { width: 375, height: 760 } };
const GIT = [{ provider: 'github', repository: 'example/manifests', path: 'fixes', match: { namespace: 'shop' } }];

/** A fleet with a past, a paused cluster, a rollout in its soak, and 230 faults that need a person. */
async function stage() {
  const fleet = await paperFleet(CLUSTERS, { rollout: WAVES, git: GIT }, 10 * DAY);
  const repaired = async (cluster, fault, ending) =>
    fleet.run(await fleet.approve(await fleet.add(cluster, fault)), ending);
  for (let at = 0; at < 225; at++) {
    await fleet.add(CLUSTERS[at % 3], missingKey(`${APPS[at % 4]}/worker-${at}`, `login-${at}`));
    if (at % 15 === 0) await repaired(CLUSTERS[at % 2], deniedRights(`${APPS[at % 4]}/job-${at}`));
    fleet.skip((10 * DAY - 30 * MINUTE) / 225);
  }
  const stillFailing = await repaired('prod-eu', deniedRights('media/resizer'), { working: 0 });
  fleet.skip(30 * MINUTE);
  await fleet.seePods(stillFailing, 1);
  await fleet.beat();

  const [waiting] = await fleet.addEverywhere(deniedRights('shop/checkout', ['list secrets', 'get leases']));
  const soaking = await fleet.addEverywhere(deniedRights('search/indexer', ['list endpoints']));
  await fleet.approveAll(soaking);
  await fleet.run(soaking[0]);
  const broken = await fleet.addEverywhere(deniedRights('billing/invoices'), CLUSTERS.slice(1));
  await fleet.approveAll(broken);
  await fleet.run(broken[0]);
  await fleet.advance();
  await fleet.run(broken[1], { failure: 'An admission webhook refused the RoleBinding.' });
  const [noPlan] = await fleet.addEverywhere(missingKey('billing/ledger', 'ledger-db'));
  const snoozed = await fleet.add('prod-eu', missingKey('media/thumbnails', 's3', 'secret-key'));
  await fleet.call('POST', `/v1/incidents/${snoozed.id}/snooze`, {
    for: '7d',
    reason: 'The vendor sends a key on Monday',
  });
  const recovering = await repaired('prod-eu', deniedRights('shop/cart', ['list configmaps']), { working: 2 });
  const drifted = await repaired('staging-eu', deniedRights('search/crawler'));
  const review = { standings: { [drifted.runs[0].id]: ['deleted', 'in-place'] } };
  for (const { id } of (await fleet.call('GET', '/v1/patches')).items)
    await fleet.apply(id, { type: 'reviewed', review: id === drifted.id ? review : { standings: {} } });
  await fleet.call('POST', '/v1/pause', { cluster: 'prod-us', reason: 'The control plane is being upgraded' });
  await fleet.advance();
  for (const { id } of [soaking[0], broken[1], snoozed, recovering]) await announce(fleet.ports, id);
  for (const [at, days] of [-3, 2, 12, 12, 45, 80].entries()) {
    const [namespace, expiresAt] = [APPS[at % 4], iso(fleet.ports.now() + days * DAY)];
    const users = at === 4 ? [] : [{ kind: 'Deployment', namespace, name: 'web', via: 'a volume' }];
    const credential = {
      ...{ cluster: CLUSTERS[at % 3], teams: [], kind: 'Secret', namespace, name: `tls-${at}`, key: 'tls.crt' },
      ...{ holds: 'certificate', expiresAt, usage: users.length > 0 ? 'used' : 'unused', users },
    };
    await credentials.create(fleet.ports, idOf(credential), credential);
  }

  const pageOf = ({ id }) => `/faults/${id}`;
  const screens = {
    overview: ['/'],
    faults: ['/faults'],
    'faults-searched': ['/faults?search=denied'],
    fault: [pageOf(waiting)],
    'fault-paused': [pageOf(soaking[2])],
    'fault-soaking': [pageOf(soaking[1])],
    'fault-failed': [pageOf(broken[1])],
    'fault-no-plan': [pageOf(noPlan)],
    'fault-snoozed': [pageOf(snoozed)],
    'fault-recovering': [pageOf(recovering)],
    'fault-still-failing': [pageOf(stillFailing)],
    'fault-patch-deleted': [pageOf(drifted)],
    approve: [pageOf(waiting), /^Approve/, 'list secrets'],
    snooze: [pageOf(noPlan), 'Snooze'],
    undo: [pageOf(recovering), 'Undo'],
    cluster: ['/clusters/prod-us'],
    ...Object.fromEntries(
      ['patches', 'clusters', 'add-cluster', 'credentials', 'audit', 'policy'].map((name) => [name, [`/${name}`]]),
    ),
  };
  return { fleet, screens };
}

const [folder, ...wanted] = process.argv.slice(2);
try {
  if (!folder) throw new Error('Name a folder for the pictures.');
  mkdirSync(folder, { recursive: true });
  const { fleet, screens } = await stage();
  const unknown = wanted.filter((name) => !screens[name]);
  if (unknown.length > 0)
    throw new Error(`There is no screen ${unknown}. They are: ${Object.keys(screens).join(', ')}.`);
  const [url, browser] = await Promise.all([fleet.serve(), startBrowser()]);
  const page = await openTab(browser, url + (await fleet.call('POST', '/v1/auth/links', {})).path);
  await page.locator('h1').waitFor();
  for (const [name, [path, button, untick]] of Object.entries(screens)) {
    if (wanted.length > 0 && !wanted.includes(name)) continue;
    await page.goto(url + path, { waitUntil: 'networkidle' });
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    if (button) await page.getByRole('button', { name: button }).click();
    if (untick) await page.getByRole('dialog').getByLabel(untick).first().uncheck();
    await page.screenshot({ path: join(folder, `${name}-window.png`) });
    for (const [size, viewport] of Object.entries(SIZES)) {
      await page.setViewportSize(viewport);
      for (const theme of ['light', 'dark']) {
        await page.evaluate(`document.documentElement.dataset.theme = '${theme}'`);
        const height = Math.min(await page.evaluate('document.documentElement.scrollHeight'), 2200);
        const whole = button ? {} : { fullPage: true, clip: { x: 0, y: 0, width: viewport.width, height } };
        await page.screenshot({ path: join(folder, `${name}-${size}-${theme}.png`), ...whole });
      }
    }
    const isTooWide = await page.evaluate('document.documentElement.scrollWidth > innerWidth');
    console.log(
      name,
      ...(await violationsOn(page)),
      isTooWide ? 'is too wide for a phone' : '',
      ...page.complaints.splice(0),
    );
    await page.setViewportSize(SIZES.wide);
  }
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
