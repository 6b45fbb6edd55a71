import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import Database from 'libsql';
import { parse, stringify } from 'yaml';
import { dynamoStore } from '../../shared/adapters/dynamodb';
import { localSealer } from '../../shared/adapters/envelope';
import { slackChat } from '../../shared/adapters/slack';
import { sqliteStore } from '../../shared/adapters/sqlite';
import { startMoto } from '../lab/aws';
import { ALL_REPAIRS, CHART, helm } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { startFleetmend, startForwarder } from '../lab/fleetmend';
import { startLogNode } from '../lab/log-node';
import { cleanUp, eventually, listening, ROOT } from '../lab/processes';
import { BOT_TOKEN, buttonsOf, SIGNING_SECRET, startSlack } from '../lab/slack';
import { denial, PULL_DATA, stageOn, tlsData, typeError, WANTS_TOKEN } from '../lab/stage';
import { queueEvent, workshop } from '../lab/workshop';

// Writes what this checkout stores and sends into the folder that is named. README.md says when to run it.

const target = process.argv[2];
const save = (file, value) => writeFileSync(join(target, file), `${JSON.stringify(value, null, 1)}\n`);

const POLICY = {
  graceSeconds: 3600,
  rules: [
    { match: { namespace: 'observed' }, action: 'observe' },
    { match: { repair: 'token', namespace: 'ignored', clusterLabels: { env: 'dev' } }, action: 'ignore' },
  ],
  budgets: { perClusterPerHour: 50, perFleetPerHour: 500 },
  protectedNamespaces: ['vault'],
  secretSources: [{ name: 'web-pair', match: { name: '{app}-pair' }, selfSigned: { dnsNames: ['{app}.{namespace}'] } }],
  slack: {
    channel: 'C0MAIN',
    approvers: ['U0ONCALL'],
    routes: [{ match: { repair: 'rbac' }, channel: 'C0RBAC' }],
  },
};

const CHART_VALUES = {
  url: 'https://fleetmend.example.com',
  existingSecret: 'forwarder-token',
  protectedNamespaces: ['vault'],
  forwarder: { statusKinds: ['widgets.example.com'], maxLogStreams: 50 },
  repairer: { groups: ['fleetmend-repairers'], readNamespaces: ['shop'], repairs: ALL_REPAIRS },
};

/** One incident in each state, in a namespace that is named for it. */
async function stageIncidents(shop, proxy, stage) {
  const about = async (namespace) => (await shop.all()).find((each) => each.target.namespace === namespace);
  const report = async (namespace, text) => {
    await shop.report(text, { namespace, kind: 'Deployment', name: 'app' });
    await shop.settle(3000);
    return about(namespace);
  };
  const denied = async (namespace, resource = 'pods') => {
    await stage.account(await stage.namespace(namespace), 'app');
    return report(namespace, denial(`${namespace}/app`, 'list', resource, { namespace }));
  };
  const mistyped = async (namespace) => {
    await stage.secret(await stage.namespace(namespace), 'cert', await tlsData(), { annotations: { kept: 'yes' } });
    return `Failed to update Secret/cert -n ${namespace}: ${typeError('cert')}`;
  };

  await denied('awaiting-approval');
  await denied('observed');
  await shop.decide('reject', await denied('rejected', 'secrets'));
  await shop.decide('undo', await shop.decide('approve', await denied('undone')));
  await shop.decide('approve', await denied('granted'));
  await shop.decide(
    'approve',
    await report('granted', denial('granted/app', 'get', 'services', { namespace: 'granted' })),
  );
  await report('repaired', await mistyped('repaired'));
  await stage.account(await stage.namespace('linked'), 'app', WANTS_TOKEN);
  await report('linked', 'serviceaccount linked/app does not have a token');
  await stage.account(await stage.namespace('ignored'), 'app');
  await report('ignored', 'serviceaccount ignored/app does not have a token');
  await report(await stage.namespace('open'), 'secret open/web-pair not found');
  await stage.secret(await stage.namespace('resolved'), 'present', {});
  await report('resolved', 'secret resolved/present not found');
  await stage.account(await stage.namespace('needs-human'), 'app');
  await report('needs-human', denial('needs-human/app', 'list', 'secrets'));

  const failing = await denied('failed');
  proxy.intercept = ({ method, path }) => method === 'POST' && path.endsWith('/rolebindings') && { status: 422 };
  await shop.decide('approve', failing);

  const unwritten = await denied('unwritten');
  const grouped = await denied('grouped');
  const repairing = await mistyped('repairing');
  for (let round = 0; round < 3; round++) await shop.settle(3000);
  proxy.intercept = ({ method, path, isDryRun }) =>
    method === 'POST' && path.endsWith('/unwritten/roles') && !isDryRun && { status: 503 };
  await shop.decide('approve', unwritten);

  // The worker is left waiting for ever between its delete and its create, as if it had been killed there.
  await new Promise((reached) => {
    proxy.intercept = ({ method, body, isDryRun }) => {
      if (
        method !== 'POST' ||
        isDryRun ||
        !body.startsWith('{"apiVersion":"v1","kind":"Secret","metadata":{"name":"cert"')
      )
        return undefined;
      reached();
      return 'hang';
    };
    shop
      .report(repairing, { namespace: 'repairing' })
      .then(() =>
        shop.handlers.remediate(queueEvent(shop.wakeUps.findLast(({ worker }) => worker === 'remediate')), {}),
      );
  });
  await shop.call('POST', `/v1/groups/${grouped.fingerprint}/approve`, { plans: { [grouped.id]: grouped.plan.hash } });
}

