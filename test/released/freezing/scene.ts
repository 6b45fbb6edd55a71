import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sqliteStore } from '../../../shared/adapters/embedded/sqlite';
import { startControlPlane } from '../../lab/control-plane';
import { startFaultProxy } from '../../lab/fault-proxy';
import { startFleetmend } from '../../lab/fleetmend';
import { denial, stageOn, tlsData, typeErrorIn } from '../../lab/stage';
import { queueEvent } from '../../lab/workshop';
import { startBackEnd } from '../back-end';
import { FIRST_POLICY } from './settings';

/** Picks out a request that really creates an object of this resource. */
export const creates = (resource, { method, path, isDryRun }) =>
  method === 'POST' && !isDryRun && path.endsWith(`/${resource}`);

/** Picks out the second half of a retype: the Secret has been deleted, and this request would create it again. */
export const recreatesSecret = (request) =>
  creates('secrets', request) && JSON.parse(request.body).metadata.name === 'cert';

/** A control plane behind a proxy. `faults` says, for a namespace, what the proxy does to its requests. */
async function startPlane() {
  const [plane, faults] = [await startFaultProxy(await startControlPlane({ name: 'local' })), new Map()];
  plane.intercept = (request) => faults.get(/\/namespaces\/([^/]+)/.exec(request.path)?.[1])?.(request);
  return Object.assign(plane, { faults });
}

/** Short ways to cause faults in one registered cluster. Each fault gets a namespace that is named for it. */
function clusterOn(shop, plane, name) {
  const stage = stageOn(plane);
  const cluster = {
    ...{ name, plane, stage, admin: plane.admin, faults: plane.faults },
    incidentIn: async (namespace) =>
      (await shop.all()).find((each) => each.cluster === name && each.target.namespace === namespace),
    send(namespace, text) {
      // The clock stands still, and an inspection may reuse what was read from the cluster at the time of its report.
      shop.skip(1);
      return shop.report(text, { namespace, kind: 'Deployment', name: 'app' }, name);
    },
    async report(namespace, text) {
      await cluster.send(namespace, text);
      await shop.settle(3000);
      return cluster.incidentIn(namespace);
    },
    deniedAgain: (namespace, resource = 'pods') =>
      cluster.report(namespace, denial(`${namespace}/app`, 'list', resource, { namespace })),
    async denied(namespace, resource) {
      await stage.account(await stage.namespace(namespace), 'app');
      return cluster.deniedAgain(namespace, resource);
    },
    /** Makes a Secret of the wrong type, and returns what a client would say about it. */
    async mistyped(namespace) {
      await stage.secret(await stage.namespace(namespace), 'cert', await tlsData(), { annotations: { kept: 'yes' } });
      return typeErrorIn(namespace, 'cert');
    },
  };
  return cluster;
}

/** Keeps one of each wake-up that the back end sends. */
function recordWakeUps({ ports: { bus } }) {
  const [seen, { wake }] = [new Map(), bus];
  bus.wake = (sent) => {
    for (const each of sent) seen.set(`${each.worker} ${each.collection} ${each.id} ${Boolean(each.at)}`, each);
    return wake(sent);
  };
  return seen;
}

/**
 * Starts the back end whose store is frozen, and two control planes.
 * `lab` is reached directly, and `edge` through an agent. `paused` is another name for the control plane of `lab`.
 */
export async function startScene() {
  const planes = { lab: await startPlane(), edge: await startPlane() };
  // The real command makes the data folder. It also stores its own cluster, and a note that it only observed.
  const { dataDir, process: command } = await startFleetmend(['run', '--kubeconfig', planes.lab.kubeconfig], {
    env: { FLEETMEND_TOKEN: '' },
  });
  await command.stop('SIGTERM');
  const sealingKey = readFileSync(join(dataDir, 'sealing-key'), 'utf8');
  const backEnd = await startBackEnd({
    sealingKey,
    openStore: (now) => sqliteStore(join(dataDir, 'fleetmend.db'), now),
  });
  const { shop } = backEnd;
  const wakeUps = recordWakeUps(shop);

  async function direct(name, more) {
    await shop.registerDirect(planes.lab, name, more);
    return clusterOn(shop, planes.lab, name);
  }
  async function throughAgent(name, more) {
    await shop.registerAgent(planes.edge, name, more);
    const agent = shop.agents.get(name);
    agent.limits.secretSources = FIRST_POLICY.secretSources;
    agent.restart();
    return { ...clusterOn(shop, planes.edge, name), agent };
  }
  await shop.call('PUT', '/v1/policy', FIRST_POLICY);

  const scene = {
    ...{ ...backEnd, planes, dataDir, sealingKey, wakeUps, direct, throughAgent },
    lab: await direct('lab', { labels: { env: 'staging' } }),
    edge: await throughAgent('edge', { labels: { env: 'prod' } }),
    paused: await direct('paused'),
    /** Decides through the API. The worker has not heard of it yet when this returns. */
    ask: (verb, { id, plan }, body = {}, token = undefined) =>
      shop.call('POST', `/v1/incidents/${id}/${verb}`, { planHash: plan?.hash, ...body }, token),
    async decide(verb, incident, ...more) {
      await scene.ask(verb, incident, ...more);
      await shop.settle();
      return shop.show(incident);
    },
    approveGroup: (members, body = {}, token = undefined) =>
      shop.call(
        'POST',
        `/v1/groups/${members[0].fingerprint}/approve`,
        { plans: Object.fromEntries(members.map(({ id, plan }) => [id, plan.hash])), ...body },
        token,
      ),
    /** Has a worker look at one record, and at nothing else that is due. */
    wake: (collection, id) =>
      shop.handlers.remediate(queueEvent({ version: 1, worker: 'remediate', collection, id }), {}),
    heartbeat: (cluster, sources = []) =>
      shop.call(
        'POST',
        '/v1/findings',
        { version: 1, findings: [], heartbeat: { intervalSeconds: 3600, sources, dropped: 0 } },
        shop.tokens.get(cluster),
      ),
  };
  return scene;
}
