import { incidents } from '../../shared/domain/incident/stored';
import { HOUR, MINUTE } from '../../shared/util/time';
import { openTab, startBrowser, violationsOn } from '../lab/browser';
import { deniedRights, missingKey, paperFleet, WAVES } from '../lab/paper-fleet';
import { cleanUp } from '../lab/processes';

// The console's faults in a real browser, against the real handlers and store. No cluster is needed for how they are shown.

const CLUSTERS = ['staging-eu', 'prod-eu', 'prod-us'];
const GIT = [{ provider: 'github', repository: 'example/manifests', path: 'fixes', match: { name: 'in-git' } }];
let fleet, url, page;

beforeAll(async () => {
  fleet = await paperFleet(CLUSTERS, { rollout: WAVES, git: GIT }, HOUR);
  // The oldest and most urgent, which a list in order of id or of time would lose.
  await fleet.run(await fleet.approve(await fleet.add('prod-eu', deniedRights('old/urgent'))), { failure: 'Refused.' });
  fleet.skip(HOUR);
  await fleet.beat();
  url = await fleet.serve();
  const { path } = await fleet.call('POST', '/v1/auth/links', {});
  page = await openTab(await startBrowser(), url + path, { timezoneId: 'Asia/Tokyo' });
  await page.locator('h1').waitFor();
});
afterEach(async () => {
  await page.unrouteAll({ behavior: 'ignoreErrors' });
  expect(page.complaints).toEqual([]);
});
afterAll(cleanUp);

/** Goes to a page as a link does, without loading the console again. */
const go = (path) =>
  page.evaluate((to) => {
    history.pushState(null, '', to);
    dispatchEvent(new PopStateEvent('popstate'));
  }, path);