/** What a real forwarder sends, from each of its sources. */
async function forwarderBatches(plane, stage) {
  const batches = [];
  const tap = createServer(async (request, response) => {
    batches.push(await json(request));
    response.end('{"deferred":[]}');
  });
  const namespace = await stage.namespace('forwarded');
  await stage.secret(namespace, 'pull', PULL_DATA);
  await stage.account(namespace, 'app', WANTS_TOKEN, { imagePullSecrets: [{ name: 'pull' }] });
  await stage.warn(namespace, 'MountVolume.SetUp failed for volume "v" : secret "absent" not found', {
    involvedObject: { kind: 'Pod', name: 'web-0' },
  });
  const pod = await (await startLogNode(plane)).pod(namespace, 'web-0', { account: 'app' });
  pod.log(denial('forwarded/app', 'create', 'events', { namespace }));
  await plane.admin.create({ kind: 'CallHomeConfig', metadata: { namespace, name: 'app' } });
  await plane.admin.patch('CallHomeConfig', namespace, 'app/status', {
    status: { message: 'serviceaccount app does not have a token' },
  });
  const forwarder = await startForwarder(plane.kubeconfig, `http://127.0.0.1:${await listening(tap)}`, 'token');
  const sources = () => new Set(batches.flatMap(({ findings }) => findings.map(({ origin }) => origin.source)));
  await eventually(() => sources().size === 5);
  await forwarder.process.stop();
  return batches;
}

async function dynamoItems(database, now) {
  const moto = await startMoto();
  const { Resources } = parse(readFileSync(join(ROOT, 'infra/aws/storage.yml'), 'utf8'), { logLevel: 'error' });
  const TableName = 'frozen';
  await moto.call('dynamodb', 'DynamoDB_20120810.CreateTable', { TableName, ...Resources.Table.Properties });
  const store = dynamoStore(TableName, () => now, moto.client('dynamodb'));
  for (const { collection, id, value, due, expires_at } of database.prepare('SELECT * FROM records').all())
    await store.put({
      collection,
      id,
      value: JSON.parse(value),
      due: JSON.parse(due),
      expiresAt: expires_at ?? undefined,
    });
  const { Items } = await moto.call('dynamodb', 'DynamoDB_20120810.Scan', { TableName });
  return { table: Resources.Table.Properties, items: Items };
}

async function clusterObjects({ admin }) {
  const namespaces = (await admin.list('Namespace'))
    .map(({ metadata }) => metadata.name)
    .filter((name) => !/^(?:kube-|default$)/.test(name));
  const objects = [];
  for (const kind of ['Namespace', 'ServiceAccount', 'Secret', 'Role', 'RoleBinding']) {
    for (const object of await admin.list(kind)) {
      const { name, namespace = name } = object.metadata;
      if (namespaces.includes(namespace) && name !== 'default') objects.push({ kind, ...object });
    }
  }
  return objects;
}

