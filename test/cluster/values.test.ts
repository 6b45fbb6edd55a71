import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scan } from '../../shared/engine/scan/scan';
import { THROUGH_AGENT } from '../lab/agent';
import { certificate, jwt } from '../lab/certificates';
import { ALL_REPAIRS, installChart } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { base64, decoded } from '../lab/kube-api';
import { cleanUp, eventually, mustRun, scratchFolder, sleep } from '../lab/processes';
import { rule, stageOn, TLS } from '../lab/stage';
import { mounting, stagedPods, variable } from '../lab/staged-pods';
import { tool } from '../lab/tools';
import { workshop } from '../lab/workshop';

const MINUTE = 60_000;
const REFUSED = { kind: 'password-refused' };
const BAD_HEADER = { kind: 'secret-value-malformed', problem: 'header' };
const failing = (sign) => ({ kind: 'workload-failing', sign });
let plane, admin, stage, pods, shop, namespace, repairer;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, pods] = [plane.admin, stageOn(plane), stagedPods(plane.admin)];
  await installChart(plane, { url: 'https://unused.example', repairer: { repairs: ALL_REPAIRS } });
  repairer = { ...plane, token: await admin.token('fleetmend', 'fleetmend-repairer', { expirationSeconds: 1e8 }) };
});
beforeEach(async () => {
  namespace = await stage.namespace();
  shop = workshop();
  await shop.register(THROUGH_AGENT ? plane : repairer);
  await shop.policy({ scan: { intervalSeconds: 0 } });
  // The Secrets of a test are then a minute old, and so are pods that start after them.
  shop.skip(MINUTE);
});
afterAll(cleanUp);

const secret = (name, values, ...more) =>
  stage.secret(
    namespace,
    name,
    Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)])),
    ...more,
  );
const newPod = (workload, options) => pods.add(namespace, workload, { startedAt: Date.now() + 2000, ...options });
const oldPod = (workload, options) => pods.add(namespace, workload, { startedAt: Date.now(), ...options });
const reading = (...env) => ({ container: { env } });

/** Times in a cluster are whole seconds, so it first waits until the pods are older than that. */
async function change(manager, patch) {
  await sleep(1100);
  const path = `/api/v1/namespaces/${namespace}/secrets/db?fieldManager=${manager}`;
  return admin.call('PATCH', path, patch, 'application/merge-patch+json');
}
const rotate = (key) => change('rotator', { data: { [key]: base64('s3cond-Value') } });

async function shown(fact, origin) {
  if (fact) await shop.report(fact, origin);
  await shop.settle();
  return Promise.all((await shop.listed()).map(shop.show));
}
async function only(fact, origin) {
  const all = await shown(fact, origin);
  expect(all.map(({ summary }) => summary)).toHaveLength(1);
  return all[0];
}
async function recheck({ id }) {
  await shop.call('POST', `/v1/incidents/${id}/recheck`, {});
  await shop.settle();
  return shop.show({ id });
}

/** A chart whose Secret has a label that changes with each revision, and a password that is generated unless it is given. */
function chartDeployer() {
  const chart = scratchFolder();
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: shop\nversion: 1.0.0\n');
  writeFileSync(
    join(chart, 'templates/secret.yaml'),
    `apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  labels: { round: "{{ .Release.Revision }}" }\ndata:\n  password: {{ .Values.password | default (randAlphaNum 12) | b64enc }}\n`,
  );
  return async (...flags) => {
    const args = [
      'upgrade',
      '--install',
      'shop',
      chart,
      '--reset-values',
      '-n',
      namespace,
      '--kubeconfig',
      plane.kubeconfig,
    ];
    await mustRun(tool('helm'), [...args, ...flags], { env: { HOME: chart } });
  };
}

