import { slack as slackHandler } from '../../functions/slack';
import { slackChat } from '../../shared/adapters/http/slack';
import { startControlPlane } from '../lab/control-plane';
import { enforcing } from '../lab/fleetmend';
import { callHomeController } from '../lab/operators';
import { cleanUp, eventually } from '../lab/processes';
import { BOT_TOKEN, buttonsOf, pressOf, SIGNING_SECRET, signed, startSlack } from '../lab/slack';
import { denial, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { gatewayEvent, queueEvent, workshopOn } from '../lab/workshop';

const SLACK = { channel: 'C0MAIN', approvers: ['U0ONCALL'] };
let plane, stage, slack, shop, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  stage = stageOn(plane);
});
beforeEach(async () => {
  namespace = await stage.namespace();
  await stage.account(namespace, 'app');
  slack = await startSlack(() => shop.ports.now());
  shop = await workshopOn(
    plane,
    { slack: SLACK },
    { slack: async () => ({ chat: slackChat(BOT_TOKEN, slack.url), signingSecret: SIGNING_SECRET }) },
  );
});
afterEach(() => expect(slack.invalid).toBe(0));
afterAll(cleanUp);

const denied = (resource = 'pods') => denial(`${namespace}/app`, 'list', resource, { namespace });
const shown = (message = slack.messages[0]) => JSON.stringify(message.blocks);
const ask = () => shop.handle(denied(), { namespace });
const quieten = () => shop.quieten();

async function send({ body, headers }, decideWithinMs = 60_000) {
  const { statusCode, body: answer } = await slackHandler(shop.ports, decideWithinMs)(
    gatewayEvent('POST', '/v1/slack/interactions', body, headers),
    {},
  );
  return { status: statusCode, ...JSON.parse(answer) };
}
const sign = (payload, options) => signed(payload, { at: shop.ports.now(), ...options });
const press = (action, user = 'U0ONCALL') => send(sign(pressOf(slack.messages[0], action, user)));

test('a message says what broke, where, the plan, the risk and the lasting fix, and is edited as things change', async () => {
  await ask();
  for (const words of [
    `ServiceAccount ${namespace}/app is denied a right, in lab`,
    'Needs approval in lab.',
    `${namespace}/app may not list pods`,
    'allowing get, list, watch pods',
    'Risk:',
    'Lasting fix',
    'kind: Role',
  ]) {
    expect(shown()).toContain(words);
  }
  expect(buttonsOf(slack.messages[0]).map(({ action_id }) => action_id)).toEqual([
    'approve',
    'reject',
    'snooze',
    'pause',
  ]);
  await press('approve');
  await quieten();
  expect(shown()).toContain('Repaired in lab.');
  await press('undo');
  await quieten();
  expect(slack.messages).toHaveLength(1);
  expect(slack.replies.map(({ text }) => text).join()).toMatch(/Approved by slack:U0ONCALL.*repaired.*undone/s);
  expect(await plane.admin.list('Role', namespace)).toEqual([]);
});

test('5,000 repeats are one call', async () => {
  const {
    evidence: [{ fact, origin }],
  } = await ask();
  for (let total = 99; total <= 4999; total += 100) {
    await shop.call(
      'POST',
      '/v1/findings',
      { version: 1, findings: [{ series: 'a', total, fact, origin }] },
      shop.tokens.get('lab'),
    );
    await shop.settle(5000);
  }
  expect([(await shop.only()).count, slack.calls.length]).toEqual([5000, 1]);
});

test('one fault in 80 clusters is one message, and one press approves them all', async () => {
  shop.stopClock();
  for (let at = 0; at < 80; at++) {
    await shop.register(plane, `cluster-${at}`);
    await shop.report(denied(), { namespace }, `cluster-${at}`);
    shop.skip(100);
    await shop.handlers.sweep({}, {});
    await shop.work();
  }
  await quieten();
  expect([slack.messages.length, slack.limited]).toEqual([1, 0]);
  expect(slack.calls.length).toBeLessThan(20);
  expect(buttonsOf(slack.messages[0])[0].text.text).toBe('Approve for 80 clusters');
  expect((await press('approve')).text).toContain('recorded for 80 clusters');
  await quieten();
  // They are one control plane under 80 names, so the first repair clears the rest.
  const states = (await shop.all()).map(({ state }) => state).sort();
  expect([states, slack.messages.length]).toEqual([['repaired', ...Array(79).fill('resolved')], 1]);
});

