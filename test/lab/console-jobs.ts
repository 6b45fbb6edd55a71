import { recognise } from '../../shared/findings/recognise';
import { openTab } from './browser';
import { eventually } from './processes';
import { denial, stageOn } from './stage';

const ACCESS = [{ groups: ['sre'], scope: 'admin' }];

/** Makes the faults that `doMainJobs` works on: in `namespace`, the accounts `web` and `worker` may not list pods. */
export async function stageMainJobs({ api, plane, clusterToken, namespace }) {
  const stage = stageOn(plane);
  await api.call('PUT', '/v1/policy', { graceSeconds: 0, access: ACCESS });
  await stage.namespace(namespace);
  const findings = [];
  for (const name of ['web', 'worker']) {
    await stage.account(namespace, name);
    const [{ fact }] = recognise(denial(`${namespace}/${name}`, 'list', 'pods', { namespace }));
    findings.push({ series: `${namespace}-${name}`, total: 1, fact, origin: { source: 'events', namespace } });
  }
  await api.call('POST', '/v1/findings', { version: 1, findings, clusterUid: await stage.clusterUid() }, clusterToken);
  for (const name of ['web', 'worker']) await api.incident({ namespace, name }, 'awaiting-approval');
}

/**
 * The console's main jobs, done as a person would: by roles and visible names. The provider must know `root`, in the group
 * sre. It returns the page, still signed in.
 */
export async function doMainJobs({ browser, url, plane, namespace }) {
  const page = await openTab(browser, url);
  const button = (name) => page.getByRole('button', { name, exact: true }).first();
  const link = (name) => page.getByRole('link', { name, exact: true }).first();
  const see = (text) => page.getByText(text).first().waitFor();
  async function confirm(name, answer) {
    await button(name).click();
    await page.getByRole('dialog').getByRole('button', { name: answer }).click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  }
  async function expectGrantsFor(...accounts) {
    const bound = async () =>
      (await plane.admin.list('RoleBinding', namespace)).map(({ subjects }) => subjects[0].name);
    await eventually(async () => String(await bound()) === String(accounts), `grants for just [${accounts}]`);
  }

  await link('Sign in with single sign-on').click();
  await page.getByPlaceholder('Enter any login').fill('root');
  await page.getByPlaceholder('and password').fill('any');
  await button('Sign-in').click();
  await button('Continue').click();
  await see('root@example.com');

  await link('Faults').click();
  await page.getByLabel('Search').fill(`${namespace}/web`);
  await page
    .getByRole('row')
    .filter({ hasText: `${namespace}/web` })
    .getByRole('link')
    .first()
    .click();
  await confirm(/^Approve/, /^Approve/);
  await expectGrantsFor('web');
  // A page that a slow back end has answered waits up to a minute before it asks again.
  await eventually(async () => {
    await page.reload();
    await page
      .getByRole('heading', { name: `${namespace}/web` })
      .first()
      .waitFor();
    return button(/^Undo/).isVisible();
  }, 'a button to undo it');
  await confirm(/^Undo/, /^Undo/);
  await expectGrantsFor();

  await link('Clusters').click();
  await link(plane.name).click();
  await confirm('Pause repairs here', 'Pause');

  await link('Policy').click();
  await page.getByRole('textbox', { name: 'The policy, in YAML' }).press('Control+a');
  const rules = [{ match: { namespace, name: 'worker' }, action: 'auto' }];
  await page.keyboard.insertText(JSON.stringify({ graceSeconds: 0, access: ACCESS, rules }));
  await confirm('Review and apply', 'Apply it');
  await see(new RegExp(`It released 1 incident.*${namespace}/worker`));

  // The repair that the policy released waits for the pause to end.
  await link(`${namespace}/worker`).click();
  await see(/paused.* by user:root@example.com/i);
  await expectGrantsFor();
  await link('Clusters').click();
  await link(plane.name).click();
  await confirm('Resume repairs here', 'Resume');
  await expectGrantsFor('worker');

  await link('Audit trail').click();
  await page.getByLabel('Fault').fill(`${namespace}/web`);
  await page.getByRole('row', { name: new RegExp(`root@example.com approve ${namespace}/web`) }).waitFor();
  return page;
}