describe('the shape of a value', () => {
  test.each([
    ['ends in a newline', 'tok-9Zq4\n', BAD_HEADER],
    ['ends in a carriage return', 'tok-9Zq4\r\n', failing('unauthorized')],
    ['is wrapped in quotation marks', '"tok-9Zq4"', failing('unauthorized')],
    ['is encoded in base64 twice', base64('tok-9Zq4'), failing('unauthorized')],
    ['is not text', Buffer.from('tok9Zq4xy+/8', 'base64'), { kind: 'secret-value-malformed' }],
    ['is empty', '', { kind: 'secret-value-malformed', problem: 'empty', variable: 'API_TOKEN' }],
    ['is a left-over placeholder', 'REPLACE_ME', failing('unauthorized')],
    ['is a placeholder that no tool has filled in', '<path:kv/dns#token>', failing()],
  ])('a crashing pod whose token %s', async (shape, value, symptom) => {
    await secret('dns', { token: value, zone: 'shop.example\n' });
    const origin = await newPod('sync', {
      is: 'crashing',
      ...reading(variable('API_TOKEN', 'dns', 'token'), variable('ZONE', 'dns', 'zone')),
    });
    const incident = await only(symptom, origin);
    expect(incident).toMatchObject({ repair: 'secret-value', code: 'secret-value-malformed' });
    expect(incident.summary).toContain(`The value under token in Secret ${namespace}/dns ${shape}`);
    expect(incident.summary).toContain('Deployment sync reads it as the variable API_TOKEN.');
    expect(incident.summary).not.toContain('zone');
    expect(incident.workloads).toMatchObject([{ name: 'sync', pods: 1, working: 0, trouble: 'crashing' }]);
    expect(JSON.stringify([incident, shop.logged])).not.toMatch(/9Zq4|dG9rLTla|kv\/dns/);
  });

  test("the kubelet's Event is enough for a variable that is not text, though the container never starts", async () => {
    await secret('dns', { token: Buffer.from('pw7a0b1c2d3e4f5a6b7c8d9e', 'base64') });
    const { name } = await newPod('sync', { is: 'refused', ...reading(variable('TOKEN', 'dns', 'token')) });
    const event = 'Error: grpc: error while marshaling: string field contains invalid UTF-8';
    expect((await only(event, { namespace, kind: 'Pod', name })).summary).toContain('is not text');
  });

  test('two workloads that fail on one value are one incident, which ends when neither needs it', async () => {
    await secret('dns', { token: 'a-token\n' });
    const spec = { is: 'crashing', ...reading(variable('TOKEN', 'dns', 'token')) };
    await shop.report(BAD_HEADER, await newPod('first', spec));
    const incident = await only(BAD_HEADER, await newPod('second', spec));
    expect(incident.workloads.map(({ description }) => description)).toEqual([
      'Deployment first: its pod keeps crashing.',
      'Deployment second: its pod keeps crashing.',
    ]);
    await admin.delete('Pod', namespace, 'first-abc-1');
    expect((await recheck(incident)).workloads).toMatchObject([{ name: 'second' }]);
    await admin.delete('Pod', namespace, 'second-abc-1');
    await newPod('second', { number: 2 });
    expect((await recheck(incident)).state).toBe('resolved');
  });

  test('a newline at the end of a file counts only if the client says that it was handed one', async () => {
    await secret('dns', { token: 'a-token\n' });
    const origin = await newPod('sync', { is: 'crashing', ...mounting('dns') });
    expect(await shown([failing(), failing('unauthorized'), REFUSED], origin)).toEqual([]);
    expect((await only(BAD_HEADER, origin)).summary).toContain('reads it as a file');
  });

  test("an application's own crash, and its users' mistakes, open nothing", async () => {
    await secret('app', {
      'api-key': 'k3y-Value\n',
      'smtp-password': '',
      'admin-password': 'changeme',
      title: '{{ .Labels.name }}',
      'search-key': base64('id:key-9'),
    });
    const container = { envFrom: [{ secretRef: { name: 'app' } }] };
    await shop.report(failing(), await newPod('crasher', { is: 'crashing', container }));
    expect(
      await shown([failing('unauthorized'), failing('forbidden'), REFUSED], await newPod('site', { container })),
    ).toEqual([]);
  });

  test('a chain in the wrong order, and a key of another certificate, are told apart', async () => {
    const issuer = await certificate();
    const [leaf, other] = [
      await certificate({ host: 'shop.example', issuer }),
      await certificate({ host: 'shop.example', issuer }),
    ];
    const said = async (name, crt, key) => {
      await secret(name, { 'tls.crt': crt, 'tls.key': key }, {}, { type: TLS });
      const all = await shown({ kind: 'key-pair-mismatch' }, await newPod(name, { is: 'crashing', ...mounting(name) }));
      return all.find(({ target }) => target.name === name)?.summary;
    };
    expect(await said('reversed', issuer.cert + leaf.cert, leaf.key)).toContain('has its chain in the wrong order');
    expect(await said('mixed', leaf.cert + issuer.cert, other.key)).toContain('does not match the private key');
    expect(await said('sound', leaf.cert + issuer.cert, leaf.key)).toBeUndefined();
  });

  test('a refused token that has expired is an expiry', async () => {
    await secret('ci', { token: jwt(-30, -1) });
    const origin = await newPod('runner', reading(variable('TOKEN', 'ci', 'token')));
    expect((await only(failing('unauthorized'), origin)).code).toBe('token-expired');
  });

  test('a file that a failing pod misses in the folder of a Secret is a missing key', async () => {
    await secret('bot', { 'xbot.pem': 'f1rst-Value' });
    const absent = (file) => ({ kind: 'workload-failing', file });
    expect(await shown(absent('/secret/bot.pem'), await newPod('working', mounting('bot')))).toEqual([]);
    const origin = await newPod('bot', { is: 'crashing', ...mounting('bot') });
    for (const file of ['/secret/xbot.pem', '/data/bot.pem']) expect(await shown(absent(file), origin)).toEqual([]);
    const incident = await only(absent('/secret/bot.pem'), origin);
    expect([incident.code, incident.summary + incident.advice]).toEqual([
      'secret-key-missing',
      expect.stringContaining('xbot.pem'),
    ]);
  });

  test('a variable that envFrom should have set, under a key that is spelt differently, is a missing key', async () => {
    await secret('db', { 'db-password': 'f1rst-Value' });
    const origin = await newPod('api', { is: 'crashing', container: { envFrom: [{ secretRef: { name: 'db' } }] } });
    const unset = (name) => ({ kind: 'secret-value-malformed', problem: 'empty', variable: name });
    expect(await shown(unset('LOG_FOLDER'), origin)).toEqual([]);
    const incident = await only(unset('DB_PASSWORD'), origin);
    expect([incident.code, incident.summary + incident.advice]).toEqual([
      'secret-key-missing',
      expect.stringContaining('db-password'),
    ]);
  });
});