test('what clears within its grace period, or is ignored, sends nothing', async () => {
  await shop.policy({ graceSeconds: 60, slack: SLACK, rules: [{ match: { repair: 'rbac' }, action: 'ignore' }] });
  await shop.report(`secret "late" not found; ${denied()}`, { namespace });
  await shop.settle();
  await stage.secret(namespace, 'late', {});
  await shop.settle(61_000);
  expect([(await shop.only('missing-secret')).state, (await shop.only('rbac')).state, slack.calls]).toEqual([
    'resolved',
    'observed',
    [],
  ]);
});

test('a change of policy posts what was untold, and withdraws what is now ignored', async () => {
  await shop.policy({});
  await shop.handle('secret "absent" not found', { namespace });
  const seen = [];
  for (const rules of [[], [{ action: 'ignore' }], []]) {
    await shop.policy({ slack: SLACK, rules });
    await quieten();
    seen.push(slack.messages.map(({ text }) => /Needs a person|is now ignored/.exec(text)).join());
  }
  expect(seen).toEqual(['Needs a person', 'is now ignored', 'Needs a person']);
});

test('a button works however long its message has stood', async () => {
  await shop.register(plane, 'other');
  await shop.decide('approve', await ask());
  await shop.settle(20 * 3_600_000);
  await shop.report(denied('services'), { namespace }, 'other');
  await quieten();
  await shop.settle(5 * 3_600_000);
  await quieten();
  expect((await press('undo')).text).toContain('is recorded for 1 cluster');
});

test('policy routes by cluster labels, namespace and repair', async () => {
  const routes = [
    { match: { clusterLabels: { env: 'prod' } }, channel: 'C0PROD' },
    { match: { repair: 'rbac', namespace: 'team-*' }, channel: 'C0RBAC' },
  ];
  await shop.policy({ slack: { ...SLACK, routes } });
  await shop.register(plane, 'prod', { labels: { env: 'prod' } });
  await shop.report(`${denied()}; secret "absent" not found`, { namespace });
  await shop.report(denied(), { namespace }, 'prod');
  await quieten();
  expect(slack.messages.map(({ channel, blocks }) => `${channel} ${blocks[0].text.text}`).sort()).toEqual([
    `C0MAIN Secret ${namespace}/absent is missing or incomplete, in lab`,
    `C0PROD ServiceAccount ${namespace}/app is denied a right, in prod`,
    `C0RBAC ServiceAccount ${namespace}/app is denied a right, in lab`,
  ]);
});

test('a silent cluster, a spent budget and a latch each alert once', async () => {
  await shop.policy({ slack: SLACK, budgets: { perClusterPerHour: 3 } });
  const data = await tlsData();
  for (const name of ['cert', 'cert', 'cert', 'cert', 'cert', 'other', 'third']) {
    await plane.admin.delete('Secret', namespace, name).catch(() => {});
    await stage.secret(namespace, name, data);
    await shop.report(typeErrorIn(namespace, name), { namespace });
    await quieten();
  }
  for (let round = 0; round < 6; round++) await shop.settle(300_000);
  const alerts = [...slack.messages, ...slack.replies.filter(({ reply_broadcast }) => reply_broadcast)].map(
    ({ text }) => text,
  );
  for (const words of ['forwarder is not reporting', 'budget of 3', 'keeps undoing the repair'])
    expect([words, alerts.filter((text) => text.includes(words)).length]).toEqual([words, 1]);
});

test('one namespace gets ten new messages an hour, and the rest come later', async () => {
  await shop.report(Array.from({ length: 14 }, (_, at) => `secret "s-${at}" not found`).join('\n'), { namespace });
  const missing = () => slack.messages.filter(({ text }) => text.includes('does not exist')).length;
  for (let round = 0; round < 2; round++) await quieten();
  expect([missing(), slack.messages.length]).toEqual([10, 11]);
  await shop.settle(3_700_000);
  await quieten();
  expect(missing()).toBe(14);
});

