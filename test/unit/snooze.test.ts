import { slackChat } from '../../shared/adapters/http/slack';
import { clear, raise } from '../../shared/domain/alerts/raise';
import { applyEvent } from '../../shared/domain/incident/apply-event';
import { incidents } from '../../shared/domain/incident/stored';
import { said } from '../../shared/domain/timeline/reasons';
import { move } from '../../shared/domain/timeline/timeline';
import { cleanUp } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { ROUTING_KEY, startPagerDuty, startTeams, startWebhook, WEBHOOK_SECRET } from '../lab/sinks';
import { BOT_TOKEN, buttonsOf, pressOf, SIGNING_SECRET, signed, startSlack } from '../lab/slack';
import { storeCluster, storeFault } from '../lab/stored-faults';
import { gatewayEvent } from '../lab/workshop';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
let shop, hook, pager, teams, slack;

beforeEach(async () => {
  const now = () => shop.ports.now();
  [hook, pager, teams, slack] = await Promise.all(
    [startWebhook, startPagerDuty, startTeams, startSlack].map((start) => start(now)),
  );
  shop = await offlineWorkshop({
    env: { FLEETMEND_SINK_AUDIT: WEBHOOK_SECRET, FLEETMEND_SINK_PAGER: ROUTING_KEY, FLEETMEND_SINK_CHAT: teams.url },
    slack: async () => ({ chat: slackChat(BOT_TOKEN, slack.url), signingSecret: SIGNING_SECRET }),
  });
  shop.stopClock();
  const match = { repair: ['missing-secret', 'flood'] };
  await shop.policy({
    slack: { approvers: ['U0ONCALL'], routes: [{ match: { repair: 'missing-secret' }, channel: 'C0MAIN' }] },
    teams: [{ name: 'shop', namespaces: ['shop'] }],
    sinks: [
      { name: 'audit', type: 'webhook', url: hook.url, match },
      { name: 'pager', type: 'pagerduty', url: pager.url, match },
      { name: 'chat', type: 'teams', match },
    ],
  });
  for (const [name, env] of [
    ['eu', 'prod'],
    ['us', 'prod'],
    ['test', 'dev'],
  ])
    await storeCluster(shop, name, { env });
  await shop.settle();
});
afterEach(async () => {
  expect([slack.invalid, pager.refused, teams.refused]).toEqual([0, [], []]);
  await cleanUp();
});

const enter = ({ id }, state) =>
  incidents.update(shop.ports, id, (current) => move(current, state, said(`It is ${state}.`), shop.ports.now()));

/** No cluster is behind it, so nothing inspects it. */
async function breaks(cluster, more, isAnnounced = true) {
  const about = {
    state: 'open',
    code: 'secret-missing',
    summary: 'Secret shop/db does not exist.',
    workloads: ['api'],
  };
  const incident = await enter(await storeFault(shop, cluster, 'shop/db', { ...about, ...more }), 'needs-human');
  if (isAnnounced) await shop.quieten();
  return incident;
}
const assess = ({ id }, assessment) => applyEvent(shop.ports, id, { type: 'assessed', assessment }).then(shop.quieten);
const clears = (incident) => assess(incident, { verdict: 'healthy', reason: 'It exists.' });
const snooze = ({ id }, body = { for: '7d' }, token) =>
  shop.call('POST', `/v1/incidents/${id}/snooze`, body, token).finally(shop.quieten);
const later = (ms) => shop.settle(ms).then(shop.quieten);
const shown = () => JSON.stringify(slack.messages[0].blocks);
const actions = () => buttonsOf(slack.messages[0]).map(({ action_id, style }) => (style ? `${action_id}!` : action_id));

async function press(payload) {
  const { body, headers } = signed(payload, { at: shop.ports.now() });
  const answer = await shop.handlers.slack(gatewayEvent('POST', '/v1/slack/interactions', body, headers), {});
  await shop.quieten();
  return JSON.parse(answer.body).text;
}