describe('an old value', () => {
  const client = reading(variable('DB_PASSWORD', 'db', 'password'));
  const server = (image, port) => ({ container: { ...client.container, image, ports: [{ containerPort: port }] } });

  test('the clients that hold it are named, with when it changed, until they are replaced', async () => {
    await secret('db', { password: 'f1rst-Value', host: 'store' });
    const origin = await oldPod('api', client);
    await oldPod('api', { ...client, number: 2 });
    await oldPod('mailer', mounting('db', 'password'));
    await oldPod('reloading', mounting('db'));
    await oldPod('store', server('postgres', 5432));
    expect(await shown(REFUSED, origin)).toEqual([]);

    const { metadata } = await rotate('password');
    const incident = await only(REFUSED, origin);
    const time = metadata.managedFields.find(({ manager }) => manager === 'rotator').time;
    expect(incident).toMatchObject({ repair: 'restart', code: 'pods-hold-old-value' });
    expect(incident.summary).toContain(`the key password of Secret ${namespace}/db at ${new Date(time).toISOString()}`);
    expect(incident.summary).toContain(
      '2 pods of Deployment api (api-abc-1, api-abc-2), 1 pod of Deployment mailer (mailer-abc-1) started',
    );
    expect(incident.workloads.map(({ name }) => name)).toEqual(['api', 'mailer']);

    for (const number of [1, 2]) await admin.delete('Pod', namespace, `api-abc-${number}`);
    await newPod('api', { ...client, number: 3 });
    expect((await recheck(incident)).state).toBe('resolved');
  });

  test("a change of labels or of another key is no rotation, and a server's own log is no complaint", async () => {
    await secret('db', { password: 'f1rst-Value', user: 'shop' });
    const origin = await oldPod('api', client);
    await rotate('user');
    await change('kubectl-label', { metadata: { labels: { team: 'a' } } });
    expect(await shown(REFUSED, origin)).toEqual([]);

    // The Secret's own writer changes a label, which moves the time of its values too. The forwarder has seen what it was.
    const { metadata } = await admin.patch('Secret', namespace, 'db', { metadata: { labels: { tier: 'b' } } });
    const relabelled = [{ name: 'db', at: Date.now(), valuesAt: Date.parse(metadata.creationTimestamp) }];
    expect(await shown(REFUSED, { ...origin, relabelled })).toEqual([]);

    const store = await oldPod('store', server('postgres', 5432));
    await rotate('password');
    expect(await shown(REFUSED, store)).toEqual([]);
  });

  test('with no sign in its log, a pod counts only if it stopped being ready when the value changed', async () => {
    await secret('db', { password: 'f1rst-Value' });
    const others = [
      await oldPod('never-ready', { ...client, is: 'unready' }),
      await oldPod('crasher', { ...client, is: 'crashing' }),
    ];
    const origin = await oldPod('api', { ...client, is: 'unready', since: Date.now() + 5000 });
    await rotate('password');
    for (const other of others) expect(await shown(failing(), other)).toEqual([]);
    expect((await only(failing(), origin)).code).toBe('pods-hold-old-value');
  });

  test('a working pod that logs a 401 counts only if that begins near the change, and goes on', async () => {
    await secret('db', { password: 'f1rst-Value' });
    const [soon, late] = [await oldPod('soon', client), await oldPod('late', client)];
    await rotate('password');
    expect(await shown(failing('unauthorized'), soon)).toEqual([]);
    shop.skip(MINUTE);
    const incident = await only(failing('unauthorized'), soon);
    await admin.delete('Pod', namespace, soon.name);
    expect((await recheck(incident)).state).toBe('resolved');
    shop.skip(3 * 24 * 60 * MINUTE);
    for (const _ of [1, 2]) await shown(failing('unauthorized'), late).then(() => shop.skip(MINUTE));
    expect((await shop.show(incident)).state).toBe('resolved');
  });

  test('a write that may have changed another key is said to be that, and restarts no one but the refused client', async () => {
    await secret('db', { password: 'f1rst-Value', host: 'store' });
    const [origin, site] = [await oldPod('api', client), await oldPod('site', client)];
    await oldPod('cache', server('redis', 6379));
    await change('lab', { data: { host: base64('cache') } });
    for (const _ of [1, 2]) await shown(failing('unauthorized'), site).then(() => shop.skip(MINUTE));
    expect(await shown()).toEqual([]);

    const ofServer = await only(REFUSED, await newPod('worker', client));
    expect([ofServer.plan, ofServer.summary]).toEqual([
      undefined,
      expect.stringContaining('That may have changed the key password'),
    ]);
    await admin.delete('Pod', namespace, 'worker-abc-1');
    const { summary } = await only(REFUSED, origin);
    expect(summary).toContain(
      '1 pod of Deployment api (api-abc-1) started before that, and would still have the old value',
    );
  });

  test('nobody is restarted onto a new value that is empty', async () => {
    await secret('db', { password: 'f1rst-Value' });
    const origin = await oldPod('api', client);
    await change('rotator', { data: { password: '' } });
    const { code, plan } = await only(REFUSED, origin);
    expect([code, plan]).toEqual(['secret-value-malformed', undefined]);
  });

  test('a working workload that may be the server, and a database with a refused sidecar, get advice and no restart', async () => {
    await secret('db', { password: 'f1rst-Value' });
    await oldPod('shopfront', server('shop', 8080));
    const containers = [
      { name: 'main', image: 'exporter', ...client.container },
      { name: 'db', image: 'postgres' },
    ];
    const sidecar = await oldPod('store', { containers });
    await rotate('password');
    const { advice } = await only(REFUSED, sidecar);
    expect(advice).toContain('These pods run PostgreSQL too');
    await admin.delete('Pod', namespace, sidecar.name);
    const guessed = await only(failing('unauthorized'), await newPod('worker', { ...client, is: 'crashing' }));
    expect([guessed.plan, guessed.advice]).toEqual([undefined, expect.stringContaining('If that is the server')]);
  });

  test('the server is known from a Service that a ConfigMap of the client names', async () => {
    await secret('db', { password: 'f1rst-Value' });
    await oldPod('core', client);
    await oldPod('cleaner', client);
    const metadata = { namespace, name: 'core' };
    await admin.create({ kind: 'Service', metadata, spec: { selector: { app: 'core' }, ports: [{ port: 80 }] } });
    await admin.create({ kind: 'ConfigMap', metadata, data: { SERVER: 'http://core:80' } });
    await rotate('password');
    const container = { ...client.container, envFrom: [{ configMapRef: { name: 'core' } }] };
    const { summary } = await only(failing('unauthorized'), await newPod('worker', { container, is: 'crashing' }));
    expect(summary).toMatch(
      /because their server still has the old value\. 1 pod of Deployment core \(core-abc-1\) started/,
    );
  });

  test.each([
    ['generated', [], 'because their server still has the old value'],
    ['was given', ['--set=password=s3cond-Value'], 'their server probably still expects the old value'],
  ])(
    'the only other reader is taken for the server only if the chart made up the value: it %s',
    async (_, flags, words) => {
      const deploy = chartDeployer();
      await deploy();
      await oldPod('core', client);
      await sleep(1100);
      await deploy(...flags);
      const { summary } = await only(failing('unauthorized'), await newPod('worker', { ...client, is: 'crashing' }));
      expect(summary).toContain(words);
    },
  );

  test('the stale side may be the server', async () => {
    await secret('db', { password: 'f1rst-Value' });
    await oldPod('cache', server('redis', 6379));
    await rotate('password');
    const incident = await only(REFUSED, await newPod('api', client));
    expect(incident.code).toBe('server-holds-old-value');
    expect(incident.summary).toContain('1 pod of Deployment cache');
  });

  test('a Helm upgrade that generated a password is named, and one that only changed labels is not', async () => {
    const deploy = chartDeployer();
    await deploy('--set=password=f1rst-Value');
    const before = await oldPod('api', client);
    await oldPod('store', server('postgres', 5432));
    await sleep(1100);
    await deploy('--set=password=f1rst-Value');
    expect(await shown(REFUSED, before)).toEqual([]);

    await deploy();
    await admin.delete('Pod', namespace, before.name);
    const incident = await only(REFUSED, await newPod('api', { ...client, number: 2 }));
    expect(incident).toMatchObject({ code: 'server-keeps-old-password', state: 'needs-human' });
    expect(incident.summary).toContain(
      'Revision 3 of the Helm release shop generated a new value for the key password',
    );
    expect(incident.advice).toContain('--revision 2');
  });
});

