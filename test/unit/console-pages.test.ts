import { readPolicy } from '../../cli/policy-file';
import { oidcProvider } from '../../shared/adapters/http/oidc';
import { oidcSettingsOf } from '../../shared/adapters/http/oidc-settings';
import { registerLocal } from '../../shared/domain/fleet/registration';
import { newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { announce } from '../../shared/domain/notify/announce';
import { audit } from '../../shared/domain/timeline/audit';
import { linesOfError } from '../../shared/util/errors';
import { bytesOfFiles, openTab, startBrowser, violationsOn } from '../lab/browser';
import { policyFile } from '../lab/fleetmend';
import { beginLogin, startProvider } from '../lab/oidc';
import { paperCluster } from '../lab/paper-cluster';
import { cleanUp, eventually, scratchFolder } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { queueEvent } from '../lab/workshop';

// The console's pages that need no cluster, in a real browser, against the real handlers and store.

const ACCESS = 'access: [{ groups: [sre], scope: admin }]\n';
const POLICY = {
  access: [{ groups: ['sre'], scope: 'admin' }],
  teams: [{ name: 'shop', namespaces: ['shop'], groups: ['shop-devs'], scope: 'approve' }],
};
const autoIn = (namespace) => `${ACCESS}rules:\n  - match: { namespace: ${namespace} }\n    action: auto\n`;
let shop, url, browser, page, waiting;

beforeAll(async () => {
  let identity;
  shop = await offlineWorkshop({ identityProvider: async () => identity });
  [url, browser] = await Promise.all([shop.serve(), startBrowser()]);
  const { env } = await startProvider(url, { root: { groups: ['sre'] }, dev: { groups: ['shop-devs'] } });
  identity = oidcProvider(oidcSettingsOf(env), env);
  const paper = paperCluster({ onWrite() {} });
  paper.setPolicy({ action: 'approve' });
  paper.report('widgets');
  paper.world.now += 600_000;
  await paper.pass();
  waiting = paper.record();
  await runBackfill();
});
beforeEach(async () => {
  await shop.call('PUT', '/v1/policy', POLICY);
  page = undefined;
});
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  expect(page?.complaints ?? []).toEqual([]);
});
afterAll(cleanUp);

async function runBackfill() {
  await shop.handlers.sweep({}, {});
  while (shop.wakeUps.length > 0)
    for (const wakeUp of shop.wakeUps.splice(0))
      if (wakeUp.collection === 'backfills') await shop.handlers.remediate(queueEvent(wakeUp), {});
}

/** Stores a grant that waits for approval. */
async function arrive(namespace, name) {
  const moved = JSON.parse(
    JSON.stringify(waiting)
      .replaceAll('shop', namespace)
      .replace(/\bapp\b/g, name),
  );
  const { id, fingerprint, cluster } = newIncident('lab', moved, '', shop.ports.now());
  return incidents.update(shop.ports, id, () => ({ ...moved, id, fingerprint, cluster }));
}

async function visit(path, options) {
  page = await openTab(browser, url + path, options);
  page.setDefaultTimeout(20_000);
}
const open = async (path, options) =>
  visit(path + (await shop.call('POST', '/v1/auth/links', {})).path.slice(1), options);
const button = (name) => page.getByRole('button', { name, exact: true });
const link = (name) => page.getByRole('link', { name, exact: true });
const see = (text, within = page) => within.getByText(text).first().waitFor();
const gone = (text) => page.getByText(text).waitFor({ state: 'detached' });
const dialog = () => page.getByRole('dialog');
const editor = () => page.getByRole('textbox', { name: 'The policy, in YAML' });
const column = (heading) => page.locator(`td[data-label=${heading}]`).allInnerTexts();
const versionInForce = async () => (await shop.call('GET', '/v1/policy/text')).version;

async function write(text) {
  await editor().press('Control+a');
  await page.keyboard.insertText(text);
  await see('Your draft');
}

async function signInAs(person) {
  await link('Sign in with single sign-on').click();
  await page.locator('[name=login]').fill(person);
  await page.locator('[name=password]').fill('any');
  await button('Sign-in').click();
  // The provider asks for consent only the first time.
  await button('Continue').or(button('Sign out')).waitFor();
  if (!page.url().startsWith(url)) await button('Continue').click();
  await see(`${person}@example.com`, page.getByRole('banner'));
}

