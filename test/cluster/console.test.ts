import { createServer } from 'node:http';
import { openTab, startBrowser, violationsOn } from '../lab/browser';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { enforcingDirectly, startFleetmend, startForwarder } from '../lab/fleetmend';
import { startGitHub } from '../lab/forges/github';
import { startProvider } from '../lab/oidc';
import { cleanUp, eventually, freePort, listening } from '../lab/processes';
import { startSlack } from '../lab/slack';
import { denial, stageOn, tlsData, typeErrorIn } from '../lab/stage';

const PHONE = { viewport: { width: 360, height: 740 }, colorScheme: 'dark' };
const POLICY = {
  graceSeconds: 0,
  teams: [{ name: 'shop', namespaces: ['shop-*'], groups: ['shop-devs'], scope: 'approve' }],
  rollout: { waves: ['staging', 'prod'].map((env) => ({ name: env, clusterLabels: { env } })), soakSeconds: 3600 },
  slack: { channel: 'C0MAIN' },
};
let browser, fleetmend, staging, prod, slack, github, namespace, page;
let rounds = 0;

beforeAll(async () => {
  const port = await freePort();
  const provider = await startProvider(`http://127.0.0.1:${port}`, {
    dev: { groups: ['shop-devs'] },
    guest: { groups: ['visitors'] },
  });
  [staging, prod, browser, slack, github] = await Promise.all([
    startControlPlane({ name: 'staging' }).then(startFaultProxy),
    startControlPlane({ name: 'prod' }),
    startBrowser(),
    startSlack(),
    startGitHub(),
  ]);
  const env = { ...provider.env, ...slack.env, FLEETMEND_GIT_TOKEN: github.token };
  fleetmend = await startFleetmend(['serve', '--port', String(port)], { env });
  for (const plane of [staging, prod])
    await startForwarder(
      plane.kubeconfig,
      fleetmend.url,
      (await fleetmend.register(plane, { labels: { env: plane.name } })).clusterToken,
    );
});
beforeEach(async () => {
  namespace = `shop-${++rounds}`;
  for (const plane of [staging, prod]) await stageOn(plane).account(await stageOn(plane).namespace(namespace), 'app');
  await fleetmend.call('PUT', '/v1/policy', POLICY);
  staging.intercept = () => undefined;
  page = undefined;
});
afterEach(async () => {
  const { complaints = [], asked = [] } = page ?? {};
  await Promise.all(browser.contexts().map((context) => context.close()));
  expect([complaints, asked.filter((url) => !url.startsWith('http://127.0.0.1:'))]).toEqual([[], []]);
});
afterAll(cleanUp);

async function open(path, { token, ...options } = {}) {
  const link = await fleetmend.call('POST', '/v1/auth/links', {}, token);
  page = await openTab(browser, fleetmend.url + path + link.path.slice(1), options);
}
const button = (name) => page.getByRole('button', { name, exact: true });
const see = (text, within = page) => within.getByText(text).first().waitFor();
const dialog = () => page.getByRole('dialog');
const buttonNames = () => page.getByRole('main').getByRole('button').allInnerTexts();

async function decide(name, confirm, fillIn = () => {}) {
  await button(name).click();
  await fillIn();
  await dialog().getByRole('button', { name: confirm }).click();
  await dialog().waitFor({ state: 'detached' });
}

async function deny(plane, resource = 'pods', where = namespace) {
  await stageOn(plane).warn(where, denial(`${where}/app`, 'list', resource, { namespace: where }));
  return eventually(async () => {
    const incident = await fleetmend.incident(
      { namespace: where, cluster: plane.name, repair: 'rbac' },
      'awaiting-approval',
    );
    return incident.summary.includes(resource) && incident;
  });
}
const grantedIn = async ({ admin }) =>
  (await admin.list('Role', namespace)).flatMap(({ rules }) =>
    rules.flatMap(({ verbs, resources }) => verbs.map((verb) => `${verb} ${resources}`)),
  );

