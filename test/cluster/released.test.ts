import { join } from 'node:path';
import { parse } from 'yaml';
import { readPolicy } from '../../cli/policy-file';
import { slack as slackHandler } from '../../functions/slack';
import { localSealer } from '../../shared/adapters/envelope';
import { sqliteStore } from '../../shared/adapters/sqlite';
import { startMoto } from '../lab/aws';
import { CHART, helm } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { apiAt, startFleetmend } from '../lab/fleetmend';
import { cleanUp, eventually, mustRun } from '../lab/processes';
import { SIGNING_SECRET, signed } from '../lab/slack';
import { denial, stageOn, TLS } from '../lab/stage';
import { tool } from '../lab/tools';
import { gatewayEvent, queueEvent, workshop, workshopOn } from '../lab/workshop';
import { frozen, frozenPath, frozenText, restoreCluster, restoreDataFolder, restoreTable } from '../released/open';

const context = frozen('context.json');
const answers = frozen('answers.json');
const INCIDENTS = '/v1/incidents?ignored=true';
const released = (namespace) => answers[INCIDENTS].items.find(({ target }) => target.namespace === namespace);

/** What may differ from the frozen answers: the cluster's address, and the offer of a cancel, which is new. */
const comparable = (answer) =>
  JSON.parse(
    JSON.stringify(answer, (key, value) =>
      key === 'server' ? undefined : key === 'actions' ? value.filter((verb) => verb !== 'cancel') : value,
    ),
  );

afterAll(cleanUp);

