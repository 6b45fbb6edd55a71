import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sqliteStore } from '../../shared/adapters/embedded/sqlite';
import { localSealer } from '../../shared/adapters/envelope';
import { agentNamespace } from './agent';
import { startControlPlane } from './control-plane';
import { apiAt, startAgent, startFleetmend, startForwarder } from './fleetmend';
import { startLogNode } from './log-node';
import { callHomeController, minioOperator } from './operators';
import { onCleanup } from './processes';
import { denial, rule, stageOn, tlsData, typeErrorIn } from './stage';
import { workshop } from './workshop';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const APPS = ['shop', 'billing', 'search', 'media'];
const REPAIRS_EACH_DAY = [3, 5, 2, 6, 1, 0, 4, 9, 5, 3, 2, 1, 6];
const NEW_FAULT_EVERY_MS = 45_000;

const POLICY = {
  graceSeconds: 3,
  rules: [
    {
      name: 'no-secret-writes',
      match: { resources: 'secrets', verbs: ['delete', 'deletecollection'], scope: 'cluster' },
      action: 'never',
    },
    {
      name: 'prod-grants',
      match: { repair: 'rbac', clusterLabels: { env: 'prod' }, namespace: APPS },
      action: 'approve',
    },
  ],
  teams: [{ name: 'shop', namespaces: ['shop*'], scope: 'approve' }],
  rollout: { waves: ['staging', 'prod'].map((env) => ({ name: env, clusterLabels: { env } })), soakSeconds: 90 },
};

const labelsOf = ({ name }) => Object.fromEntries(name.split('-').map((value, at) => [['env', 'region'][at], value]));

async function mistype(plane, number) {
  const [namespace, name] = [APPS[number % APPS.length], `ingress-${number}-tls`];
  await stageOn(plane).secret(namespace, name, await tlsData());
  return [namespace, typeErrorIn(namespace, name)];
}

/** Real repairs, by a back end whose clock is set back, so that the console has a past to show. Returns the clusters' tokens. */
async function makeHistory(dataDir, planes) {
  const clock = { back: REPAIRS_EACH_DAY.length * DAY };
  const now = () => Date.now() - clock.back;
  const key = Buffer.from(readFileSync(join(dataDir, 'sealing-key'), 'utf8').trim(), 'base64url');
  const store = sqliteStore(join(dataDir, 'fleetmend.db'), now);
  const shop = workshop({ now, store, sealer: localSealer(key) });
  for (const plane of planes) await shop.registerDirect(plane, plane.name, { labels: labelsOf(plane) });
  await shop.policy(POLICY);
  let number = 0;
  for (const count of REPAIRS_EACH_DAY) {
    for (let at = 0; at < count; at++) {
      const plane = planes[number % planes.length];
      const [namespace, message] = await mistype(plane, ++number);
      await shop.report(message, { namespace }, plane.name);
    }
    await shop.work();
    clock.back -= DAY - HOUR / 100;
  }
  store.close();
  return shop.tokens;
}

async function breakThings(plane) {
  const stage = stageOn(plane);
  const helm = {
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { 'meta.helm.sh/release-name': 'checkout', 'meta.helm.sh/release-namespace': 'shop' },
  };
  const deny = (account, verb, resource, more) => {
    const [namespace, name] = account.split('/');
    return stage.warn(namespace, denial(account, verb, resource, { namespace, ...more }), {
      involvedObject: { kind: 'Deployment', name },
    });
  };
  await stage.account('shop', 'checkout', helm);
  await deny('shop/checkout', 'get', 'leases', { apiGroup: 'coordination.k8s.io' });
  await deny('shop/checkout', 'list', 'configmaps');
  if (plane.name === 'prod-us') await deny('shop/checkout', 'list', 'secrets');
  if (plane.name !== 'staging-eu') await stage.warn('billing', 'secret billing/ledger-db not found');
  if (plane.name !== 'prod-eu') return;
  await stage.account('search', 'indexer');
  await stage.grant('search-system/indexer', 'search', [rule('', 'pods services endpoints', 'get list watch')]);
  await deny('search/indexer', 'list', 'endpoints');
}

/** Three real control planes, one of them behind an agent, with faults that wait for a person and more that keep coming. */
export async function startLivelyFleet(say = () => {}) {
  say('Starting three throwaway control planes.');
  const planes = await Promise.all(['staging-eu', 'prod-eu', 'prod-us'].map((name) => startControlPlane({ name })));
  for (const plane of planes) for (const namespace of APPS) await stageOn(plane).namespace(namespace);
  const { dataDir, process } = await startFleetmend(['serve']);
  await process.stop();
  say('Making two weeks of repairs, with the clock set back.');
  const tokens = await makeHistory(dataDir, planes.slice(0, 2));

  say('Starting the back end, an agent and the forwarders, and breaking things.');
  // It runs for long, so other users of the machine must not be able to guess its token.
  const token = crypto.randomUUID();
  const { url } = await startFleetmend(['serve'], { dataDir, env: { FLEETMEND_TOKEN: token } });
  const [api, [staging, , behindAgent]] = [apiAt(url, token), planes];
  const register = (name, mode) =>
    api.call('PUT', `/v1/clusters/${name}`, { connection: 'agent', mode, labels: labelsOf({ name }) });
  const { clusterToken, agentToken } = await register(behindAgent.name, 'enforce');
  await register('edge-apac', 'observe');
  await startAgent(behindAgent.kubeconfig, url, {
    token: agentToken,
    limits: { mode: 'enforce' },
    namespace: await agentNamespace(behindAgent),
  });
  for (const plane of planes) {
    await startForwarder(plane.kubeconfig, url, tokens.get(plane.name) ?? clusterToken);
    await breakThings(plane);
  }
  const node = await startLogNode(staging);
  for (const breaks of [callHomeController, minioOperator]) await breaks(staging, node);
  for (const { name } of planes) await api.incident({ name: 'checkout', cluster: name }, 'awaiting-approval');

  let number = 100;
  async function breakAnother() {
    const plane = planes[number % planes.length];
    await stageOn(plane).warn(...(await mistype(plane, ++number)));
  }
  await breakAnother();
  const timer = setInterval(() => breakAnother().catch(({ message }) => say(message)), NEW_FAULT_EVERY_MS);
  onCleanup(() => clearInterval(timer));
  return { ...api, token, planes };
}
