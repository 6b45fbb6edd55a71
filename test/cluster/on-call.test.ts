import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { startControlPlane } from '../lab/control-plane';
import { systemTool } from '../lab/debian';
import { startFaultProxy } from '../lab/fault-proxy';
import { startFleetmend, withAgent } from '../lab/fleetmend';
import { cleanUp, eventually, freePort, ROOT, runProgram, scratchFolder, start } from '../lab/processes';
import { ROUTING_KEY, samplesIn, startAlertmanagers, startPagerDuty, startWebhook, WEBHOOK_SECRET } from '../lab/sinks';
import { stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';

const MONITORING = join(ROOT, 'infra/monitoring');
const env = { FLEETMEND_SINK_AUDIT: WEBHOOK_SECRET, FLEETMEND_SINK_PAGER: ROUTING_KEY };
let proxy, stage, alertmanager, hook, pager, fleetmend, token;

beforeAll(async () => {
  const starting = [startControlPlane().then(startFaultProxy), startAlertmanagers(), startWebhook(), startPagerDuty()];
  [proxy, alertmanager, hook, pager] = await Promise.all(starting);
  stage = stageOn(proxy);
  const sinks = [
    { name: 'alerts', type: 'alertmanager', url: alertmanager.urls[0] },
    { name: 'alerts-2', type: 'alertmanager', url: alertmanager.urls[1] },
    { name: 'audit', type: 'webhook', url: hook.url },
    { name: 'pager', type: 'pagerduty', url: pager.url },
  ];
  fleetmend = await withAgent(proxy, { env, policy: { sinks } });
  ({ token } = await fleetmend.call('POST', '/v1/tokens', { name: 'prometheus', scopes: ['read'] }));
});
afterAll(cleanUp);

const promtool = (args, input) => runProgram(systemTool('promtool'), args, { input, cwd: MONITORING });
const scrape = async (url = fleetmend.url) =>
  (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${token}` } })).text();
const notified = (namespace) => alertmanager.notified.filter(({ labels }) => labels.namespace === namespace);

/** A mistyped Secret, for which the API server refuses the creates that `refuses` picks. */
async function mistyped(refuses) {
  const namespace = await stage.namespace();
  await stage.secret(namespace, 'cert', await tlsData());
  proxy.intercept = (request) =>
    request.method === 'POST' && request.body.includes('"name":"cert"') && refuses(request) && { status: 403 };
  await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
  return namespace;
}

test('a real cluster of Alertmanagers gets a failed repair as one alert, and then its resolution', async () => {
  const namespace = await mistyped(({ body }) => body.includes(TLS));
  const failed = await fleetmend.incident({ namespace }, 'failed');
  expect(await eventually(() => notified(namespace)[0])).toMatchObject({
    status: 'firing',
    labels: { alertname: 'FleetmendFault', repair: 'secret-type', severity: 'critical' },
    annotations: { summary: expect.stringContaining('in lab: Repair failed.'), description: failed.reason },
    generatorURL: `${fleetmend.url}/faults/${failed.fingerprint}`,
  });
  const inBoth = await eventually(async () => (await alertmanager.firing()).length === 2 && alertmanager.firing());
  expect(inBoth[1].fingerprint).toBe(inBoth[0].fingerprint);
  proxy.intercept = () => undefined;
  await fleetmend.approve(failed);
  await eventually(() => notified(namespace).at(-1).status === 'resolved' && pager.taken.length === 2);
  await eventually(() => hook.taken.at(-1).data.state === 'repaired');
  await eventually(async () => (await alertmanager.firing()).length === 0);
  expect([pager.pages, pager.open.size, hook.refused]).toEqual([1, 0, []]);
});

test('a Secret that is absent in the middle of a run is a page, until it is back', async () => {
  const namespace = await mistyped(({ isDryRun }) => !isDryRun);
  expect((await eventually(() => notified(namespace)[0])).annotations.summary).toMatch(/in lab: A Secret is absent/);
  await eventually(() => hook.taken.find(({ type, data }) => type === 'incident.alarm' && data.state === 'repairing'));
  proxy.intercept = () => undefined;
  await eventually(async () => (await fleetmend.incidents(`namespace=${namespace}`))[0].state !== 'repairing');
  const { state } = (await fleetmend.incidents(`namespace=${namespace}`))[0];
  if (state === 'failed') await fleetmend.approve(await fleetmend.incident({ namespace }, 'failed'));
  await eventually(() => notified(namespace).at(-1).status === 'resolved');
});

test('promtool accepts the metrics of all three programs, and they say what happened', async () => {
  const scrapes = await Promise.all([fleetmend, fleetmend.agent, fleetmend.forwarder].map(({ url }) => scrape(url)));
  for (const each of scrapes)
    expect(await promtool(['check', 'metrics'], each)).toEqual({ code: 0, stdout: '', stderr: '' });
  const samples = samplesIn(scrapes.join(''));
  expect(samples).toMatchObject({
    'incidents{state="repaired"}': 2,
    'incidents{state="failed"}': 0,
    'incidents_by_repair{repair="secret-type",state="repaired"}': 2,
    'clusters{health="ok"}': 1,
    'clusters{health="unheard"}': 0,
    'time_to_repair_seconds_bucket{repair="secret-type",le="+Inf"}': 2,
    'patches{age="0-7d"}': 2,
    agent_ready: 1,
  });
  for (const name of [
    'repairs_total{repair="secret-type",outcome="failed"}',
    'time_to_repair_seconds_sum{repair="secret-type"}',
    'deliveries_total{sink="alerts",type="alertmanager",outcome="delivered"}',
    'agent_tasks_total{outcome="secret-absent"}',
    'oldest_patch_age_seconds',
  ])
    expect([name, samples[name] > 0]).toEqual([name, true]);
  expect((await fetch(`${fleetmend.url}/metrics`)).status).toBe(401);
});

test('promtool passes the tests of the alert rules, and each rule has one', async () => {
  expect(await promtool(['test', 'rules', 'rules.test.yaml'])).toMatchObject({ code: 0, stderr: '' });
  const [{ groups }, { tests }] = ['rules.yaml', 'rules.test.yaml'].map((file) =>
    parse(readFileSync(join(MONITORING, file), 'utf8')),
  );
  const fired = tests.flatMap((each) => each.alert_rule_test).filter(({ exp_alerts }) => exp_alerts.length > 0);
  expect(new Set(fired.map(({ alertname }) => alertname))).toEqual(new Set(groups[0].rules.map(({ alert }) => alert)));
});

test("a real Prometheus scrapes them, and answers each of the dashboard's queries", async () => {
  const [folder, address] = [scratchFolder(), `127.0.0.1:${await freePort()}`];
  const targets = [fleetmend, fleetmend.agent, fleetmend.forwarder].map(({ url }) => new URL(url).host);
  const config = {
    global: { scrape_interval: '1s' },
    rule_files: [join(MONITORING, 'rules.yaml')],
    scrape_configs: [{ job_name: 'fleetmend', authorization: { credentials: token }, static_configs: [{ targets }] }],
  };
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  await start(tool('prometheus'), ['--config.file=config.yml', `--web.listen-address=${address}`], { cwd: folder });
  const [rules, dashboard] = ['rules.yaml', 'dashboard.json'].map((file) =>
    readFileSync(join(MONITORING, file), 'utf8'),
  );
  const queries = [
    ...JSON.parse(dashboard).panels.flatMap((panel) => panel.targets.map(({ expr }) => expr.replace(/\$__\w+/g, '5m'))),
    ...rules.match(/\bfleetmend_\w+/g),
  ];
  for (const query of queries) {
    const ask = async () => (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    expect((await eventually(async () => (await ask()).data.result[0], query)).value).toHaveLength(2);
  }
});

test('what a dead sink has missed reaches it after the back end is killed and started again', async () => {
  hook.answer = [503];
  const namespace = await mistyped(() => false);
  const { id, history } = await fleetmend.incident({ namespace }, 'repaired');
  await eventually(
    async () => (await fleetmend.call('GET', '/v1/sinks')).items.find(({ name }) => name === 'audit').heldSince,
  );
  await fleetmend.stop();
  hook.answer = undefined;
  const again = await startFleetmend(['serve'], { env, dataDir: fleetmend.dataDir });
  const its = () => hook.taken.filter(({ data }) => data.id === id).map(({ data }) => data.reason);
  await eventually(() => its().length >= history.length);
  expect(its()).toEqual(history.map(({ reason }) => reason));
  expect(fleetmend.process.output + again.process.output).not.toMatch(new RegExp(Object.values(env).join('|')));
});