const refresh = () => page.evaluate('dispatchEvent(new Event("online"))');
const button = (name) => page.getByRole('button', { name, exact: true });
const card = (name) => page.getByRole('region', { name });
const dialog = () => page.getByRole('dialog');
const see = (text, within = page) => within.getByText(text).first().waitFor();
const textsOf = async (locator) => (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
const actions = () => textsOf(page.locator('.actions button'));
const rowOf = (name) => page.getByRole('row').filter({ hasText: name });

async function open({ id }) {
  await go(`/faults/${id}`);
  await see(id, card('Details'));
}

async function confirm(name) {
  await dialog().getByRole('button', { name }).click();
  await dialog().waitFor({ state: 'detached' });
}

test('a fault in three clusters leads with its workload, draws its chain, and has one main action', async () => {
  const [first] = await fleet.addEverywhere(deniedRights('shop/in-git', ['list secrets']));
  await open(first);
  expect(await page.locator('h1').innerText()).toBe('Deployment shop/in-git keeps crashing');
  expect(await textsOf(page.locator('.chain li'))).toEqual([
    'Deployment shop/in-git 0 of 3 pods work Affected',
    'runs as ServiceAccount shop/in-git',
    'gets its rights from Role shop/in-git Lacks a rule Broken here',
    'should give Right list secrets in shop Denied Affected',
  ]);
  expect([await textsOf(page.locator('main .primary')), await actions()]).toEqual([
    ['Approve in 3 clusters'],
    ['Approve in 3 clusters', 'Open a pull request', 'Snooze', 'Reject', 'Recheck'],
  ]);
  expect(await textsOf(card('Lasting fix').locator('.diff .added'))).toContain('+ - secrets');
  expect(await card('Lasting fix').getByText('kind: RoleBinding').isVisible()).toBe(false);
  await page.setViewportSize({ width: 360, height: 740 });
  expect([await violationsOn(page), await page.evaluate('document.documentElement.scrollWidth')]).toEqual([[], 360]);
  await page.setViewportSize({ width: 1360, height: 900 });
});

test('its pods are seen to recover, and the undo dialog says what goes', async () => {
  const incident = await fleet.run(await fleet.approve(await fleet.add('prod-eu', deniedRights('shop/cart'))), {
    working: 1,
  });
  await open(incident);
  await see('Waits for its pods');
  await see('1 of 3 pods are ready', page.getByRole('list', { name: 'Workloads' }));
  await fleet.seePods(incident, 3);
  await refresh();
  await see('Deployment shop/cart works again');
  await see('Before the repair: ServiceAccount shop/cart may not');
  await see('The run started. Approved by admin.', card('History'));
  expect(await page.locator('.pods .good').count()).toBe(3);
  await button('Undo').click();
  expect(await textsOf(dialog().locator('tbody tr'))).toEqual(
    ['Role', 'RoleBinding'].map((kind) => expect.stringMatching(`^${kind} shop/\\S+ In place Does not exist$`)),
  );
  await page.keyboard.press('Escape');
});

test('a deleted patch is not shown as in place, in the list or on its page', async () => {
  const incident = await fleet.run(await fleet.approve(await fleet.add('prod-eu', deniedRights('drift/web'))));
  const standings = { [incident.runs[0].id]: ['deleted', 'in-place'] };
  await fleet.apply(incident.id, { type: 'reviewed', review: { standings } });
  await go('/patches?namespace=drift');
  await see('Someone deleted it', rowOf('drift/web'));
  await see('Checked just now', rowOf('drift/web'));
  await open(incident);
  await see('Patch deleted or changed');
  await see('Deleted by someone else', card('Its patch'));
});

test('a soak and a pause show wherever something waits on them, in local time, and with no commands', async () => {
  const members = await fleet.addEverywhere(deniedRights('search/indexer'));
  await fleet.call('POST', '/v1/pause', { cluster: 'prod-us', reason: 'An upgrade' });
  await open(members[0]);
  await button('Approve in 3 clusters').click();
  await see(/Repairs were paused in prod-us by admin, at .* Reason: "An upgrade"/, dialog());
  await confirm('Approve in 3 clusters');
  await fleet.advance();
  await fleet.run(members[0]);
  await fleet.advance();

  await open(members[2]);
  await see('Soaking');
  expect([await textsOf(card('In 3 clusters').locator('li')), await textsOf(page.locator('.waves .badges'))]).toEqual([
    ['prod-eu Waits for its wave', 'prod-us Paused', 'staging-eu Repaired'],
    ['Repaired 1', 'Paused 1 Waits for its wave 1'],
  ]);
  const { waitsFor } = (await fleet.show(members[2])).next;
  const soakEnd = new Date(waitsFor.find(({ code }) => code === 'soak').until);
  const text = await page.getByRole('main').innerText();
  expect(text).toContain(soakEnd.toLocaleTimeString('en-GB', { timeZone: 'Asia/Tokyo', timeStyle: 'short' }));
  expect(text).not.toMatch(/\dT\d\d:|fleetmend (rollout|incident|cluster)/);

  await open(members[1]);
  expect(await actions()).toEqual(expect.arrayContaining(['Repair now, ahead of its wave', 'Cancel the repair']));
  await go('/');
  await see('Repairs are paused in 1.', card('Clusters by health'));
  await go('/faults?status=paused');
  await see('Paused in prod-us', rowOf('search/indexer'));
  await go('/faults?search=indexer');
  await see('Repaired', rowOf('search/indexer'));
  await see('Paused in prod-us', rowOf('search/indexer'));
  expect(await textsOf(rowOf('search/indexer').locator('.badge'))).toEqual([
    'Paused 1',
    'Waits for its wave 1',
    'Repaired 1',
  ]);
  await go('/faults?status=needs-approval');
  await rowOf('shop/in-git').waitFor();
  expect(await rowOf('search/indexer').count()).toBe(0);
  await go('/clusters/prod-us');
  await see(/Repairs are paused here, by admin, .* Reason: An upgrade/);
  await button('Resume repairs here').click();
  await confirm('Resume');
  await page.getByText('Repairs are paused').waitFor({ state: 'detached' });
});

test('a rollout whose last cluster fails is not done, and a row under a filter leads to a cluster that matches', async () => {
  const members = await fleet.addEverywhere(deniedRights('billing/invoices'), CLUSTERS.slice(1));
  const { id } = await fleet.approveAll(members);
  await fleet.run(members[0]);
  await fleet.advance();
  await fleet.run(members[1], { failure: 'A webhook refused it.' });
  expect((await fleet.call('GET', `/v1/rollouts/${id}`)).phase).toBe('done');
  await go('/faults?status=repaired');
  await rowOf('billing/invoices').getByRole('link').click();
  await see('What was wrong in prod-eu');
  await see('1 cluster of 2 is not repaired: prod-us', card('Rollout'));
  expect(await textsOf(card('Rollout').locator('.card-head .badge'))).toEqual(['Not repaired everywhere']);
});

test('the approval dialog ticks just what will be granted', async () => {
  const incident = await fleet.add(
    'prod-eu',
    deniedRights('shop/vault', ['list secrets', 'get secrets db', 'list pods']),
  );
  await open(incident);
  await button('Approve').click();
  await dialog()
    .getByLabel(/^list secrets/)
    .uncheck();
  await see('Risks of the whole plan', dialog());
  await page.setViewportSize({ width: 360, height: 500 });
  const { y, height } = await button('Approve in part in prod-eu').boundingBox();
  expect(y + height).toBeLessThan(500);
  await page.setViewportSize({ width: 1360, height: 900 });
  const ticked = await textsOf(dialog().locator('label:has(:checked) code'));
  await confirm('Approve in part in prod-eu');
  await fleet.run(incident);
  const { rights } = (await fleet.show(incident)).plan;
  expect([ticked.sort(), rights.map(({ description }) => description).sort()]).toEqual([
    ['get pods', expect.stringMatching(/^get secrets.* "?db/), 'list pods', 'watch pods'],
    ticked,
  ]);
});

test('a fault with no plan is snoozed and not rejected, in a group or one cluster, and says why it has no pull request', async () => {
  const members = await fleet.addEverywhere(missingKey('billing/ledger'));
  await open(members[0]);
  expect([await actions(), await textsOf(page.locator('.chain b'))]).toEqual([
    ['Recheck in 3 clusters', 'Snooze'],
    ['billing/ledger', 'billing/db', 'password'],
  ]);
  await see(/No pull request can be opened.*Secret's value.*Make the change yourself/, card('Lasting fix'));
  await button('Snooze').click();
  await dialog().getByLabel('For how long').selectOption('7d');
  await dialog().getByLabel('Reason').fill('The vendor is away');
  await confirm('Snooze in 3 clusters');
  await fleet.advance();
  await refresh();
  await see(/Snoozed by admin until .*"The vendor is away"/, card(/What is wrong/));
  const { snooze } = await fleet.show(members[2]);
  expect(Date.parse(snooze.until) - Date.parse(snooze.at)).toBe(7 * 24 * HOUR);

  await button('End the snooze').click();
  for (const cluster of ['prod-eu', 'prod-us']) await dialog().getByLabel(cluster).uncheck();
  await confirm('End the snooze in staging-eu');
  await go('/faults?search=ledger');
  await see('Needs a person', rowOf('billing/ledger'));
  expect(await textsOf(rowOf('billing/ledger').locator('.badge'))).toEqual(['Needs a person 1', 'Snoozed 2']);
});

test('a pull request that its forge holds up says why', async () => {
  const incident = await fleet.add('prod-eu', deniedRights('media/in-git'));
  await open(incident);
  await button('Open a pull request').click();
  await confirm('Open it');
  await see('Its pull request is being opened.');
  const problem = 'A call to the forge failed, and fleetmend keeps trying.';
  await incidents.amend(fleet.ports, incident.id, ({ pullRequest }) => ({ pullRequest: { ...pullRequest, problem } }));
  await refresh();
  await see(`Its pull request has not been opened yet. ${problem}`);
});

test.each([
  ['is accepted', () => {}, '"Approve in prod-eu" was accepted.'],
  ['is refused', ({ id }) => fleet.call('POST', `/v1/incidents/${id}/reject`, {}), /failed. Cannot approve/],
])('going back from a slow approval still shows that it %s, on another page too', async (outcome, meanwhile, shown) => {
  const incident = await fleet.add('prod-eu', deniedRights(`slow/${outcome.slice(3)}`));
  await open(incident);
  const held = new Promise((resolve) => page.route('**/approve', resolve));
  await button('Approve').click();
  await dialog().getByRole('button', { name: 'Approve in prod-eu' }).click();
  const request = await held;
  await button('Go back').click();
  await see('was sent already');
  await go('/patches');
  await meanwhile(incident);
  await request.continue();
  await see(shown);
  await button('Dismiss').click();
});

test("a group's approval stops at a rejection that came while it was open", async () => {
  const members = await fleet.addEverywhere(deniedRights('shop/mailer'));
  await open(members[1]);
  await button('Approve in 3 clusters').click();
  await fleet.call('POST', `/v1/incidents/${members[0].id}/reject`, {});
  await refresh();
  await see('It has changed in staging-eu since you opened this', dialog());
  await page.keyboard.press('Escape');
  await button('Approve in 2 clusters').click();
  await see('It was rejected in staging-eu', dialog());
  await page.keyboard.press('Escape');
  await open(members[0]);
  await button('Approve in staging-eu').or(button('Approve')).click();
  await see(/Rejected by admin on \d+ \w+ \d{4} \(UTC\)/, dialog());
  await page.keyboard.press('Escape');
});

test('a cluster whose agent only observes is not shown as enforcing, and a warning goes with its cause', async () => {
  const limits = { summary: 'it only observes', digest: 'one', onlyObserves: true };
  const poll = { version: 1, type: 'poll', agent: { version: '1.0.0', repairs: [], limits }, busy: [], room: 0 };
  await fleet.call('POST', '/v1/agent', poll, fleet.agentTokens.get('staging-eu'));
  await go('/clusters?mode=observe');
  await see("Observe By its agent's limits", rowOf('staging-eu'));
  await page.setViewportSize({ width: 700, height: 740 });
  await go('/clusters');
  const linesOf = (element) => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return new Set([...range.getClientRects()].map(({ bottom }) => Math.round(bottom))).size;
  };
  expect(await rowOf('prod-eu').getByText('Enforce', { exact: true }).evaluate(linesOf)).toBe(1);
  await page.setViewportSize({ width: 1360, height: 900 });
  await go('/clusters?mode=observe');
  await rowOf('prod-eu').waitFor({ state: 'detached' });
  await rowOf('staging-eu').waitFor();
  expect([await page.getByRole('row').count(), (await fleet.call('GET', '/v1/fleet')).enforcing]).toEqual([2, 2]);

  await go('/clusters/prod-eu');
  await button('Switch to observe').click();
  await confirm('Switch it');
  await see('undo is refused until prod-eu is enforced again');
  await fleet.call('PATCH', '/v1/clusters/prod-eu', { mode: 'enforce' });
  await refresh();
  await page.getByText('undo is refused').waitFor({ state: 'detached' });
});

test('among 230 faults the most urgent come first, and any is found by its words or its id', async () => {
  for (let at = 0; at < 230; at++) await fleet.add(CLUSTERS[at % 3], missingKey(`many/app-${at}`, `login-${at}`));
  fleet.skip(MINUTE);
  const wanted = await fleet.add('prod-us', missingKey('rare/app'));
  await go('/');
  await see(/The 8 most urgent of 2[34]\d faults/);
  expect((await textsOf(card('Needs a person now').locator('.row-link'))).slice(0, 2)).toEqual([
    'Deployment billing/invoices keeps crashing',
    'Deployment old/urgent keeps crashing',
  ]);

  await go('/faults');
  await page.getByLabel('Search').waitFor();
  await page.keyboard.press('/');
  await page.keyboard.type('denied old');
  await page.getByLabel('State').selectOption('failed');
  await page.waitForURL(/search=denied\+old/);
  await page.reload();
  await see('1 fault.');
  expect([await rowOf('old/urgent').count(), await page.getByLabel('State').inputValue()]).toEqual([1, 'failed']);
  await go(`/faults?search=${wanted.id}`);
  await rowOf('rare/app').getByRole('link').click();
  await see('What is wrong in prod-us');
  await go('/faults/rare');
  await page.getByRole('link', { name: 'Search for it' }).click();
  await rowOf('rare/app').waitFor();
});

test("a list's warning is shown beside its rows", async () => {
  await page.route('**/v1/groups?*', async (route) => {
    const json = await (await route.fetch()).json();
    await route.fulfill({ json: { ...json, warnings: ['Not all were searched.'] } });
  });
  await go('/faults?search=urgent');
  await see('Not all were searched.');
  await rowOf('old/urgent').waitFor();
});

test('each count of credentials is that of the list that it opens, and days say that they are in UTC', async () => {
  const counts = { total: 9, expired: 2, expiring: 3, unused: 0, stale: 0 };
  const summary = { ...counts, teams: [counts], timeline: [], unread: [] };
  const token = {
    kind: 'Secret',
    name: 'ci',
    holds: 'account-token',
    usage: 'unused',
    users: [],
    lastUsedOn: '2026-01-31',
  };
  await page.route('**/v1/credentials/summary*', (route) => route.fulfill({ json: summary }));
  await page.route('**/v1/credentials?*', (route) =>
    route.fulfill({ json: { items: [{ ...token, cluster: 'prod-eu' }] } }),
  );
  await go('/credentials');
  await see('Last used on 31 Jan 2026 (UTC)');
  await see('Counted by the day in UTC.');
  expect(await textsOf(page.locator('.tiles a[href*=soon]'))).toEqual(['5 Expired, or due in 30 days']);
});