describe('a snooze', () => {
  test('ends the page, is visible, and tells people again when it runs out', async () => {
    const incident = await breaks('eu');
    const until = new Date(shop.ports.now() + 7 * DAY).toISOString();
    expect(await snooze(incident, { for: '7d', reason: 'The vendor is on it' })).toMatchObject({
      ...{ state: 'needs-human', rejections: [], snoozedUntil: until },
      snooze: { by: 'admin', reason: 'The vendor is on it' },
    });
    await enter(incident, 'failed');
    await later(6 * DAY);
    expect([pager.pages, pager.open.size, slack.replies]).toEqual([1, 0, []]);
    expect(shown()).toContain(`Snoozed by admin until ${until}`);
    expect(teams.taken.map(([title]) => title)).toEqual(
      ['Needs a person', 'Snoozed'].map((label) => `Deployment shop/api keeps crashing, in eu: ${label}`),
    );
    expect(hook.taken.slice(-2).map(({ type }) => type)).toEqual(['incident.noted', 'incident.changed']);

    await later(DAY);
    expect([pager.pages, pager.open.size, (await shop.show(incident)).snoozedUntil]).toEqual([2, 1, undefined]);
    expect(pager.taken.map(({ dedup_key }) => dedup_key)).toEqual(
      Array(3).fill(`fleetmend/pager/${incident.fingerprint}`),
    );
    expect(slack.replies).toMatchObject([{ reply_broadcast: 'true', text: expect.stringContaining('has run out') }]);
    expect((await shop.call('GET', `/v1/audit?incident=${incident.id}`)).items).toMatchObject([
      { action: 'snooze', by: 'admin', reason: 'The vendor is on it' },
      { action: 'unsnooze', by: 'fleetmend' },
    ]);
  });

  test('that comes before the first message holds that back', async () => {
    const incident = await breaks('eu', {}, false);
    await snooze(incident, { for: '1h' });
    expect([pager.calls, slack.calls]).toEqual([[], []]);
    await snooze(incident, { clear: true });
    expect([pager.open.size, slack.messages.length]).toEqual([1, 1]);
  });

  test('ends when the fault clears, so that the next outage pages', async () => {
    const incident = await breaks('eu');
    await snooze(incident);
    await clears(incident);
    expect((await shop.show(incident)).snoozedUntil).toBeUndefined();
    await expect(snooze(incident)).rejects.toThrow('409: Cannot snooze');
    await enter(incident, 'needs-human');
    await later(MINUTE);
    expect([pager.pages, pager.open.size]).toEqual([2, 1]);
  });

  test('ends when the same object gets a different fault', async () => {
    const incident = await breaks('eu');
    await snooze(incident);
    const fault = (code) => ({
      verdict: 'fault',
      action: 'approve',
      grace: 0,
      voided: [],
      reason: said('It is needs-human.'),
      description: { code, summary: 'It is broken.' },
    });
    await assess(incident, fault('secret-missing'));
    expect(pager.open.size).toBe(0);
    await assess(incident, fault('secret-key-missing'));
    expect([pager.open.size, slack.replies.at(-1).text]).toEqual([1, expect.stringContaining('different fault')]);
  });

  test('ends when the fault breaks another workload, and not when the same one falters', async () => {
    const incident = await breaks('eu');
    await snooze(incident);
    const [api] = incident.description.workloads;
    const affecting = (...workloads) => ({
      ...{ verdict: 'fault', action: 'approve', grace: 0, voided: [], reason: said('It is needs-human.') },
      description: { ...incident.description, workloads },
    });
    for (const workloads of [[], [api], [api, { ...api, name: 'till', working: 1, trouble: undefined }]])
      await assess(incident, affecting(...workloads));
    expect(pager.open.size).toBe(0);
    await assess(incident, affecting(api, { ...api, name: 'till' }));
    expect([pager.open.size, slack.replies.at(-1).text]).toEqual([1, expect.stringContaining('another workload')]);
  });

  test('of a group takes the clusters that are chosen, and none that gets the fault later', async () => {
    const [{ fingerprint }, , inTest] = [await breaks('eu'), await breaks('us'), await breaks('test')];
    const { code, stdout } = await shop.cli('incident', 'snooze', fingerprint, '--for', '4h', '--label', 'env=prod');
    expect([code, stdout.match(/in \w+ is (snoozed|needs-human)/g)]).toEqual([
      0,
      ['in eu is snoozed', 'in test is needs-human', 'in us is snoozed'],
    ]);
    await shop.quieten();
    expect(pager.open.size).toBe(1);
    await clears(inTest);
    expect(pager.open.size).toBe(0);
    await breaks('lab');
    expect([pager.pages, pager.taken.at(-1).payload.source]).toEqual([2, 'lab']);
    expect((await shop.cli('incident', 'snooze', fingerprint, '--clear')).code).toBe(0);
    expect((await shop.listed()).filter(({ snoozedUntil }) => snoozedUntil)).toEqual([]);
  });

  test('works for an alert, until that clears', async () => {
    const key = { name: 'flood', cluster: 'lab' };
    const flood = () => raise(shop.ports, key, { summary: 'Too many.' }).then(shop.quieten);
    await flood();
    const [alert] = await shop.listed('repair=flood');
    await snooze(alert, { for: '1h' });
    await flood();
    expect(pager.open.size).toBe(0);
    await later(HOUR);
    expect(pager.open.size).toBe(1);
    await snooze(alert);
    await clear(shop.ports, key, 'It is over.');
    await flood();
    expect([pager.pages, pager.open.size]).toEqual([3, 1]);
  });

  test("is a team's to set for its own faults, and bad terms change nothing", async () => {
    const [own, others] = [await breaks('eu'), await storeFault(shop, 'eu', 'bank/db')];
    for (const [body, words] of [
      [{}, 'Give either'],
      [{ for: '1h', clear: true }, 'Give either'],
      [{ for: '31d' }, 'at most 30d'],
      [{ for: '0h' }, 'longer than nothing'],
      [{ for: 'a week' }, 'such as 4h or 7d'],
    ])
      await expect(snooze(own, body)).rejects.toThrow(new RegExp(`^400: .*${words}`));
    expect(pager.open.size).toBe(1);
    const { token } = await shop.call('POST', '/v1/tokens', { name: 'dev', scopes: ['approve'], team: 'shop' });
    await expect(snooze(others, { for: '1h' }, token)).rejects.toThrow('404');
    expect((await snooze(own, { for: '1h' }, token)).snooze.by).toBe('dev');
  });
});