describe.each([
  ['data folder', (adapt, now) => sqliteStore(join(restoreDataFolder(adapt), 'fleetmend.db'), now)],
  ['DynamoDB table', async (adapt, now) => restoreTable(await startMoto(), adapt, now)],
])("format 1's %s", (_, open) => {
  let plane, admin, shop, adapt;
  const show = (namespace) => shop.show(released(namespace));
  const roles = async (namespace) => (await admin.list('Role', namespace)).flatMap(({ rules }) => rules[0].resources);

  async function press(namespace, verb) {
    const { channel, buttons } = frozen('slack.json').find(({ text }) => text.includes(` ${namespace}/`));
    const payload = {
      type: 'block_actions',
      user: { id: 'U0ONCALL' },
      channel: { id: channel },
      actions: [buttons.find(({ action_id }) => action_id === verb)],
    };
    const { body, headers } = signed(payload, { at: shop.ports.now() });
    const answer = await slackHandler(shop.ports, 60_000)(
      gatewayEvent('POST', '/v1/slack/interactions', body, headers),
      {},
    );
    await shop.settle();
    return JSON.parse(answer.body).text;
  }

  beforeAll(async () => {
    plane = await startControlPlane({ token: context.token });
    [admin, adapt] = [plane.admin, await restoreCluster(plane)];
    const chat = {
      post: async (channel) => ({ channel, ts: '1.0' }),
      update: async () => {},
      postEphemeral: async () => {},
    };
    shop = workshop({
      sealer: localSealer(Buffer.from(frozenText('data-folder/sealing-key').trim(), 'base64url')),
      slack: async () => ({ chat, signingSecret: SIGNING_SECRET }),
    });
    shop.ports.store = await open(adapt, shop.ports.now);
    shop.skip(context.at - Date.now());
    shop.tokens.set('lab', context.forwarderToken);
  });

  test.each(Object.keys(answers))('gives all that it gave for %s', async (path) => {
    const answer = await shop.call('GET', path, undefined, path.includes('tokens') ? undefined : context.apiToken);
    const expected = JSON.parse(adapt(JSON.stringify(answers[path])));
    expect(comparable(answer)).toMatchObject(comparable(expected));
  });

  test('finishes its half-done runs and its group approval, from its own wake-ups', async () => {
    const backup = frozen('cluster-objects.json').find(
      ({ metadata, data }) => metadata.namespace === 'repairing' && data?.['tls.key'],
    );
    shop.skip(21_000);
    for (const wakeUp of frozen('wake-ups.json'))
      expect(await shop.handlers[wakeUp.worker](queueEvent(wakeUp), {})).toEqual({ batchItemFailures: [] });
    await shop.settle(6000);
    for (const namespace of ['repairing', 'unwritten', 'grouped'])
      expect([namespace, (await show(namespace)).state]).toEqual([namespace, 'repaired']);
    expect(await admin.get('Secret', 'repairing', 'cert')).toMatchObject({
      type: TLS,
      data: backup.data,
      metadata: { annotations: { kept: 'yes' } },
    });
  });

  test('is indexed by itself, and then gives the same pages from its old cursors', async () => {
    expect((await shop.ports.store.get({ collection: 'backfills', id: 'indexes-1' })).value.record).toEqual({
      stage: 3,
    });
    const all = (await shop.call('GET', INCIDENTS)).items;
    expect(all.map(({ id }) => id)).toEqual(expect.arrayContaining(answers[INCIDENTS].items.map(({ id }) => id)));
    const after = answers[INCIDENTS].items[3].id;
    const { items } = await shop.call('GET', `${INCIDENTS}&cluster=lab&after=${after}`);
    expect(items).toEqual(all.filter(({ cluster, id }) => cluster === 'lab' && id > after));
    const { states } = await shop.call('GET', '/v1/counts?ignored=true');
    expect(Object.values(states).reduce((sum, count) => sum + count)).toBe(all.length);
    const { id } = released('repaired');
    const trail = (await shop.call('GET', '/v1/audit?limit=200')).items.filter(({ incident }) => incident === id);
    expect([trail.length > 0, (await shop.call('GET', `/v1/audit?incident=${id}`)).items]).toEqual([true, trail]);
  });

  test('has its alerts moved to a collection of their own', async () => {
    const alertsIn = async (collection) =>
      (await shop.ports.store.list(collection, { limit: 200 })).items
        .map(({ id }) => id)
        .filter((id) => frozenAlerts.includes(id));
    const frozenAlerts = answers[INCIDENTS].items.filter(({ target }) => target.kind === 'Cluster').map(({ id }) => id);
    expect([frozenAlerts.length > 0, await alertsIn('incidents'), await alertsIn('alerts')]).toEqual([
      true,
      [],
      frozenAlerts,
    ]);
  });

  test('leaves every other incident in its state, with its plan', async () => {
    const others = answers[INCIDENTS].items.filter(
      ({ target }) => !['repairing', 'unwritten', 'grouped'].includes(target.namespace),
    );
    for (const { id, state, plan } of others) {
      const now = await shop.show({ id });
      expect([id, now.state, now.plan?.hash]).toEqual([id, state, plan?.hash]);
    }
  });

  test('has its patches in the inventory, and a back end with no record finds them by their labels', async () => {
    const patchesOf = async (backEnd) => (await backEnd.call('GET', '/v1/patches?cluster=lab')).items;
    const known = await patchesOf(shop);
    const ids = ['repaired', 'granted', 'linked'].map((namespace) => released(namespace).id);
    expect(known.map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
    expect(known.filter(({ drift }) => drift)).toEqual([]);

    const fresh = await workshopOn(plane);
    const heartbeat = { intervalSeconds: 300, sources: [], dropped: 0 };
    await fresh.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, fresh.tokens.get('lab'));
    await fresh.settle(6000);
    const labelled = known.filter(({ repair }) => repair !== 'secret-type');
    const brief = (patches) =>
      patches
        .map(({ repair, target, objects }) =>
          JSON.stringify([repair, target, objects.map((each) => JSON.stringify(each)).sort()]),
        )
        .sort();
    expect(brief(await patchesOf(fresh))).toEqual(brief(labelled));
  });

  test('takes the buttons of its Slack messages', async () => {
    expect(await press('awaiting-approval', 'approve')).toContain('is recorded');
    expect(await roles('awaiting-approval')).toEqual(['pods']);
    expect(await press('rejected', 'approve')).toContain('Rejected by tester');
    expect(await press('granted', 'undo')).toContain('is recorded');
    expect([await roles('rejected'), await roles('granted')]).toEqual([[], []]);
  });

  test('still undoes its repairs', async () => {
    for (const namespace of ['repaired', 'linked'])
      expect((await shop.decide('undo', released(namespace))).state).toBe('undone');
    expect((await admin.get('Secret', 'repaired', 'cert')).type).toBe('Opaque');
    expect(await admin.list('Secret', 'linked')).toEqual([]);
  });

  test.each(['rejected', 'undone'])('keeps a right that was %s out of later plans', async (namespace) => {
    await shop.report(denial(`${namespace}/app`, 'get', 'services', { namespace }), { namespace });
    await shop.settle();
    expect((await show(namespace)).plan.steps[0].object.rules).toMatchObject([{ resources: ['services'] }]);
  });

  test("takes its forwarder's batches, and publishes events with every field that it had", async () => {
    for (const batch of frozen('batches.json'))
      expect(await shop.call('POST', '/v1/findings', batch, context.forwarderToken)).toEqual({
        accepted: batch.findings.length,
        skipped: 0,
        deferred: [],
      });
    await shop.settle();
    const states = (await shop.listed('namespace=forwarded')).map(({ repair, state }) => `${repair} ${state}`);
    expect(states.sort()).toEqual(['missing-secret open', 'rbac repaired', 'secret-type repaired', 'token repaired']);
    const fieldsOf = (events) => Object.keys(events.findLast(({ to }) => to === 'repaired'));
    expect(fieldsOf(shop.events)).toEqual(expect.arrayContaining(fieldsOf(frozen('events.json'))));
  });

  test('deletes its backups when they expire', async () => {
    await shop.settle(8 * 86_400_000);
    for (const namespace of ['repaired', 'repairing'])
      expect(await stageOn(plane).secretNames(namespace)).toEqual(['cert']);
  });
});

