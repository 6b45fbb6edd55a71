import { appendFileSync, readdirSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { selfSignedPair } from '../../shared/engine/steps/self-signed';
import { auditedControlPlane } from '../lab/audit';
import { cli, startFleetmend, startForwarder } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { cleanUp, eventually, freePort, listening, runProgram, scratchFolder, sleep } from '../lab/processes';
import { makeLasting } from '../lab/real-clients';
import { rule, stageOn } from '../lab/stage';
import { tool } from '../lab/tools';

const TOKEN = 'lab-audit-token';
const folder = scratchFolder();
let plane, stage, webhookEnv, certificate;

beforeAll(async () => {
  const pair = await selfSignedPair(['localhost'], 1);
  const [port, config] = [await freePort(), join(folder, 'webhook')];
  certificate = pair.certificate;
  webhookEnv = {
    FLEETMEND_AUDIT_PORT: String(port),
    FLEETMEND_AUDIT_TOKEN: TOKEN,
    FLEETMEND_AUDIT_TLS_CERT: join(folder, 'tls.crt'),
    FLEETMEND_AUDIT_TLS_KEY: join(folder, 'tls.key'),
  };
  writeFileSync(webhookEnv.FLEETMEND_AUDIT_TLS_CERT, certificate);
  writeFileSync(webhookEnv.FLEETMEND_AUDIT_TLS_KEY, pair.privateKey);
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'tls-server-name': 'localhost',
    'certificate-authority-data': base64(certificate),
  };
  writeFileSync(
    config,
    JSON.stringify({
      ...{ apiVersion: 'v1', kind: 'Config', 'current-context': 'a' },
      clusters: [{ name: 'a', cluster }],
      users: [{ name: 'a', user: { token: TOKEN } }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    }),
  );
  plane = await auditedControlPlane([
    `--audit-webhook-config-file=${config}`,
    '--audit-webhook-batch-max-wait=200ms',
    '--audit-webhook-initial-backoff=10ms',
    '--audit-log-maxsize=1',
  ]);
  stage = stageOn(plane);
});
afterAll(cleanUp);

async function newClient() {
  const namespace = await stage.namespace();
  await stage.account(namespace, 'mute');
  const token = await plane.admin.token(namespace, 'mute');
  const works = (query = '') =>
    plane
      .as(token)
      .list('ConfigMap', namespace, query)
      .then(Boolean, () => false);
  return { namespace, name: 'mute', token, works };
}

/** A forwarder whose batches go to a recorder. */
async function recorded(env) {
  const sent = [];
  const server = createServer(async (incoming, response) => {
    sent.push(JSON.parse(await text(incoming)));
    response.end('{}');
  });
  const url = `http://127.0.0.1:${await listening(server)}`;
  const forwarder = await startForwarder(plane.kubeconfig, url, 'token', { FLEETMEND_HEARTBEAT_SECONDS: '1', ...env });
  const findingsIn = (namespace) =>
    sent.flatMap(({ findings }) => findings).filter(({ origin }) => origin.namespace === namespace);
  return { ...forwarder, sent, findingsIn, hears: ({ namespace }) => eventually(() => findingsIn(namespace)[0]) };
}

test.each([
  ['file', () => ({ FLEETMEND_AUDIT_LOG: plane.auditLog })],
  ['webhook', () => webhookEnv],
])("a client that prints nothing is repaired from the API server's %s", async (_, env) => {
  const fleetmend = await startFleetmend(['serve']);
  const { clusterToken } = await fleetmend.register(plane);
  const forwarder = await startForwarder(plane.kubeconfig, fleetmend.url, clusterToken, env());
  const client = await newClient();
  expect(await client.works()).toBe(false);
  const asked = await fleetmend.incident({ namespace: client.namespace }, 'awaiting-approval');
  expect(asked.evidence).toMatchObject([{ trusted: true, origin: { source: 'audit' } }]);
  await fleetmend.approve(asked);
  expect(await client.works()).toBe(true);
  await makeLasting(fleetmend, plane, client);
  expect(await client.works()).toBe(true);
  await Promise.all([forwarder.process.stop(), fleetmend.process.stop()]);
});

test("only a denial's listed fields leave the cluster, and nobody speaks for another account", async () => {
  const forwarder = await recorded({ FLEETMEND_AUDIT_LOG: plane.auditLog });
  const [client, victim, impostor] = [await newClient(), await newClient(), await newClient()];
  await stage.grant(`${impostor.namespace}/mute`, victim.namespace, [rule('', 'serviceaccounts', 'impersonate')]);
  const asVictim = (token) =>
    runProgram(tool('kubectl'), [
      ...['--kubeconfig', plane.kubeconfig, '--cache-dir', folder, '--token', token],
      ...[
        '--as',
        `system:serviceaccount:${victim.namespace}:mute`,
        'get',
        '--raw',
        `/api/v1/namespaces/${victim.namespace}/pods`,
      ],
    ]);
  await asVictim(plane.token);
  await eventually(async () => (await asVictim(impostor.token)).stderr.includes('cannot list'));
  await client.works('labelSelector=password%3Dhunter2');

  const { fact } = await forwarder.hears(client);
  const { namespace } = client;
  expect(fact).toEqual({
    kind: 'rbac-denied',
    serviceAccount: `${namespace}/mute`,
    verb: 'list',
    apiGroup: '',
    resource: 'configmaps',
    namespace,
  });
  expect(JSON.stringify(forwarder.sent)).not.toMatch(/hunter2|127\.0\.0\.1|credential-id/);
  expect(forwarder.findingsIn(victim.namespace)).toEqual([]);
  expect(forwarder.findingsIn(impostor.namespace).map(({ fact }) => fact.resource)).toContain('pods');
  await forwarder.process.stop();
});

test("every denial is counted once through the API server's own rotation", async () => {
  const forwarder = await recorded({ FLEETMEND_AUDIT_LOG: plane.auditLog });
  const client = await newClient();
  let calls = 0;
  while (readdirSync(dirname(plane.auditLog)).length < 3) {
    await client.works(`padding=${'x'.repeat(4000)}`);
    calls++;
  }
  await eventually(() => forwarder.findingsIn(client.namespace).at(-1)?.total === calls, `${calls} denials`);
  await forwarder.process.stop();
});

test('a file that is late, emptied, renamed, half written or has a huge line is followed, and a wrong one says so', async () => {
  const file = join(folder, 'copy.log');
  const forwarder = await recorded({ FLEETMEND_AUDIT_LOG: file });
  const says = (words) => eventually(() => JSON.stringify(forwarder.sent.at(-1)).includes(words), words);
  const client = await newClient();
  await client.works();
  const entry = await eventually(() => plane.auditLines().find((line) => line.includes(`${client.namespace}:mute`)));
  const entryFor = (namespace) => `${entry.replaceAll(client.namespace, namespace)}\n`;
  await says('It does not exist');
  writeFileSync(file, 'plain text\n');
  await says('not audit entries in JSON');
  const changes = {
    emptied: () => truncateSync(file),
    renamed: () => renameSync(file, `${file}.1`),
    huge: () => appendFileSync(file, `${'x'.repeat(3 * 2 ** 20)}\n`),
    broken: () => appendFileSync(file, `${entry.slice(0, -30)}\n`),
  };
  for (const [namespace, change] of Object.entries(changes)) {
    change();
    appendFileSync(file, entryFor(namespace).slice(0, 100));
    await sleep(300);
    appendFileSync(file, entryFor(namespace).slice(100));
    expect(await forwarder.hears({ namespace })).toMatchObject({ total: 1 });
  }
  await forwarder.process.stop();
});

test('the webhook refuses a bad batch, says why, and goes on', async () => {
  const forwarder = await recorded(webhookEnv);
  const send = (body, { token = TOKEN, method = 'POST' } = {}) =>
    new Promise((resolve, reject) => {
      const options = {
        method,
        ca: certificate,
        servername: 'localhost',
        agent: false,
        headers: { authorization: `Bearer ${token}` },
      };
      request(`https://127.0.0.1:${webhookEnv.FLEETMEND_AUDIT_PORT}`, options, async (response) =>
        resolve(`${response.statusCode} ${JSON.parse(await text(response)).message}`),
      )
        .on('error', reject)
        .end(body);
    });
  expect(await send('{}', { token: 'wrong' })).toMatch(/^401 The token is wrong/);
  expect(await send(undefined, { method: 'GET' })).toMatch(/^405 /);
  for (const body of ['', 'null', '{"kind":"Pod"}', '{"kind":"EventList","items":3}'])
    expect(await send(body)).toMatch(/^400 The body is not/);
  expect(await send(' '.repeat(9 * 2 ** 20))).toMatch(/^413 The batch is larger than 8 MiB/);
  expect(await send('{"kind":"EventList","items":[null,3,{"responseStatus":{"code":403},"user":[]}]}')).toMatch(
    /^200 /,
  );
  const client = await newClient();
  await client.works();
  await forwarder.hears(client);
  await forwarder.process.stop();
});

test('a webhook that is half set up does not start', async () => {
  const env = { FLEETMEND_URL: 'http://127.0.0.1:1', FLEETMEND_CLUSTER_TOKEN: 'token', FLEETMEND_AUDIT_TOKEN: TOKEN };
  expect(await cli(['forward', '--kubeconfig', plane.kubeconfig], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('also needs FLEETMEND_AUDIT_TLS_CERT and FLEETMEND_AUDIT_TLS_KEY'),
  });
});