describe('a Slack message', () => {
  test('leads with the workload, has one main button, and offers a snooze in place of a rejection', async () => {
    const incident = await breaks('eu');
    expect(slack.messages[0].blocks.slice(0, 2).map(({ text }) => text.text)).toEqual([
      'Deployment shop/api keeps crashing, in eu',
      'Secret shop/db does not exist.',
    ]);
    expect(actions()).toEqual(['recheck!', 'snooze', 'pause']);
    const choose = (user) => pressOf(slack.messages[0], 'snooze', user, 'For 4 hours');
    expect(await press(choose('U0OTHER'))).toContain('not an approver');
    const unseen = choose('U0ONCALL');
    await breaks('us');
    expect(await press(unseen)).toContain('The incidents have changed');

    const until = new Date(shop.ports.now() + 4 * HOUR).toISOString();
    expect(await press(choose('U0ONCALL'))).toContain('snoozed in 2 clusters');
    expect([(await shop.show(incident)).snooze, pager.open.size]).toMatchObject([
      { by: 'slack:U0ONCALL', until, reason: expect.stringContaining('in Slack') },
      0,
    ]);
    await press(pressOf(slack.messages[0], 'clear-snooze', 'U0ONCALL'));
    expect([pager.open.size, actions()]).toEqual([1, ['recheck!', 'snooze', 'pause']]);
  });

  test("shows a lasting fix as a diff, and that of the pull request's files once there is one", async () => {
    const object = { kind: 'Deployment', namespace: 'shop', name: 'api' };
    const edits = [{ change: 'secret-name', object, from: 'db', to: 'db-login' }];
    const { id } = await breaks('eu', { fix: { note: 'Name the Secret that exists.', manifests: [], edits } });
    const code = () => slack.messages[0].blocks.find(({ type }) => type === 'rich_text').elements[0].elements[0].text;
    expect(code()).toBe('@@ Deployment shop/api @@\n-name: db\n+name: db-login\n');
    const diff = '--- a/api.yaml\n+++ b/api.yaml\n@@ -9 +9 @@\n-  name: db\n+  name: db-login\n';
    await incidents.amend(shop.ports, id, () => ({
      pullRequest: { id: 'a', folder: '', by: 'ann', state: 'merged', diff },
    }));
    await snooze({ id });
    expect(code()).toBe(diff);
  });
});