test('text from a cluster cannot mention, link or format, and a long plan is cut', async () => {
  const subjects = [{ kind: 'ServiceAccount', name: 'absent' }];
  await plane.admin.create({
    kind: 'RoleBinding',
    metadata: { namespace, name: '<!channel> *x* <mailto:a|b>' },
    roleRef: { kind: 'ClusterRole', name: 'view' },
    subjects,
  });
  await shop.report(
    [
      'serviceaccount "absent" not found',
      ...Array.from({ length: 32 }, (_, at) =>
        denied(`${'r'.repeat(60)}${at}`).replace('API group ""', `API group "${'g'.repeat(100)}"`),
      ),
    ].join('\n'),
    { namespace },
  );
  await quieten();
  const all = slack.messages.map((message) => shown(message)).join();
  expect(all).toContain('<!channel>');
  expect(all).not.toContain('mrkdwn');
  expect(all).toMatch(/The rest: fleetmend incident show \w{12}-\w{8}/);
  expect(slack.calls.map(({ text, parse }) => [/[<>]/.test(text), parse])).toEqual(
    slack.calls.map(() => [false, 'none']),
  );
});

test('five long plans fit in one message', async () => {
  const wide = (cluster, at) =>
    denied(`${'r'.repeat(60)}${at}${cluster}`).replace('API group ""', `API group "${'g'.repeat(100)}"`);
  for (const cluster of ['a', 'b', 'c', 'd', 'e']) {
    await shop.register(plane, cluster);
    await shop.report(Array.from({ length: 24 }, (_, at) => wide(cluster, at)).join('\n'), { namespace }, cluster);
  }
  await quieten();
  expect([slack.messages.length, shown().match(/Plan in \w/g).length]).toEqual([1, 5]);
  expect(shown().length).toBeLessThan(10_000);
});

test.each([
  ['is recorded, and the person told, when the store answers', 0, 'repaired', 'is recorded'],
  ['is given up if the store answers minutes later', 120_000, 'awaiting-approval', 'not known yet'],
])('a press that the store holds up is answered without it, and %s', async (_, stallMs, state, lastWords) => {
  await ask();
  const { store } = shop.ports;
  const { get } = store;
  const stall = new Promise((thaw) => {
    store.thaw = thaw;
  });
  store.get = (key) => stall.then(() => get(key));
  const { text } = await send(sign(pressOf(slack.messages[0], 'approve', 'U0ONCALL')), 50);
  expect(text).toContain('not known yet');
  await eventually(() => slack.ephemerals.length === 1);
  shop.skip(stallMs);
  store.thaw();
  await eventually(() => slack.ephemerals.length === 2 || JSON.stringify(shop.logged).includes('given up'));
  await shop.settle();
  expect([(await shop.only()).state, slack.ephemerals.at(-1).text]).toEqual([
    state,
    expect.stringContaining(lastWords),
  ]);
});

describe('a press changes nothing, and says why, when it is', () => {
  const unchanged = async () => {
    await shop.settle();
    expect(await shop.only()).toMatchObject({ state: 'awaiting-approval', runs: [] });
  };

  test.each([
    ['signed with another secret', () => ({ secret: 'other' })],
    ['six minutes old', () => ({ at: Date.now() - 360_000 })],
    ['six minutes ahead', () => ({ at: Date.now() + 360_000 })],
  ])('%s', async (_, options) => {
    await ask();
    expect((await send(sign(pressOf(slack.messages[0], 'approve', 'U0ONCALL'), options()))).status).toBe(401);
    await unchanged();
  });

  test('altered after it was signed', async () => {
    await ask();
    const { body, headers } = sign(pressOf(slack.messages[0], 'approve', 'U0OTHERS'));
    expect((await send({ body: body.replace('U0OTHERS', 'U0ONCALL'), headers })).status).toBe(401);
    await unchanged();
  });

  test.each(['approve', 'reject', 'pause'])('%s by someone who is no approver', async (action) => {
    await ask();
    await press(action, 'U0OTHER');
    expect(slack.ephemerals).toMatchObject([{ user: 'U0OTHER', text: expect.stringContaining('not an approver') }]);
    expect((await shop.call('GET', '/v1/clusters/lab')).paused).toBe(false);
    await unchanged();
  });

  test('for a plan that has changed', async () => {
    await ask();
    const stale = pressOf(slack.messages[0], 'approve', 'U0ONCALL');
    await shop.handle(denied('secrets'), { namespace });
    await send(sign(stale));
    expect(slack.ephemerals[0].text).toContain('The incidents have changed');
    await unchanged();
  });

  test('replayed', async () => {
    await ask();
    const request = sign(pressOf(slack.messages[0], 'pause', 'U0ONCALL'));
    await send(request);
    expect((await shop.call('GET', '/v1/clusters/lab')).paused).toBe(true);
    await shop.call('POST', '/v1/resume', {});
    await send(request);
    expect([(await shop.call('GET', '/v1/clusters/lab')).paused, slack.ephemerals[1].text]).toEqual([
      false,
      expect.stringContaining('handled already'),
    ]);
  });
});