test('"fleetmend login" signs in once its code is typed in the console', async () => {
  const { running, link: address, userCode } = await beginLogin(url, scratchFolder());
  await visit(new URL(address).searchParams.get('next'));
  await signInAs('dev');
  await page.getByLabel('The code that your terminal shows').fill(userCode);
  await button('Sign the terminal in').click();
  await see('Go back to your terminal');
  expect([await running.exited, running.output]).toEqual([0, expect.stringContaining('You are user:dev@example.com')]);
});

describe('the policy', () => {
  test('has an editor that only its page loads, and the first page is under 150 KiB', async () => {
    const parts = () => page.asked.filter((each) => each.includes('/assets/part-'));
    await open('/');
    await see('Sign out');
    const bytes = await bytesOfFiles(page);
    expect([parts(), bytes > 10_000, bytes < 150 * 1024]).toEqual([[], true, true]);
    await page.route('**/assets/part-*', (route) => route.abort(), { times: 1 });
    await link('Policy').click();
    await button('Reload the page').click();
    await see('graceSeconds', editor());
    expect((await fetch(url)).headers.get('content-security-policy')).not.toContain('unsafe');
  });

  test.each([
    ['light', { width: 1360, height: 900 }],
    ['dark', { width: 360, height: 740 }],
  ])('names and marks the lines that "policy check" gives, by keyboard, in %s', async (colorScheme, viewport) => {
    const text = '# Mine\nrules:\n  - action: auto\n  - action: otto\n    mach: { name: "a" }\n';
    const file = policyFile(text);
    const ofCheck = await (async () => readPolicy(file))().catch(linesOfError);
    await open('/policy', { colorScheme, viewport });
    await write(text);
    await button('Line 5').waitFor();
    const shown = await page.getByRole('list', { name: 'Mistakes' }).getByRole('listitem').allTextContents();
    expect(shown.map((each) => each.replace(/^Line (\d+)/, `${file}:$1:`))).toEqual(ofCheck);
    await page.locator('.cm-lintRange-error').first().waitFor();
    expect(await page.locator('.cm-line:has(.cm-lintRange-error)').allTextContents()).toEqual(
      text.split('\n').slice(3, 5),
    );
    expect(await violationsOn(page)).toEqual([]);
    await button('Dry run').click();
    await see('the draft has a mistake');

    await editor().press('Tab');
    await page.keyboard.press('Enter');
    for (const key of ['Backspace', 'Backspace', 'Backspace', 'Backspace']) await page.keyboard.press(key);
    await page.keyboard.type('never');
    await see('action: never', editor());
    await gone('Line 4');
    await gone('the draft has a mistake');
  });

  test('is never applied on a stale dry run, and afterwards says what it released', async () => {
    const before = await versionInForce();
    await open('/policy');
    await write(autoIn('till'));
    await button('Dry run').click();
    await see('No waiting incident would change');
    await arrive('till', 'first');
    await button('Review and apply').click();
    await see('1 waiting incident would change, and 1 of them would be repaired with nobody asked', dialog());
    await see('The group shop-devs loses approve for the team shop.', dialog());
    await arrive('till', 'second');
    await button('Apply it').click();
    await see('Nothing was applied, because it would now do more', dialog());
    await see('till/second', dialog());
    expect([await versionInForce(), await violationsOn(page)]).toEqual([before, []]);
    await button('Apply it').click();
    await see(new RegExp(`applied, as version ${before + 1}.*It released 2 incidents.*till/second`));
    await see(`In force: version ${before + 1}`);

    await shop.call('PUT', '/v1/policy', POLICY);
    await page.evaluate('dispatchEvent(new Event("focus"))');
    await gone('The policy was applied');
  });

  test('is not applied over a newer one, until its writer says so', async () => {
    await open('/policy');
    await write(`${ACCESS}graceSeconds: 5`);
    await button('Review and apply').click();
    await dialog().waitFor();
    await shop.call('PUT', '/v1/policy', { ...POLICY, graceSeconds: 1 });
    await button('Apply it').click();
    await see('the policy has changed since version', dialog());
    await button('Go back').click();
    await button('Go on with my draft').click();
    await button('Review and apply').click();
    await button('Apply it').click();
    await see('It released nothing');
    expect((await shop.call('GET', '/v1/policy')).graceSeconds).toBe(5);
  });

  test('keeps a draft through a new sign-in, and asks before a version or a closed tab loses it', async () => {
    await shop.call('PUT', '/v1/policy', { ...POLICY, graceSeconds: 2 });
    await visit('/policy');
    await signInAs('root');
    await write('graceSeconds: 4321');
    await shop.call('DELETE', '/v1/sessions/root@example.com');
    await button('Dry run').click();
    await see('Your session has ended');
    await link('Sign in with single sign-on').click();
    await see('4321', editor());

    const older = `Load version ${(await versionInForce()) - 1}`;
    await button(older).click();
    await button('Go back').click();
    await see('4321', editor());
    await button(older).click();
    await button('Replace it').click();
    await see('graceSeconds: 60', editor());
    const asked = page.waitForEvent('dialog');
    await page.close({ runBeforeUnload: true });
    const question = await asked;
    // Chromium can crash if a tab is closed while this question is open.
    await question.dismiss();
    expect(question.type()).toBe('beforeunload');
    await see('graceSeconds: 60', editor());
  });

  test.each(['[', '- ', '{a: '])('that nests %j without end is refused, and the back end lives', async (opening) => {
    expect(await shop.call('POST', '/v1/policy/check', { text: `rules:\n  ${opening.repeat(20_000)}` })).toEqual({
      mistakes: [{ line: 2, message: 'it is nested too deeply' }],
    });
  });

  test("says in a dry run who gains and loses access, and what a team's namespaces become", async () => {
    const { notes } = await shop.call('POST', '/v1/policy/dry-run', {
      access: [{ groups: ['sre'], scope: 'read' }],
      teams: [
        { ...POLICY.teams[0], namespaces: ['shop', 'bank'] },
        { name: 'edge', namespaces: ['*'], clusterLabels: { env: 'dev' }, slack: { approvers: ['U0EDGE'] } },
      ],
    });
    expect(notes.slice(1)).toEqual([
      'The group sre gains read for the whole fleet, and loses admin for the whole fleet.',
      'The Slack member U0EDGE gains approve for the team edge.',
      'The team shop gains bank in every cluster.',
      'The new team edge gains * in clusters labelled env=dev.',
    ]);
  });
});