describe('format 1', () => {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane({ token: context.token });
  });

  test("has a data folder that the command opens as it is, with the folder's own token", async () => {
    const dataDir = restoreDataFolder(await restoreCluster(plane));
    const clock = `const now=Date.now;Date.now=()=>now()+${context.at + 21_000 - Date.now()}`;
    const env = { FLEETMEND_TOKEN: '', NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(clock)}` };
    const { url, process } = await startFleetmend(['serve'], { dataDir, env });
    const api = apiAt(url, frozenText('data-folder/admin-token').trim());
    await api.incident({ namespace: 'repairing' }, 'repaired');
    const ids = (await api.incidents('ignored=true')).map(({ id }) => id);
    expect(ids).toEqual(expect.arrayContaining(answers[INCIDENTS].items.map(({ id }) => id)));
    await process.stop();
  });

  test('has a policy file that means what it did', () => {
    expect(readPolicy(frozenPath('policy.yaml'))).toEqual(answers['/v1/policy']);
  });

  test.each(['chart-values.yaml', 'chart-defaults.yaml'])('has a %s that the chart takes', async (file) => {
    const values = { ...parse(frozenText(file)), url: 'https://a.example' };
    expect(await helm(['template', 'fleetmend', CHART, '--kube-version', '1.34.0'], values)).toMatchObject({ code: 0 });
  });

  test("has a chart that still allows a repair in a Helm release's namespace", async () => {
    const stage = stageOn(plane);
    await stage.namespace('fleetmend');
    const input = frozenText('chart-rendered.yaml')
      .split(/^(?=---)/m)
      .filter((object) => plane.minor >= 30 || !object.includes('kind: ValidatingAdmissionPolicy'))
      .join('');
    await mustRun(tool('kubectl'), ['apply', '-f', '-', '--kubeconfig', plane.kubeconfig], {
      input,
      env: { HOME: plane.folder },
    });
    const repairer = { ...plane, token: await plane.admin.token('fleetmend', 'fleetmend-repairer') };
    const namespace = await stage.namespace();
    const probe = { kind: 'ServiceAccount', metadata: { name: 'probe' } };
    const isEnforced = () =>
      plane
        .as(repairer.token)
        .call('POST', `/api/v1/namespaces/${namespace}/serviceaccounts?dryRun=All`, probe)
        .catch(({ status }) => status === 422);
    if (plane.minor >= 30) await eventually(async () => (await isEnforced()) === true);
    await plane.admin.create({
      kind: 'RoleBinding',
      metadata: { namespace, name: 'web', annotations: { 'meta.helm.sh/release-name': 'site' } },
      roleRef: { kind: 'ClusterRole', name: 'view' },
      subjects: [{ kind: 'ServiceAccount', name: 'web' }],
    });
    const shop = await workshopOn(repairer);
    const asked = await shop.handle(`serviceaccount ${namespace}/web not found`, { namespace });
    expect(asked.description.risks.join()).toContain('--take-ownership');
    expect((await shop.decide('approve', asked)).state).toBe('repaired');
  });
});