test('a rejection is shown, and no button lifts it', async () => {
  const { id } = await ask();
  const earlier = pressOf(slack.messages[0], 'approve', 'U0ONCALL');
  await press('reject');
  await quieten();
  expect(buttonsOf(slack.messages[0]).map(({ action_id }) => action_id)).toEqual(['snooze', 'pause']);
  expect(shown()).toMatch(new RegExp(`Rejected by slack:U0ONCALL on .*incident approve ${id}`));
  expect((await send(sign(earlier))).text).toContain('Nothing was changed. Rejected by');
});

test('the main button of a fault with no plan has it checked again', async () => {
  await shop.handle('secret "absent" not found', { namespace });
  await stage.secret(namespace, 'absent', {});
  expect((await press('recheck')).text).toContain('being checked in 1 cluster');
  await quieten();
  expect(shown()).toContain('Cleared in lab.');
});

test('an approval during a pause says so, and a button cancels it', async () => {
  await ask();
  await press('pause');
  expect((await press('approve')).text).toContain('will run when they are resumed');
  await quieten();
  expect((await press('cancel')).text).toContain('is recorded');
  await quieten();
  await shop.call('POST', '/v1/resume', {});
  await quieten();
  expect([(await shop.only()).state, await plane.admin.list('Role', namespace)]).toEqual(['rejected', []]);
});