describe('signing in', () => {
  test('by the link that "run" prints works once, and leaves no token where a script could read it', async () => {
    const running = await enforcingDirectly(prod);
    const link = await eventually(() => /signs in once as admin: (\S+)/.exec(running.process.output)?.[1]);
    page = await openTab(browser, link);
    await see('Clusters by health');
    expect([
      page.url(),
      await page.evaluate('document.cookie + JSON.stringify([localStorage, sessionStorage])'),
    ]).toEqual([`${running.url}/`, '[{},{}]']);
    await see('That link has been used', await openTab(browser, link));
    await running.process.stop();
    await see('Offline.');
  });

  test('with a token lasts only as long as that, and a reader gets no button that writes', async () => {
    const { fingerprint } = await deny(staging);
    const { token } = await fleetmend.call('POST', '/v1/tokens', { name: 'reader', scopes: ['read'] });
    page = await openTab(browser, `${fleetmend.url}/faults/${fingerprint}`);
    for (const [typed, shown] of [
      ['wrong', 'unknown or revoked'],
      [token, 'may not list pods'],
    ]) {
      await page.getByLabel('API token').fill(typed);
      await page.keyboard.press('Enter');
      await see(shown);
    }
    const buttons = await buttonNames();
    for (const [path, shown] of [
      ['/', 'Clusters by health'],
      ['/clusters/prod', 'Sources'],
      ['/policy', 'Versions'],
    ]) {
      await page.goto(fleetmend.url + path);
      await see(shown);
      buttons.push(...(await buttonNames()));
    }
    expect(buttons.filter((name) => !/^(Copy|Check now|Dry run|Load)/.test(name))).toEqual([]);
    await fleetmend.call('DELETE', '/v1/tokens/reader');
    await page.getByRole('link', { name: 'Faults' }).click();
    await see('Your session has ended');
  });

  async function singleSignOn(person, url) {
    page = await openTab(browser, url);
    await page.getByRole('link', { name: 'single sign-on' }).click();
    await page.locator('[name=login]').fill(person);
    await page.locator('[name=password]').fill('any');
    await button('Sign-in').click();
    await button('Continue').click();
    // The provider's own pages ask for a web font.
    page.asked.length = 0;
  }

  test("from an alert's link by single sign-on leads to its fault, and a team sees only its own", async () => {
    await stageOn(prod).account(await stageOn(prod).namespace('bank'), 'app');
    const [, theirs] = await Promise.all([deny(staging), deny(prod, 'pods', 'bank')]);
    const { blocks } = await eventually(() => slack.messages.find(({ text }) => text.includes(`${namespace}/app`)));
    await singleSignOn('dev', /"url":"([^"]+)"/.exec(JSON.stringify(blocks))[1]);
    await decide('Approve', 'Approve in staging');
    await see('Approved by user:dev@example.com');
    await page.getByRole('link', { name: 'Overview' }).click();
    await see('Clusters by health');
    expect([await buttonNames(), await page.locator('body').innerText()]).toEqual([
      [],
      expect.not.stringMatching(/bank|Policy/),
    ]);
    await page.goto(`${fleetmend.url}/faults/${theirs.fingerprint}`);
    await see('No such fault');
    await button('Sign out').click();
    await button('Sign in with the token').waitFor();
  });

  test('by a link asks first if someone is signed in, and ends their session', async () => {
    const { token } = await fleetmend.call('POST', '/v1/tokens', { name: 'other', scopes: ['read'] });
    const { path } = await fleetmend.call('POST', '/v1/auth/links', {}, token);
    await open('/no-such-page');
    await see('There is no such page');
    const [{ name, value }] = await page.context().cookies();
    const statusOfFirst = async () =>
      (await fetch(`${fleetmend.url}/v1/me`, { headers: { cookie: `${name}=${value}` } })).status;
    await page.goto(fleetmend.url + path);
    await see('You are signed in as admin', dialog());
    expect(await statusOfFirst()).toBe(200);
    await button('Use the link').click();
    await see('other', page.locator('.who'));
    expect(await statusOfFirst()).toBe(401);
    await page.goto(fleetmend.url + path);
    await button('Use the link').click();
    await see(/That link has been used.*still signed in as other/);
  });

  test('that is refused says why', async () => {
    await singleSignOn('guest', fleetmend.url);
    await see('guest@example.com has no access to fleetmend');
  });
});