describe('mending a value', () => {
  const token = reading(variable('TOKEN', 'dns', 'token'));
  const stored = async (name, key) => decoded((await admin.get('Secret', namespace, name)).data[key]);
  async function offered(metadata) {
    await secret('dns', { token: 'tok-9Zq4\r\n', other: 'kept\n' }, metadata);
    const origin = await newPod('sync', { is: 'crashing', ...token });
    return [await only(BAD_HEADER, origin), origin];
  }

  test('always needs approval, keeps a backup, changes only that key, and can be undone', async () => {
    await shop.policy({ rules: [{ action: 'auto' }], scan: { intervalSeconds: 0 } });
    const [incident] = await offered();
    expect(incident.state).toBe('awaiting-approval');
    await shop.decide('approve', incident);
    const { state, backups } = await shop.show(incident);
    expect([state, await stored('dns', 'token'), await stored('dns', 'other')]).toEqual([
      'repaired',
      'tok-9Zq4',
      'kept\n',
    ]);
    expect(await stored(backups[0].name, 'token')).toBe('tok-9Zq4\r\n');
    expect(JSON.stringify([await shop.all(), shop.logged, shop.events])).not.toMatch(/9Zq4|dG9rLTla/);
    expect((await shop.decide('undo', incident)).state).toBe('undone');
    expect(await stored('dns', 'token')).toBe('tok-9Zq4\r\n');
  });

  test('an undo keeps what someone has written since', async () => {
    const [incident] = await offered();
    await shop.decide('approve', incident);
    await admin.patch('Secret', namespace, 'dns', { data: { token: base64('theirs') } });
    expect((await shop.decide('undo', incident)).reason).toContain('someone has changed token since');
    expect(await stored('dns', 'token')).toBe('theirs');
  });

  test('never touches a key that encrypts data, and only advises if several values fit or another workload relies on it', async () => {
    await secret('app', {
      'api-token': 'sound-Token',
      'encryption-key': 'k3y\n',
      'dns-token': 'd-1\n',
      'mail-token': 'm-1\n',
    });
    const reads = (...keys) => reading(...keys.map((key) => variable(key.toUpperCase(), 'app', key)));
    const revoked = await newPod('vault', { is: 'crashing', ...reads('api-token', 'encryption-key') });
    expect(await shown([failing('unauthorized'), BAD_HEADER], revoked)).toEqual([]);

    const several = await only(
      BAD_HEADER,
      await newPod('both', { is: 'crashing', ...reads('dns-token', 'mail-token') }),
    );
    expect([several.plan, several.advice]).toEqual([
      undefined,
      expect.stringContaining('Several values would give this error'),
    ]);
    await admin.delete('Pod', namespace, 'both-abc-1');
    await newPod('content', reads('dns-token'));
    const shared = await only(BAD_HEADER, await newPod('one', { is: 'crashing', ...reads('dns-token') }));
    expect([shared.plan, shared.advice]).toEqual([
      undefined,
      expect.stringContaining('first check Deployment content'),
    ]);
  });

  test.each([
    ['postgres', 'POSTGRES_PASSWORD', 'awaiting-approval'],
    ['postgres', 'PGPASSWORD', 'needs-human'],
    ['bitnami/postgresql', 'POSTGRES_PASSWORD', 'needs-human'],
    ['redis', 'PASSWORD', 'needs-human'],
  ])(
    'a server that reads a password relies on its newline, unless it drops that: %s, %s',
    async (image, name, state) => {
      await secret('db', { password: 'f1rst-Value\n' });
      const { container } = reading(variable(name, 'db', 'password'));
      await newPod('store', { container: { ...container, image } });
      expect((await only(REFUSED, await newPod('api', { is: 'crashing', container }))).state).toBe(state);
    },
  );

  test('only advises if an owner would write the old value back', async () => {
    const [incident] = await offered({ annotations: { 'meta.helm.sh/release-name': 'dns' } });
    expect([incident.state, incident.plan]).toEqual(['needs-human', undefined]);
    expect(incident.advice).toContain(
      'The Helm release dns would write the old value back. The value comes from its values',
    );
  });

  test('afterwards the incident says whether the workload works', async () => {
    const [incident, origin] = await offered();
    const counted = async () =>
      /^fleetmend_time_to_repair_seconds_count\{repair="secret-value"\} (\d+)/m.exec(
        (await shop.request('GET', '/metrics')).body,
      )?.[1];
    await shop.decide('approve', incident);
    expect(await shop.show(incident)).toMatchObject({ state: 'repaired', recovery: 'awaited' });
    await shop.settle(7 * MINUTE);
    expect(await shop.show(incident)).toMatchObject({
      recovery: 'overdue',
      reason: expect.stringContaining('Deployment sync: its pod keeps crashing.'),
    });
    expect(await counted()).toBe('0');

    // It is ready at the next look, but only just.
    await pods.setStatus(origin, 'ready', shop.ports.now() + 7 * MINUTE);
    await shop.settle(7 * MINUTE + 1000);
    expect(await shop.show(incident)).toMatchObject({ recovery: 'overdue', workloads: [{ trouble: 'just-started' }] });
    await shop.settle(15 * MINUTE);
    expect(await shop.show(incident)).toMatchObject({
      recovery: 'complete',
      reason: 'Repaired. Deployment sync: 1 of 1 pod is ready.',
    });
    expect(await counted()).toBe('1');
  });

  test("the chart's admission policy lets the repairer change only the end of a value", async () => {
    await secret('dns', { token: 'a-long-token\n' });
    const tries = (data) =>
      plane
        .as(repairer.token)
        .patch('Secret', namespace, 'dns', { data })
        .then(
          () => 'allowed',
          ({ message }) => (/denied request: (?!expression)/.test(message) ? 'refused' : message),
        );
    const attempts = [
      { token: base64('other-token!\n') },
      { token: null },
      { more: base64('more') },
      { token: base64('a-long-token') },
      { token: base64('a-long-token\r\n') },
    ];
    const verdicts = [];
    for (const data of attempts) verdicts.push(await tries(data));
    expect(verdicts).toEqual(['refused', 'refused', 'refused', 'allowed', 'allowed']);
  });
});

