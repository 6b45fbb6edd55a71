import fc from 'fast-check';
import { clear, raise } from '../../shared/domain/alerts/raise';
import { registerLocal } from '../../shared/domain/fleet/registration';
import { incidentId, newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { policySchema } from '../../shared/domain/policy/schema';
import { said } from '../../shared/domain/timeline/reasons';
import { move } from '../../shared/domain/timeline/timeline';
import { joined, naming } from '../../shared/util/words';
import { cleanUp } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { ROUTING_KEY, samplesIn, startPagerDuty, startTeams, startWebhook, WEBHOOK_SECRET } from '../lab/sinks';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const FAILED = 'Secret shop/cert has the wrong type, in lab: Repair failed';
let shop, env, hook, pager, teams, SINKS;

beforeEach(async () => {
  const now = () => shop.ports.now();
  [hook, pager, teams] = await Promise.all([startWebhook(now), startPagerDuty(now), startTeams(now)]);
  env = { FLEETMEND_SINK_AUDIT: WEBHOOK_SECRET, FLEETMEND_SINK_ON_CALL: ROUTING_KEY, FLEETMEND_SINK_CHAT: teams.url };
  shop = await offlineWorkshop({ env, publicUrl: 'https://fleetmend.example' });
  shop.stopClock();
  // No cluster is behind these incidents, so the tests move them, and nothing inspects them.
  const { remediate } = shop.handlers;
  shop.handlers.recheck = shop.handlers.remediate = async (event) => {
    const { collection, id } = JSON.parse(event.Records[0].body).detail;
    if (collection !== 'incidents') return remediate(event, {});
    await incidents.update(shop.ports, id, (each) => ({ ...each, schedule: { inspectedAt: 0 } }));
  };
  SINKS = {
    audit: { name: 'audit', type: 'webhook', url: hook.url },
    pager: { name: 'on-call', type: 'pagerduty', url: pager.url },
    chat: { name: 'chat', type: 'teams' },
  };
});
afterEach(cleanUp);

const use = (...sinks) => shop.policy({ sinks }).then(() => shop.settle());
const register = (name, labels) =>
  registerLocal(shop.ports, { name, server: `https://${name}.example`, mode: 'enforce', labels });

async function enter(state, { cluster = 'lab', namespace = 'shop', name = 'cert', reason, detail, ...more } = {}) {
  const subject = { repair: 'secret-type', target: { kind: 'Secret', namespace, name } };
  const now = shop.ports.now();
  return incidents.update(shop.ports, incidentId(cluster, subject), (current) => {
    const incident = current ?? newIncident(cluster, subject, `Secret ${namespace}/${name} has the wrong type.`, now);
    return move({ ...incident, ...more }, state, said(reason ?? `It is ${state}.`), now, detail);
  });
}
const pass = async (state, about) => enter(state, about).finally(shop.quieten);
async function wait(ms, steps) {
  for (let step = 0; step < steps; step++) await shop.settle(ms);
}
const states = () => hook.taken.filter(({ data }) => data.repair !== 'sink').map(({ data }) => data.state);
const paged = () => pager.taken.map(({ event_action, payload }) => payload?.summary.split('.')[0] ?? event_action);
const sinkAlerts = async () => (await shop.listed()).filter(({ repair }) => repair === 'sink');

describe('a webhook', () => {
  test('gets every change once, in order, signed, and in the documented form', async () => {
    await use(SINKS.audit);
    await enter('repairing');
    const { id, fingerprint } = await pass('repaired', { detail: { by: 'policy', planHash: 'abc' } });
    await incidents.update(shop.ports, id, (incident) => ({ ...incident, announced: 0 }));
    await shop.quieten();
    expect([states(), hook.refused]).toEqual([['open', 'repairing', 'repaired'], []]);
    expect(hook.taken[2]).toEqual({
      id: expect.stringMatching(/^msg_\w+$/),
      type: 'incident.changed',
      timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
      data: {
        ...{ version: 1, id, cluster: 'lab', state: 'repaired', previousState: 'repairing', sequence: 3, fingerprint },
        ...{ repair: 'secret-type', target: { kind: 'Secret', namespace: 'shop', name: 'cert' }, ignored: false },
        ...{
          summary: 'Secret shop/cert has the wrong type.',
          reason: 'It is repaired.',
          by: 'policy',
          planHash: 'abc',
        },
        url: `https://fleetmend.example/faults/${fingerprint}`,
      },
    });
  });

  test('with states gets only those, and alarms', async () => {
    await use({ ...SINKS.audit, states: ['failed'] });
    await enter('repairing');
    await enter('repairing', {
      reason: 'Held up.',
      activeRun: { is: 'apply', alarm: 'secret-absent' },
      detail: { notifyLevel: 'alarm' },
    });
    await enter('failed', { name: 'ignored', ignored: true });
    await pass('failed');
    expect(hook.taken.map(({ type, data }) => `${type} ${data.state}`)).toEqual([
      'incident.alarm repairing',
      'incident.changed failed',
    ]);
  });

  test('is signed with each of its secrets', async () => {
    env.FLEETMEND_SINK_AUDIT = `whsec_${'A'.repeat(32)} ${WEBHOOK_SECRET}\n`;
    await use(SINKS.audit);
    await pass('observed');
    expect([states(), hook.calls[0].headers['webhook-signature'].split(' ').length]).toEqual([['open', 'observed'], 2]);
  });

  test('that answers 410 is sent nothing more until a test gets through', async () => {
    await use(SINKS.audit);
    hook.answer = [410];
    await pass('observed');
    await wait(HOUR, 5);
    expect([hook.calls.length, (await sinkAlerts())[0].advice]).toEqual([1, expect.stringContaining('subscription')]);
    hook.answer = undefined;
    expect((await shop.cli('sink', 'test', 'audit')).stdout).toBe('The sink audit took the test.\n');
    await shop.quieten();
    expect(hook.taken.map(({ type }) => type)).toEqual(['sink.test', 'incident.changed', 'incident.changed']);
    expect((await sinkAlerts())[0].state).toBe('resolved');
  });
});

describe('a page', () => {
  test('is one for 80 clusters, and is resolved when the last of them is', async () => {
    await use(SINKS.pager, SINKS.chat);
    const clusters = Array.from({ length: 80 }, (_, at) => `cluster-${at}`);
    for (const [at, cluster] of clusters.entries()) {
      await enter('failed', { cluster });
      if (at >= 39) await shop.settle(500);
    }
    for (const cluster of clusters.slice(1)) await enter('resolved', { cluster });
    await wait(20 * MINUTE, 2);
    expect(paged()).toEqual([
      expect.stringMatching(/^Secret shop\/cert has the wrong type, in 4\d clusters: Repair failed$/),
    ]);
    await pass('resolved', { cluster: clusters[0] });
    expect([paged()[1], pager.pages, pager.open.size, pager.refused]).toEqual(['resolve', 1, 0, []]);
    expect(teams.taken.map(([title]) => title.split(': ')[1])).toEqual(['Repair failed', 'Cleared']);
  });

  test('tells of each further trouble while it stands', async () => {
    await use(SINKS.pager);
    await pass('needs-human', { cluster: 'other' });
    for (const state of ['awaiting-approval', 'needs-human', 'failed', 'rejected', 'failed']) await pass(state);
    expect([paged().map((text) => text.split(': ')[1]), pager.pages]).toEqual([
      ['Needs a person', 'Repair failed', 'Repair failed'],
      1,
    ]);
  });

  test('is a new one when an approved repair fails again at once', async () => {
    await use(SINKS.pager, SINKS.chat);
    await pass('failed');
    await enter('repairing');
    await pass('failed');
    expect([pager.pages, pager.open.size, teams.taken.map(([title]) => title.split(': ')[1])]).toEqual([
      2,
      1,
      ['Repair failed', 'Repair failed'],
    ]);
  });

  test('in a chat that hears of repairs tells of the end of a failure', async () => {
    await use({ ...SINKS.chat, states: ['failed', 'repaired'] });
    await pass('repaired');
    for (const state of ['failed', 'repaired']) await pass(state, { cluster: 'other' });
    await wait(HOUR, 2);
    expect(teams.taken.map(([title]) => title.split(': ')[1])).toEqual(['Repaired', 'Repair failed', 'Repaired']);
  });

  test('outlasts a week with a wrong key, and goes at once after a test', async () => {
    env.FLEETMEND_SINK_ON_CALL = 'wrong';
    await use(SINKS.pager);
    await pass('failed');
    await wait(DAY, 8);
    env.FLEETMEND_SINK_ON_CALL = ROUTING_KEY;
    await shop.call('POST', '/v1/sinks/on-call/test', {});
    await shop.quieten();
    expect(paged().slice(2)).toEqual([FAILED]);
  });

  test('keeps its severity, which Alertmanager knows it by, until it is resolved', async () => {
    pager.answer = [200];
    const sink = { name: 'alerts', type: 'alertmanager', url: pager.url };
    await use(sink);
    await pass('failed');
    await use({ ...sink, severity: 'warning' });
    await wait(MINUTE, 5);
    await pass('resolved');
    await pass('failed');
    const severities = pager.calls.map(({ raw }) => JSON.parse(raw)[0].labels.severity);
    expect(severities).toEqual(['critical', 'critical', 'critical', 'warning']);
  });

  test('has one name in all Alertmanager sinks with the same settings, and keeps it until it is resolved', async () => {
    pager.answer = [200];
    const [first, second] = ['first', 'second'].map((name) => ({ name, type: 'alertmanager', url: pager.url }));
    const names = () => pager.calls.splice(0).map(({ raw }) => JSON.parse(raw)[0].labels.sink);
    await use(first, second, { ...second, name: 'other', states: ['failed'] });
    await pass('failed');
    expect(names().sort()).toEqual(['first', 'first', 'other']);
    await use(second);
    await pass('resolved');
    await pass('failed');
    expect(names()).toEqual(['first', 'second']);
  });

  test('is sent, and resolved, for a failure that had passed before anyone looked', async () => {
    await use(SINKS.pager);
    await enter('failed');
    const { id } = await pass('resolved');
    await incidents.update(shop.ports, id, (incident) => ({ ...incident, announced: 0 }));
    await shop.quieten();
    expect(paged()).toEqual(['Secret shop/cert is no longer affected, in lab: Repair failed', 'resolve']);
  });

  test('stands for a day for an alarm that nothing calls off', async () => {
    await use(SINKS.pager);
    await pass('repaired');
    await pass('repaired', { reason: 'Its retirement failed.', detail: { notifyLevel: 'alarm' } });
    await wait(HOUR, 23);
    expect(paged()).toEqual(['Secret shop/cert is repaired, in lab: Needs attention']);
    await wait(HOUR, 2);
    expect(pager.open.size).toBe(0);
  });

  test("follows the policy's sinks, for faults that were there before", async () => {
    await pass('failed');
    await use(SINKS.pager);
    await shop.quieten();
    expect(pager.open.size).toBe(1);
    await use({ ...SINKS.pager, match: { namespace: 'other' } });
    await shop.quieten();
    expect(pager.open.size).toBe(0);
  });

  test('that is weeks old is still resolved after its sink was taken out for a day', async () => {
    await use(SINKS.pager);
    await pass('failed');
    await wait(DAY, 14);
    await use();
    await wait(HOUR, 2);
    await pass('resolved');
    await wait(DAY, 1);
    await use(SINKS.pager);
    await shop.quieten();
    expect([pager.pages, pager.open.size]).toEqual([1, 0]);
  });

  test('is sent for a problem of fleetmend itself', async () => {
    await use({ ...SINKS.pager, match: { repair: 'silent-cluster', clusterLabels: { env: 'dev' } } });
    const key = { name: 'silent-cluster', cluster: 'lab' };
    await raise(shop.ports, key, { summary: 'The forwarder is not reporting.' });
    await pass('failed');
    await clear(shop.ports, key, 'It is back.');
    await shop.quieten();
    expect(paged()).toEqual(['A cluster has gone silent, in lab: Needs a person', 'resolve']);
  });

  test("keeps to PagerDuty's and Teams' pace with 130 faults", async () => {
    await use(SINKS.pager, SINKS.chat);
    for (let at = 0; at < 130; at++) await enter('failed', { name: `cert-${at}` });
    await shop.quieten();
    expect([pager.calls.length, pager.pages, teams.calls.length, teams.taken.length]).toEqual([130, 130, 130, 130]);
  });

  test('keeps long and hostile text within the limits, and as text', async () => {
    await use(SINKS.pager, SINKS.chat);
    const text = `[x](https://evil.example) <at>all</at> {{{DATE(2020-01-01T00:00:00Z)}} ${'\u{1f4a5}'.repeat(20_000)}`;
    await pass('failed', { reason: text, description: { summary: text, advice: text } });
    expect([pager.pages, teams.taken.length, pager.refused, teams.refused]).toEqual([1, 1, [], []]);
    expect(teams.taken[0][1]).toMatch(/^\[x\]\(https:\/\/evil.example\) <at>all<\/at> \{ \{ \{DATE/);
    expect(pager.calls[0].raw + teams.calls[0].raw).not.toMatch(/\\ud83d/);
  });

  test('is open, in the end, exactly if its fault is, whatever fails on the way', async () => {
    await use(SINKS.pager, SINKS.audit);
    const step = fc.record({
      cluster: fc.constantFrom('a', 'b'),
      state: fc.constantFrom('failed', 'needs-human', 'repairing', 'resolved'),
      answer: fc.constantFrom(undefined, undefined, [500], [429, { 'retry-after': '3' }]),
      pause: fc.constantFrom(0, 1000, 3000, 40_000),
      losesWakeUps: fc.boolean(),
    });
    let faults = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 8 }), async (steps) => {
      const [name, last] = [`cert-${faults++}`, {}];
      for (const { cluster, state, answer, pause, losesWakeUps } of steps) {
        [pager.answer, hook.answer] = [answer, answer];
        last[cluster] = await enter(state, { cluster, name });
        if (losesWakeUps) shop.wakeUps.length = 0;
        if (pause) await shop.settle(pause);
      }
      [pager.answer, hook.answer] = [];
      await wait(5 * MINUTE, 2);
      await shop.quieten();
      const members = Object.values(last);
      const key = `fleetmend/on-call/${members[0].fingerprint}`;
      const isBad = ({ state }) => state === 'failed' || state === 'needs-human';
      expect(pager.open.has(key)).toBe(members.some(isBad));
      expect(pager.taken.some(({ dedup_key }) => dedup_key === key)).toBe(steps.some(isBad));
      for (const { id, history } of members)
        expect(hook.taken.filter(({ data }) => data.id === id).map(({ data }) => data.state)).toEqual(
          history.map(({ to }) => to),
        );
    });
    await fc.assert(property, { seed: 21, numRuns: 25 });
  });
});

test("a match takes clusters, labels, namespaces and teams, and a team's sink gets only what it may read", async () => {
  await register('prod-1', { env: 'prod' });
  const seen = async (match) => {
    const sink = { ...SINKS.audit, match, states: ['failed'] };
    const owners = ['shop', 'bank'].map((name) => ({ name, namespaces: [name] }));
    await shop.policy({ teams: owners, sinks: [sink] });
    for (const cluster of ['lab', 'prod-1'])
      for (const namespace of ['shop', 'bank'])
        for (const state of ['open', 'failed'])
          await enter(state, {
            cluster,
            namespace,
            reason: joined('It failed.', naming(['bank'], 'A Secret of that name is in bank.')),
          });
    await shop.quieten();
    return hook.taken
      .splice(0)
      .map(({ data }) => `${data.cluster} ${data.target.namespace} ${data.reason.length}`)
      .sort();
  };
  expect(await seen({ clusterLabels: { env: 'prod' } })).toEqual(['prod-1 bank 44', 'prod-1 shop 44']);
  expect(await seen({ cluster: 'l*', namespace: 'bank' })).toEqual(['lab bank 44']);
  expect(await seen({ team: 'shop' })).toEqual(['lab shop 10', 'prod-1 shop 10']);
  expect(await seen({ repair: 'rbac' })).toEqual([]);
});

describe('a sink that fails', () => {
  test('holds up no other, is one alert, is tried seldom, and loses nothing', async () => {
    await use(SINKS.audit, { ...SINKS.pager, match: { repair: ['sink', 'secret-type'] } });
    hook.answer = [503];
    for (let at = 0; at < 30; at++) await enter('observed', { name: `cert-${at}` });
    await pass('failed');
    expect(paged()).toEqual([FAILED]);
    await wait(MINUTE, 30);
    expect(paged().slice(1)).toEqual(['A sink takes no messages, in the fleet: Needs a person']);
    expect([hook.calls.length < 40, (await sinkAlerts()).length]).toEqual([true, 1]);
    expect((await shop.cli('sink', 'list')).stdout).toMatch(/audit +webhook +held for \w+ +62 +0.*It answered 503/s);

    hook.answer = undefined;
    await wait(5 * MINUTE, 1);
    await shop.quieten();
    expect([hook.taken.length, new Set(hook.taken.map(({ id }) => id)).size, paged()[2]]).toEqual([62, 62, 'resolve']);
    expect(samplesIn(await shop.call('GET', '/metrics'))).toMatchObject({
      'deliveries_pending{sink="audit",type="webhook"}': 0,
      'deliveries_total{sink="audit",type="webhook",outcome="delivered"}': 62,
      'deliveries_total{sink="audit",type="webhook",outcome="failed"}': hook.calls.length - 62,
    });
  });

  test.each([429, 503])('with %i is left alone for its Retry-After', async (status) => {
    await use(SINKS.audit);
    hook.answer = [status, { 'retry-after': '50' }];
    await enter('observed');
    await enter('observed', { name: 'other' });
    await wait(7000, 8);
    hook.answer = undefined;
    expect(hook.calls).toHaveLength(1);
    await shop.quieten();
    expect([hook.taken.length, await sinkAlerts()]).toEqual([4, []]);
  });

  test.each([400, 500])('with %i for one message still gets those of other faults', async (status) => {
    await use(SINKS.audit);
    hook.answer = ({ raw }) => (raw.includes('poison') ? [status] : undefined);
    for (const name of ['poison-1', 'poison-2', 'poison-3']) await pass('observed', { name });
    await wait(MINUTE, 10);
    await pass('observed');
    await wait(MINUTE, 1);
    expect(states()).toEqual(['open', 'observed']);
    await wait(DAY, 8);
    expect((await shop.call('GET', '/v1/sinks')).items).toMatchObject([{ pending: 0, dropped: 6 }]);
    expect((await sinkAlerts())[0].state).toBe('resolved');
  });

  test('for one message is one page, however others come and go', async () => {
    await use(SINKS.audit, { ...SINKS.pager, match: { repair: 'sink' } });
    hook.answer = ({ raw }) => (raw.includes('poison') ? [422] : hook.calls.length % 3 === 0 ? [503] : undefined);
    await pass('observed', { name: 'poison' });
    for (let at = 0; at < 6; at++) {
      await pass('observed', { name: `cert-${at}` });
      await wait(MINUTE, 3);
    }
    await wait(MINUTE, 5);
    expect([pager.pages, states().length]).toEqual([1, 12]);
  });

  test('by redirecting is not followed', async () => {
    await use(SINKS.audit);
    hook.answer = [307, { location: pager.url }];
    await pass('observed');
    expect([pager.calls, (await sinkAlerts())[0].advice]).toEqual([[], expect.stringContaining('Redirects')]);
  });

  test.each([
    ['audit', undefined, 'FLEETMEND_SINK_AUDIT is not set'],
    ['audit', 'hunter2!', 'does not have the right form'],
    ['on-call', 'hunter2', 'It answered 400'],
    ['chat', 'http://hooks.example/?sig=hunter2', 'does not have the right form'],
    ['chat', 'hunter2', 'does not have the right form'],
  ])('%s, with the credential %s, says so and never repeats it', async (name, credential, words) => {
    env[`FLEETMEND_SINK_${name.toUpperCase().replace('-', '_')}`] = credential;
    await use(...Object.values(SINKS).filter((sink) => sink.name === name));
    await pass('failed');
    const { status, body } = await shop.request('POST', `/v1/sinks/${name}/test`, {});
    const [alert] = await sinkAlerts();
    expect([status, body.detail, alert.advice]).toEqual([502, ...Array(2).fill(expect.stringContaining(words))]);
    expect(JSON.stringify([body, alert, shop.logged, await shop.call('GET', '/v1/policy')])).not.toContain('hunter2');
  });

  test('and is taken out of the policy is no alert, and gets its messages if it is put back', async () => {
    await use(SINKS.audit);
    hook.answer = [401];
    await pass('observed');
    await use();
    await wait(5 * MINUTE, 2);
    expect((await sinkAlerts())[0].state).toBe('resolved');
    hook.answer = undefined;
    await use(SINKS.audit);
    await shop.quieten();
    expect(states()).toEqual(['open', 'observed']);
  });
});

test('a test leaves no page open, and an unknown name lists the known ones', async () => {
  await use(SINKS.pager, SINKS.chat);
  for (const name of ['on-call', 'chat']) await shop.call('POST', `/v1/sinks/${name}/test`, {});
  expect([paged(), pager.open.size, teams.taken.length]).toEqual([['Test from fleetmend', 'resolve'], 0, 1]);
  expect((await shop.cli('sink', 'test', 'oncall')).stderr).toContain('no sink named oncall. It has on-call, chat.');
});

test.each([
  [{ url: 'http://hooks.example/x' }, 'Plain HTTP is for loopback only'],
  [{ url: 'https://169.254.169.254/x' }, 'metadata'],
  [{ url: 'https://user:hunter2@hooks.example' }, 'no user, query'],
  [{ url: 'https://hooks.example?token=hunter2' }, 'no user, query'],
  [{ url: undefined }, 'is needed'],
  [{ secret: 'hunter2' }, 'must hold no credential'],
  [{ type: 'teams' }, 'goes in FLEETMEND_SINK_B'],
  [{ type: 'pagerduty', states: ['failed', 'repaired'] }, 'cannot hold repaired'],
  [{ states: [] }, 'empty list'],
  [{ match: { team: 'nobody' } }, 'there is no nobody'],
  [{ name: 'A.b' }, 'FLEETMEND_SINK_A_B too'],
])('a sink with %j is refused', (changes, words) => {
  const sink = { name: 'b', type: 'webhook', url: 'https://hooks.example' };
  const { error } = policySchema.safeParse({
    sinks: [
      { ...sink, name: 'a-b' },
      { ...sink, ...changes },
    ],
  });
  expect(error.issues.map(({ message }) => message)).toEqual([expect.stringContaining(words)]);
});