describe('one fault', () => {
  test('is approved in part with a reason by keyboard alone, copied, put in a pull request and undone', async () => {
    const git = [
      { provider: 'github', url: github.url, repository: (await github.repository({})).name, path: 'fixes' },
    ];
    await fleetmend.call('PUT', '/v1/policy', { ...POLICY, git });
    const { id, fingerprint } = await deny(staging);
    await open(`/faults/${fingerprint}`, { permissions: ['clipboard-read', 'clipboard-write'] });
    await see('Comes with that');
    const tabTo = async (target) => {
      for (
        let presses = 0;
        presses < 30 && !(await target.evaluate((element) => element === document.activeElement));
        presses++
      )
        await page.keyboard.press('Tab');
    };
    await tabTo(button('Approve'));
    // A key that is held down must not confirm as well.
    for (let presses = 0; presses < 4; presses++) await page.keyboard.press('Enter');
    await tabTo(dialog().getByLabel('get pods'));
    await page.keyboard.press('Space');
    await tabTo(dialog().getByLabel('Reason'));
    await page.keyboard.type('It only lists\n');
    await see('What changed');
    expect(await grantedIn(staging)).toEqual(['list pods', 'watch pods']);
    expect(await page.evaluate('document.activeElement.className')).toBe('card');

    await page.getByText('As YAML').click();
    await page.getByRole('button', { name: 'Copy the lasting fix' }).click();
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe(
      (await fleetmend.call('GET', `/v1/incidents/${id}`)).fix.yaml,
    );
    await decide('Open a pull request', 'Open it');
    await page.getByRole('link', { name: 'Pull request, open' }).waitFor();
    await page.goto(`${fleetmend.url}/patches?namespace=${namespace}`);
    await page.getByRole('link', { name: `${namespace}/app` }).click();
    await decide('Undo', 'Undo in staging');
    await see(/^Undone for admin\./);
    expect(await grantedIn(staging)).toEqual([]);
    await page.getByRole('main').getByRole('link', { name: 'Audit trail' }).click();
    await see('It only lists');
    const actions = await page.locator('td[data-label=Action]').allInnerTexts();
    expect([actions.at(-1), actions.includes('undo')]).toEqual(['approve', true]);
  });

  test('whose plan changes on screen is not approved until it has been read again', async () => {
    const { fingerprint } = await deny(staging);
    await open(`/faults/${fingerprint}`);
    await button('Approve').click();
    // The page does not hear of the change before the press, so only the back end can stop it.
    await page.route('**/v1/incidents?*', () => {});
    await deny(staging, 'secrets');
    await dialog().getByRole('button', { name: 'Approve in staging' }).click();
    await see('Its plan is not the one that was named', dialog());
    await page.unrouteAll();
    await page.evaluate('dispatchEvent(new Event("online"))');
    await see('The plan has changed since you opened this', dialog());
    expect(await dialog().getByRole('button', { name: 'Approve in staging' }).isDisabled()).toBe(true);
    await page.keyboard.press('Escape');
    await see('The plan changed while this page was open');
    expect([await button('Approve').count(), await grantedIn(staging)]).toEqual([0, []]);
    await button('I have read the new plan').click();
    await decide('Approve', 'Approve in staging');
    await see('What changed');
    expect(await grantedIn(staging)).toContain('list secrets');
  });

  test('is cancelled while its run is held up, and rechecked after a fix by hand', async () => {
    await stageOn(staging).warn(namespace, `secret ${namespace}/db not found`);
    const [{ fingerprint }, missing] = await Promise.all([
      deny(staging),
      fleetmend.incident({ namespace, name: 'db' }, 'needs-human'),
    ]);
    staging.intercept = ({ method, path, isDryRun }) =>
      method === 'POST' && !isDryRun && path.endsWith('/roles') && { status: 503 };
    await open(`/faults/${fingerprint}`);
    await decide('Approve', 'Approve in staging');
    await decide('Cancel the repair', 'Cancel the repair in staging');
    await see('Cancelled by admin');
    await page.goto(`${fleetmend.url}/faults/${missing.fingerprint}`);
    await stageOn(staging).secret(namespace, 'db', {});
    await button('Recheck').click();
    await see('What was wrong');
    expect([await grantedIn(staging), page.asked.some((url) => url.endsWith(`${missing.id}/recheck`))]).toEqual([
      [],
      true,
    ]);
  });

  test('in two clusters shows how they differ, then its waves, and is stopped and rejected', async () => {
    const [{ fingerprint }] = await Promise.all([deny(staging), deny(prod), deny(prod, 'services')]);
    await open(`/faults/${fingerprint}?cluster=staging`);
    await see('Also grants list services');
    expect(await button('Approve in 2 clusters').count()).toBe(0);
    await deny(staging, 'services');
    await button('I have read the new plan').click();
    await decide('Approve in 2 clusters', 'Approve in 2 clusters');
    await see('The next wave begins at');
    expect((await page.locator('.waves li').allInnerTexts()).map((text) => text.replace(/\s+/g, ' '))).toEqual([
      'staging Repaired 1 staging',
      'prod Waits for its wave 1 prod',
    ]);
    expect(await violationsOn(page)).toEqual([]);
    await decide('Stop the rollout', 'Stop it');
    await see('Stopped');
    await page.getByRole('region', { name: 'In 2 clusters' }).getByRole('link', { name: 'prod' }).click();
    await see('What is wrong in prod');
    await decide('Reject', 'Reject in prod', () => dialog().getByLabel('Reason').fill('Not in prod'));
    await see('Rejected by admin. Reason: "Not in prod"');
    expect([(await grantedIn(staging)).length, await grantedIn(prod)]).toEqual([6, []]);
  });
});