describe('the audit trail', () => {
  const found = async (fault, token) =>
    (await shop.call('GET', `/v1/audit?fault=${encodeURIComponent(fault)}`, undefined, token)).items.map(
      (entry) => `${entry.fault.target.namespace}/${entry.fault.target.name}`,
    );
  async function reject(namespace, name) {
    const incident = await arrive(namespace, name);
    await shop.call('POST', `/v1/incidents/${incident.id}/reject`, { planHash: incident.plan.hash });
    await announce(shop.ports, incident.id);
    return incident;
  }

  test("names a decision's fault and finds it by name, shows a policy's diff, and keeps to one time zone", async () => {
    await reject('shop', 'checkout');
    await shop.call('PUT', '/v1/policy', { ...POLICY, graceSeconds: 7 });
    await audit(shop.ports, { action: 'rotate', by: 'admin', detail: 'It works until 2030-01-01T00:00:00.000Z.' });
    await open('/audit', { timezoneId: 'Asia/Tokyo' });
    await see('It works until 1 Jan 2030, 09:00.');
    await page.getByText('changed graceSeconds').first().click();
    expect(await page.locator('details[open] :is(.added, .removed)').allTextContents()).toEqual([
      '-graceSeconds: 60\n',
      '+graceSeconds: 7\n',
    ]);
    expect([await page.locator('main').innerHTML(), await violationsOn(page)]).toEqual([
      expect.not.stringMatching(/(?<!datetime=")\d{4}-\d\d-\d\dT/),
      [],
    ]);
    await page.getByLabel('Fault').fill('Checkout');
    await gone('It works until');
    await link('shop/checkout').waitFor();
    expect(await column('Action')).toEqual(['reject']);
  });

  test('shows a team only its own of a name, and reads no entry of another name', async () => {
    const [own, theirs] = [await reject('shop', 'worker'), await reject('bank', 'worker')];
    const { token } = await shop.call('POST', '/v1/tokens', { name: 'shop', scopes: ['read'], team: 'shop' });
    expect([await found('worker'), await found('bank/worker'), await found(own.fingerprint)]).toEqual([
      ['shop/worker', 'bank/worker'],
      ['bank/worker'],
      ['shop/worker'],
    ]);
    expect(await found('worker', token)).toEqual(['shop/worker']);
    for (const hidden of ['bank/worker', theirs.fingerprint, 'no-such-name'])
      expect(await shop.call('GET', `/v1/audit?fault=${hidden}`, undefined, token)).toEqual({ items: [] });

    const { store } = shop.ports;
    let rowsRead = 0;
    const list = async (collection, range) => {
      const rows = await store.list(collection, range);
      rowsRead += rows.items.length;
      return rows;
    };
    shop.ports.store = { ...store, list };
    await found('worker');
    shop.ports.store = store;
    expect(rowsRead).toBe(2);
  });

  test('names the fault in what an earlier release stored', async () => {
    const incident = await arrive('shop', 'old');
    await audit(shop.ports, { action: 'approve', by: 'admin', incident: incident.id }, { at: Date.now(), key: 'old' });
    const { items } = await shop.ports.store.list('backfills', { limit: 1 });
    await shop.ports.store.remove({ collection: 'backfills', id: items[0].id }, items[0].version);
    // A back end remembers for each store that its backfill has finished.
    shop.ports.store = { ...shop.ports.store };
    await runBackfill();
    expect(await found('old')).toEqual(['shop/old']);
  });
});

describe('signing in', () => {
  test.each([
    ['is not answered', (route) => route.abort(), 'Offline.'],
    ['fails', (route) => route.fulfill({ status: 503, json: { detail: 'It is starting.' } }), 'It is starting.'],
  ])('goes on by itself if the first call %s, with its link unspent', async (_, fail, shown) => {
    await open('/clusters', { beforeOpening: (tab) => tab.route('**/v1/me', fail) });
    await see(shown);
    expect(await page.getByLabel('API token').count()).toBe(0);
    await page.unrouteAll();
    await link('lab').waitFor();
  });

  test('keeps the link if it is cancelled at the provider, and asks who it is after a sign-out', async () => {
    await visit('/audit?cluster=lab');
    await link('Sign in with single sign-on').click();
    await page.getByRole('link', { name: 'Cancel' }).click();
    await see('cancelled or refused at the identity provider');
    await signInAs('root');
    expect(page.url()).toBe(`${url}/audit?cluster=lab`);
    await button('Sign out').click();
    await button('Sign in with the token').waitFor();
    await page.reload();
    await signInAs('dev');
  });

  test('says that a link is spent only until the next page', async () => {
    await open('/clusters');
    await link('lab').waitFor();
    await page.goto(`${url}/clusters#link=fml.spent`);
    await button('Use the link').click();
    await see('You are still signed in');
    await link('Audit trail').click();
    await gone('You are still signed in');
  });
});

describe('clusters', () => {
  const register = (name, labels) =>
    registerLocal(shop.ports, { name, server: `https://${name}.example`, mode: 'enforce', labels });

  test('one that was registered a moment ago is "registered already", and a new one is not', async () => {
    await register('fresh', {});
    await open('/add-cluster');
    await page.getByLabel('repository').fill('registry.example/fleetmend');
    await page.getByLabel(/^Name/).fill('fresh');
    await see('fresh is registered already');
    await page.getByLabel(/^Name/).fill('next');
    await see('next is not registered yet');
    await register('next', {});
    await page.evaluate('dispatchEvent(new Event("focus"))');
    await see('next is registered.');
    expect(await page.getByText('registered already').count()).toBe(0);
  });

  test('are found by a whole label, and Back returns to the same place in their list', async () => {
    for (let at = 10; at < 50; at++) await register(`eu-${at}`, { env: at === 10 ? 'prod' : 'production' });
    await open('/clusters?search=env%3Dprod');
    await link('eu-10').waitFor();
    expect(await column('Cluster')).toHaveLength(1);
    await button('Clear').click();
    await link('eu-45').scrollIntoViewIfNeeded();
    const top = await page.evaluate('scrollY');
    await link('eu-45').click();
    await page.getByRole('heading', { name: 'eu-45' }).waitFor();
    await page.waitForFunction(() => scrollY === 0);
    await page.goBack();
    await link('eu-45').waitFor();
    await eventually(async () => (await page.evaluate('scrollY')) === top, 'the same place', 20_000);
    expect(top).toBeGreaterThan(900);
  });

  test('the word that a scan was asked for does not stay', async () => {
    await open('/credentials', { beforeOpening: (tab) => tab.clock.install() });
    await button('Scan all clusters').click();
    await button('Scan').click();
    await see('Asked for a scan');
    await eventually(async () => {
      await page.clock.fastForward(10_000);
      return (await page.getByText('Asked for a scan').count()) === 0;
    });
  });
});