describe("an Ingress's certificate", () => {
  async function served(host, chainOf) {
    const issuer = await certificate();
    const leaf = await certificate({ host: 'shop.example', issuer });
    await secret('site', { 'tls.crt': chainOf(leaf.cert, issuer.cert), 'tls.key': leaf.key }, {}, { type: TLS });
    const spec = { rules: [{ host }], tls: [{ secretName: 'site', hosts: [host] }] };
    await admin.create({ kind: 'Ingress', metadata: { namespace, name: 'site' }, spec });
    const { problems } = await scan({
      kube: shop.ports.connect({ server: plane.server, caCertificate: plane.ca, credentials: { token: plane.token } }),
      namespaces: [namespace],
      now: Date.now(),
    });
    return { problems, inOrder: leaf.cert + issuer.cert };
  }

  test('that its controller calls missing, because the leaf comes last, is put in order', async () => {
    const { problems, inOrder } = await served('shop.example', (leaf, issuer) => issuer + leaf);
    expect(problems).toMatchObject([{ code: 'key-pair-mismatch', severity: 'error' }]);
    const incident = await only(
      { kind: 'secret-missing', namespace, name: 'site' },
      { source: 'logs', namespace: 'default', kind: 'Pod', name: 'proxy' },
    );
    expect(incident.summary).toContain('has its chain in the wrong order');
    await shop.decide('approve', incident);
    expect(decoded((await admin.get('Secret', namespace, 'site')).data['tls.crt'])).toBe(inOrder);
  });

  test('that lacks the host is found by a scan, until the host is corrected', async () => {
    const { problems } = await served('www.shop.example', (leaf, issuer) => leaf + issuer);
    expect(problems).toMatchObject([{ code: 'certificate-lacks-host', severity: 'error' }]);
    const incident = await only(problems[0].finding.fact, problems[0].finding.origin);
    expect(incident.summary).toContain('Ingress site serves www.shop.example with it.');
    await admin.patch('Ingress', namespace, 'site', {
      spec: { tls: [{ secretName: 'site', hosts: ['shop.example'] }] },
    });
    expect((await recheck(incident)).state).toBe('resolved');
  });

  test('that is in order is no problem', async () => {
    expect((await served('shop.example', (leaf, issuer) => leaf + issuer)).problems).toEqual([]);
  });
});