describe('when Slack fails', () => {
  test.each([
    ['a page of HTML', '<html>Please sign in</html>'],
    ['a passing error of its own', '{"ok":false,"error":"team_added_to_org"}'],
  ])('twice, and then with %s, the message is still sent', async (_, body) => {
    slack.script = [[500], [500], [200, body]];
    await ask();
    for (let round = 0; round < 4; round++) await shop.settle(10_000);
    expect(slack.messages).toHaveLength(1);
  });

  test('for long, that is an alert until it ends', async () => {
    slack.mode = 'down';
    await ask();
    for (let round = 0; round < 8; round++) await shop.settle(60_000);
    expect((await shop.only('slack')).state).toBe('needs-human');
    slack.mode = 'up';
    await shop.settle(300_000);
    expect([(await shop.only('slack')).state, slack.messages.length > 0]).toEqual(['resolved', true]);
  });

  test('because of a wrong token, the message goes within an hour of that being put right', async () => {
    slack.token = 'other';
    await shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace });
    for (let round = 0; round < 5; round++) await shop.settle(60_000);
    slack.token = BOT_TOKEN;
    await shop.settle(3_600_000);
    expect(slack.messages.map(({ text }) => text).join()).toContain('Needs approval');
  });

  test.each(['down', 'limiting'])('by being %s, the repair goes ahead and the alert arrives later', async (mode) => {
    slack.mode = mode;
    await stage.secret(namespace, 'cert', await tlsData());
    expect((await shop.handle(typeErrorIn(namespace, 'cert'), { namespace })).state).toBe('repaired');
    await shop.settle(20_000);
    expect(slack.calls).toHaveLength(mode === 'limiting' ? 1 : 2);
    for (let round = 0; round < 10; round++) await shop.settle(60_000);
    slack.mode = 'up';
    await shop.settle(300_000);
    expect(shown()).toContain('Repaired in lab.');
  });

  test('by limiting, one Retry-After holds the whole channel, and is no error', async () => {
    const counted = [];
    shop.ports.log.count = (metric) => counted.push(metric);
    slack.mode = 'limiting';
    await shop.report(Array.from({ length: 8 }, (_, at) => `secret "s-${at}" not found`).join('\n'), { namespace });
    shop.stopClock();
    for (let round = 0; round < 10; round++) await shop.settle(2900);
    expect(slack.calls).toHaveLength(1);
    slack.mode = 'strict';
    await shop.settle(5000);
    await quieten();
    expect([slack.messages.length, slack.calls.length]).toEqual([8, 9]);
    expect([counted.includes('SlackErrors'), JSON.stringify(shop.logged).includes('Slack')]).toEqual([false, false]);
  });

  test('by hanging, a press is still answered and carried out', async () => {
    await ask();
    slack.mode = 'hanging';
    expect((await press('approve')).text).toContain('is recorded');
    for (let round = 0; round < 8; round++) {
      await shop.stepAgents();
      const wakeUps = shop.wakeUps.splice(0).filter(({ worker }) => worker === 'remediate');
      for (const wakeUp of wakeUps) await shop.handlers.remediate(queueEvent(wakeUp), {});
    }
    expect([(await shop.only()).state, slack.ephemerals]).toEqual(['repaired', []]);
  });

  test('because the message was deleted, it is posted again', async () => {
    const asked = await ask();
    slack.messages.length = 0;
    await shop.decide('approve', asked);
    await quieten();
    expect([slack.messages.length, shown()]).toEqual([1, expect.stringContaining('Repaired')]);
  });

  test.each([
    ['token', () => Object.assign(slack, { token: 'other' }), 'bot token is wrong'],
    ['channel', () => shop.policy({ slack: { channel: 'C0NOWHERE' } }), 'no such channel'],
  ])('because of a wrong %s, that is reported and seldom retried', async (what, spoil, words) => {
    await spoil();
    await shop.report(denied(), { namespace });
    for (let round = 0; round < 10; round++) await shop.settle(60_000);
    expect(slack.calls).toHaveLength(3);
    expect((await shop.only('slack')).description.advice).toContain(words);
    expect(await shop.request('POST', '/v1/slack/test', {})).toMatchObject({
      status: 502,
      body: { detail: expect.stringContaining(words) },
    });

    slack.token = BOT_TOKEN;
    if (what === 'channel') await shop.policy({ slack: SLACK });
    await shop.call('POST', '/v1/slack/test', {});
    await quieten();
    expect(slack.messages.map(({ text }) => text)).toEqual([
      expect.stringMatching(/^This is a test/),
      expect.stringContaining('Needs approval'),
    ]);
    expect((await shop.only('slack')).state).toBe('resolved');
  });
});

test('a real fault goes through a signed press to a checked repair', async () => {
  slack = await startSlack();
  const fleetmend = await enforcing(plane, {
    env: slack.env,
    policy: { slack: SLACK, rules: [{ match: { namespace: 'team-*' }, action: 'ignore' }] },
  });
  expect((await fleetmend.cli('slack', 'test')).stdout).toBe('Posted to C0MAIN.\n');
  const operator = await callHomeController(plane);
  const message = await eventually(() => slack.messages.find(({ text }) => text.includes('autoscaler')));
  expect(
    (
      await fetch(`${fleetmend.url}/v1/slack/interactions`, {
        method: 'POST',
        ...signed(pressOf(message, 'approve', 'U0ONCALL')),
      })
    ).status,
  ).toBe(200);
  await eventually(() => operator.succeeding && shown(message).includes('Its checks passed'));

  slack.mode = 'hanging';
  await stage.secret('edge', 'cert', await tlsData());
  await stage.warn('edge', typeErrorIn('edge', 'cert'));
  await fleetmend.incident({ name: 'cert', namespace: 'edge' }, 'repaired');
  expect((await plane.admin.get('Secret', 'edge', 'cert')).type).toBe(TLS);
});