test('a patch is shown as it is now, and what our own undo deleted is not blamed on anyone', async () => {
  const { id } = await fleetmend.approve(await deny(staging));
  const [{ metadata, rules }] = await staging.admin.list('Role', namespace);
  await staging.admin.patch('Role', namespace, metadata.name, { rules: [{ ...rules[0], resources: ['nodes'] }] });
  await open(`/patches?namespace=${namespace}`);
  await page.getByRole('row', { name: /Someone changed it.*Checked just now/ }).waitFor();
  await page.goto(`${fleetmend.url}/faults/${id}`);
  await decide('Undo', 'Undo in staging');
  await see('Not all taken back');
  await see('Taken back by fleetmend');
  const objects = await page.getByRole('region', { name: 'Its patch' }).locator('li').allInnerTexts();
  expect(objects.map((text) => text.replace(/\s+shop\S+\s+/, ': '))).toEqual([
    'Role: Changed by someone else',
    'RoleBinding: Taken back by fleetmend',
  ]);
  await page.route('**/v1/incidents?*', () => {});
  await see('The back end is slow to answer. What it shows may be out of date.');
});

test('a cluster is paused, set to observe, and added', async () => {
  await open('/clusters?search=env%3Dprod');
  await page.getByRole('link', { name: 'prod', exact: true }).click();
  await decide('Pause repairs here', 'Pause');
  await decide('Switch to observe', 'Switch it');
  expect(await fleetmend.call('GET', '/v1/clusters/prod')).toMatchObject({ paused: true, mode: 'observe' });
  await decide('Resume repairs here', 'Resume');
  await decide('Switch to enforce', 'Switch it');

  await page.goto(`${fleetmend.url}/add-cluster`);
  await page.getByLabel('repository').fill('registry.example:5000/fleetmend');
  await page.getByLabel('Labels').fill('env=edge, region=eu');
  await page.getByLabel(/^Name/).fill('edge; reboot');
  await see('Use letters, digits');
  expect(await page.locator('pre').count()).toBe(0);
  await page.getByLabel(/^Name/).fill('edge');
  await see('fleetmend cluster add edge --image registry.example:5000/fleetmend --label env=edge --label region=eu');
  await fleetmend.call('PUT', '/v1/clusters/edge', { connection: 'agent' });
  await see('edge is registered.');
});

test('text from a cluster stays text, and no other page can frame the console', async () => {
  const markup = '<img src=x onerror=alert(1)>';
  await prod.admin.create({
    kind: 'RoleBinding',
    metadata: { namespace, name: markup },
    roleRef: { kind: 'Role', name: '<b>gone' },
    subjects: [{ kind: 'ServiceAccount', namespace, name: 'app' }],
  });
  await stageOn(prod).warn(namespace, denial(`${namespace}/app`, 'list', 'pods', { namespace }));
  await open(`/faults/${(await fleetmend.incident({ namespace, repair: 'rbac' }, 'awaiting-approval')).fingerprint}`);
  await see(markup);
  expect(await page.locator('img').count()).toBe(0);
  await expect(page.evaluate('document.body.innerHTML = "<i>"')).rejects.toThrow('TrustedHTML');
  await eventually(() => page.complaints.splice(0).length > 0);

  const framer = createServer((_, response) =>
    response.setHeader('content-type', 'text/html').end(`<iframe src="${fleetmend.url}"></iframe>`),
  );
  const framing = await openTab(browser, `http://127.0.0.1:${await listening(framer)}`);
  expect(framing.frames().map((frame) => frame.url())).not.toContain(`${fleetmend.url}/`);
});

test.each([
  ['wide and light', {}],
  ['on a phone and dark', PHONE],
])('%s, axe finds nothing serious on any screen, and none is wider than the window', async (_, options) => {
  await stageOn(prod).secret(namespace, 'tls', await tlsData());
  await stageOn(prod).warn(namespace, typeErrorIn(namespace, 'tls'));
  const [{ fingerprint }] = await Promise.all([
    deny(staging),
    deny(prod),
    fleetmend.incident({ namespace, name: 'tls' }, 'repaired'),
  ]);
  const problems = [];
  async function look(screen) {
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    const isTooWide = await page.evaluate('document.documentElement.scrollWidth > innerWidth');
    problems.push(
      ...[...(await violationsOn(page)), ...(isTooWide ? ['is too wide'] : [])].map(
        (problem) => `${screen}: ${problem}`,
      ),
    );
  }
  await open('/', options);
  await page.getByRole('img', { name: /Repairs [1-9]/ }).waitFor();
  for (const path of [
    '/',
    '/faults',
    '/faults?cluster=none',
    '/clusters',
    '/clusters/prod',
    '/add-cluster',
    '/patches',
    '/credentials',
    '/audit?cluster=prod',
    '/policy',
    `/faults/${fingerprint}`,
  ]) {
    await page.goto(fleetmend.url + path);
    await page.locator('h1').waitFor();
    await look(path);
  }
  await button('Approve in 2 clusters').click();
  await look('the dialog');
  await page.keyboard.press('Escape');
  await button('Sign out').click();
  await button('Sign in with the token').waitFor();
  await look('signing in');
  expect(problems).toEqual([]);
});