test('a deleted Secret is restored from its Helm release, which can still change it', async () => {
  const deploy = chartDeployer();
  await deploy();
  const before = await admin.get('Secret', namespace, 'db');
  await admin.delete('Secret', namespace, 'db');
  const incident = await only({ kind: 'secret-missing', namespace, name: 'db' }, { namespace });
  expect(incident).toMatchObject({ state: 'awaiting-approval', owner: 'Helm release shop' });
  await shop.decide('approve', incident);
  expect(await admin.get('Secret', namespace, 'db')).toMatchObject({
    data: before.data,
    metadata: { labels: before.metadata.labels },
  });
  expect(JSON.stringify(await shop.all())).not.toContain(before.data.password);
  expect((await shop.show(incident)).actions).toEqual([]);
  await deploy('--set=password=s3cond-Value');
  expect(await admin.get('Secret', namespace, 'db')).toMatchObject({
    data: { password: base64('s3cond-Value') },
    metadata: { labels: { round: '2' } },
  });
});

describe('a Secret that pods ask for by the wrong name', () => {
  const stored = async (name) => (await admin.get('Secret', namespace, name)).data;
  async function missing(name, ...keys) {
    const { container } = reading(...keys.map((key) => variable(key.toUpperCase(), name, key)));
    await admin.create({
      ...{ kind: 'Pod', metadata: { namespace, name: 'till' } },
      spec: { containers: [{ name: 'main', image: 'app', ...container }] },
    });
    return only(
      { kind: 'secret-missing', namespace, name },
      { source: 'events', namespace, kind: 'Pod', name: 'till' },
    );
  }
  beforeEach(() => eventually(() => admin.get('ServiceAccount', namespace, 'default')));

  test('gets a copy on approval, which follows its original and can be undone', async () => {
    await shop.policy({ rules: [{ action: 'auto' }], scan: { intervalSeconds: 0 } });
    await secret('ledger', { pin: 'f1rst-Value' });
    const incident = await missing('ledger-login', 'pin');
    expect(incident.state).toBe('awaiting-approval');
    await shop.decide('approve', incident);
    expect(await stored('ledger-login')).toEqual({ pin: base64('f1rst-Value') });
    await admin.patch('Secret', namespace, 'ledger', { data: { pin: base64('s3cond-Value') } });
    await shop.settle(11 * MINUTE);
    expect(await stored('ledger-login')).toEqual({ pin: base64('s3cond-Value') });
    expect(JSON.stringify([await shop.all(), shop.logged])).not.toMatch(/rst-Value|cond-Value|ZjFyc3|czNjb2/);
    await shop.decide('undo', incident);
    expect(await stage.secretNames(namespace)).toEqual(['ledger']);
  });

  test.each([
    ['has just its two unusual keys', 'bucket', ['access_id', 'access_key'], [], 'awaiting-approval'],
    ['has just its usual keys', 'mailer', ['username', 'password'], [], 'needs-human'],
    ['has the keys of every AWS login', 'reports', ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'], [], 'needs-human'],
    ['has more keys', 'bucket', ['access_id', 'access_key'], ['region'], 'needs-human'],
  ])('with no like name, depends on the keys of the unused Secret: it %s', async (_, name, keys, more, state) => {
    await secret(name, Object.fromEntries([...keys, ...more].map((key) => [key, 'f1rst-Value'])));
    expect(await missing('storage', ...keys)).toMatchObject({ state, summary: expect.stringContaining(name) });
  });

  test.each([
    ['orders-readonly', 'orders'],
    ['payments', 'prod-payments'],
    ['files-eu', 'files-us'],
  ])('%s gets no copy of its sibling %s', async (wanted, sibling) => {
    await secret(sibling, { access_id: 'shop', access_key: 'f1rst-Value' });
    expect((await missing(wanted, 'access_id', 'access_key')).state).toBe('needs-human');
  });

  test('gets no copy of a Secret that an account reads by name', async () => {
    await secret('ledger', { pin: 'f1rst-Value' });
    await stage.grant(`${namespace}/default`, namespace, [
      { ...rule('', 'secrets', 'get'), resourceNames: ['ledger'] },
    ]);
    expect((await missing('ledger-login', 'pin')).state).toBe('needs-human');
  });

  test("is copied beside fleetmend's copy in another namespace, and outlives its original", async () => {
    const labels = { 'app.kubernetes.io/managed-by': 'fleetmend' };
    const other = await stage.namespace();
    await stage.secret(other, 'safe-login', {}, { labels });
    await secret('safe', { pin: 'f1rst-Value' });
    const incident = await missing('safe-login', 'pin');
    await shop.decide('approve', incident);
    await admin.delete('Secret', namespace, 'safe');
    expect((await shop.decide('undo', incident)).reason).toContain('its original, safe, is gone');
    expect(await stored('safe-login')).toEqual({ pin: base64('f1rst-Value') });
    for (const each of [namespace, other]) await admin.delete('Secret', each, 'safe-login');
  });

  test('gets no copy of a Secret that another workload uses', async () => {
    await secret('ledger', { pin: 'f1rst-Value' });
    await newPod('other', reading(variable('PIN', 'ledger', 'pin')));
    expect((await missing('ledger-login', 'pin')).state).toBe('needs-human');
  });
});

describe('a token that the API server refuses', () => {
  const stored = async (name) => decoded((await admin.get('Secret', namespace, name)).data.token);
  let old;
  beforeEach(async () => {
    await stage.account(namespace, 'worker');
    old = await stage.refusedToken(namespace, 'worker-token', 'worker');
  });
  const rejected = async () =>
    only(
      { kind: 'token-rejected' },
      await newPod('api', { is: 'crashing', serviceAccountName: 'worker', ...mounting('worker-token') }),
    );

  test('is backed up and signed again on approval, and leaves no patch', async () => {
    await shop.policy({ rules: [{ action: 'auto' }], scan: { intervalSeconds: 0 } });
    const incident = await rejected();
    expect([incident.code, incident.state]).toEqual(['token-refused', 'awaiting-approval']);
    await shop.decide('approve', incident);
    const { state, backups, actions } = await shop.show(incident);
    expect([state, actions, await stored(backups[0].name)]).toEqual(['repaired', [], old]);
    await expect(plane.as(await stored('worker-token')).call('GET', '/api')).resolves.toBeDefined();
    await shop.settle(MINUTE);
    expect((await shop.call('GET', '/v1/patches')).items).toEqual([]);
    expect((await shop.show(incident)).reason).not.toContain('taken over');
    expect(JSON.stringify([await shop.all(), shop.logged])).not.toContain(old.split('.')[1]);
  });

  test('is left to an owner that would write it back', async () => {
    const annotations = { 'meta.helm.sh/release-name': 'worker' };
    await admin.patch('Secret', namespace, 'worker-token', { metadata: { annotations } });
    expect(await rejected()).toMatchObject({
      state: 'needs-human',
      advice: expect.stringContaining('Helm release worker'),
    });
  });

  test("is all that the chart's admission policy lets the repairer take out of its Secret", async () => {
    const tries = (data) =>
      plane
        .as(repairer.token)
        .patch('Secret', namespace, 'worker-token', { data })
        .then(
          () => 'allowed',
          ({ message }) => (/denied request: (?!expression)/.test(message) ? 'refused' : message),
        );
    const verdicts = [];
    for (const data of [{ token: base64('mine') }, { 'ca.crt': null }, { token: null, more: 'YQ==' }, { token: null }])
      verdicts.push(await tries(data));
    expect(verdicts).toEqual(['refused', 'refused', 'refused', 'allowed']);
  });
});

describe('a plain 403', () => {
  test('names the account, and what it may do to the kinds that it reads', async () => {
    await stage.account(namespace, 'loader');
    await stage.grant(`${namespace}/loader`, namespace, [rule('', 'configmaps', 'get list')]);
    const command = ['python3', '-c', 'urlopen(f"https://kubernetes.default.svc/api/v1/namespaces/{ns}/secrets")'];
    const origin = await newPod('loader', { serviceAccountName: 'loader', container: { command } });
    const { code, summary } = await only(failing('forbidden'), origin);
    expect(code).toBe('denied-without-detail');
    expect(summary).toContain(`ServiceAccount ${namespace}/loader`);
    expect(summary).toContain(
      'It may not get, list or watch secrets. It may get and list configmaps, but may not watch them.',
    );
  });

  test('opens nothing for a pod that shows no sign of calling the API server', async () => {
    await stage.account(namespace, 'crawler');
    const origin = await newPod('crawler', { is: 'crashing', serviceAccountName: 'crawler' });
    expect(await shown(failing('forbidden'), origin)).toEqual([]);
  });
});

test("a denial in a sample of a pod's log is never repaired unasked", async () => {
  await shop.policy({ rules: [{ action: 'auto' }], scan: { intervalSeconds: 0 } });
  await stage.account(namespace, 'app');
  const origin = await newPod('app', { serviceAccountName: 'app' });
  const fact = {
    kind: 'rbac-denied',
    serviceAccount: `${namespace}/app`,
    verb: 'create',
    resource: 'events',
    apiGroup: '',
    namespace,
  };
  const incident = await only(fact, origin);
  expect(incident).toMatchObject({ state: 'awaiting-approval', reason: expect.stringContaining('a sample') });
  expect(incident.workloads).toMatchObject([{ name: 'app', working: 1 }]);
});