async function freeze() {
  mkdirSync(join(target, 'data-folder'), { recursive: true });
  const plane = await startControlPlane();
  const [proxy, stage] = [await startFaultProxy(plane), stageOn(plane)];
  const batches = await forwarderBatches(plane, stage);
  const { dataDir, process: server } = await startFleetmend(['serve'], { env: { FLEETMEND_TOKEN: '' } });
  await server.stop('SIGTERM');

  const slack = await startSlack(() => shop.ports.now());
  const shop = workshop({
    store: sqliteStore(join(dataDir, 'fleetmend.db'), () => shop.ports.now()),
    sealer: localSealer(Buffer.from(readFileSync(join(dataDir, 'sealing-key'), 'utf8').trim(), 'base64url')),
    slack: async () => ({ chat: slackChat(BOT_TOKEN, slack.url), signingSecret: SIGNING_SECRET }),
  });
  const wakeUps = new Map();
  const { wake } = shop.ports.bus;
  shop.ports.bus.wake = (sent) => {
    for (const each of sent) wakeUps.set(`${each.worker} ${each.collection} ${each.id} ${Boolean(each.at)}`, each);
    return wake(sent);
  };
  await shop.register(proxy, 'lab', { labels: { env: 'dev' } });
  await shop.register(proxy, 'paused', { mode: 'observe' });
  await shop.call('POST', '/v1/pause', { cluster: 'paused' });
  await shop.call('PUT', '/v1/policy', POLICY);
  const { token: apiToken } = await shop.call('POST', '/v1/tokens', { name: 'ci', scopes: ['approve'] });
  const heartbeat = {
    intervalSeconds: 3600,
    sources: [{ name: 'secrets', state: 'blind', problem: '403' }],
    dropped: 0,
  };
  await shop.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, shop.tokens.get('paused'));
  await stageIncidents(shop, proxy, stage);

  const at = shop.ports.now();
  const answers = {};
  for (const path of ['incidents?ignored=true', 'clusters', 'policy', 'tokens', 'audit?limit=200'])
    answers[`/v1/${path}`] = await shop.call('GET', `/v1/${path}`);
  const snapshot = join(dataDir, 'snapshot.db');
  new Database(join(dataDir, 'fleetmend.db')).exec(`VACUUM INTO '${snapshot}'`);

  writeFileSync(join(target, 'data-folder/fleetmend.db.gz'), gzipSync(readFileSync(snapshot)));
  for (const file of ['sealing-key', 'admin-token'])
    copyFileSync(join(dataDir, file), join(target, 'data-folder', file));
  save('cluster-objects.json', await clusterObjects(plane));
  save('context.json', {
    at,
    server: proxy.server,
    ca: plane.ca,
    token: plane.token,
    apiToken,
    forwarderToken: shop.tokens.get('lab'),
  });
  save('answers.json', answers);
  save('batches.json', batches);
  save('wake-ups.json', [...wakeUps.values()]);
  save('events.json', shop.events);
  save(
    'slack.json',
    slack.messages.map((message) => ({
      channel: message.channel,
      ts: message.ts,
      text: message.text,
      buttons: buttonsOf(message).map(({ action_id, value }) => ({ action_id, value })),
    })),
  );
  save('dynamodb.json', await dynamoItems(new Database(snapshot), at));
  writeFileSync(join(target, 'policy.yaml'), stringify(POLICY));
  writeFileSync(join(target, 'chart-values.yaml'), stringify(CHART_VALUES));
  // "helm upgrade --reuse-values" brings the old chart's defaults along.
  writeFileSync(
    join(target, 'chart-defaults.yaml'),
    stringify(parse(readFileSync(join(CHART, 'values.yaml'), 'utf8'))),
  );
  const rendered = await helm(['template', 'fleetmend', CHART, '--kube-version', '1.34.0'], {
    url: CHART_VALUES.url,
    repairer: { repairs: ALL_REPAIRS },
  });
  writeFileSync(join(target, 'chart-rendered.yaml'), rendered.stdout);
}

try {
  await freeze();
} finally {
  await cleanUp();
}
process.exit();
