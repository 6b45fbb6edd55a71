import { THROUGH_AGENT, testDirect } from '../lab/agent';
import { certificate } from '../lab/certificates';
import { startControlPlane } from '../lab/control-plane';
import { deploy, seeThrough } from '../lab/deployments';
import { isRelease, startFaultProxy } from '../lab/fault-proxy';
import { enforcingDirectly } from '../lab/fleetmend';
import { base64, decoded } from '../lab/kube-api';
import { cleanUp, eventually } from '../lab/processes';
import { BAD_SIGNATURE, denial, PULL, PULL_DATA, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { queueEvent, workshopOn } from '../lab/workshop';

const LEASE = 20_000;
const POLICY = {
  secretSources: [
    { match: { name: 'copied' }, copy: { namespace: 'library' } },
    { match: { name: 'signed' }, selfSigned: { dnsNames: ['web'] } },
    { match: { name: 'minted' }, token: { serviceAccount: 'app', audience: 'lab' } },
  ],
  rules: [{ action: 'approve' }],
};
let plane, admin, stage, tls, reversed;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
  const issuer = await certificate();
  const leaf = await certificate({ host: 'shop.example', issuer });
  reversed = { ...leaf.data, 'tls.crt': base64(issuer.cert + leaf.cert) };
  await stage.secret(await stage.namespace('library'), 'copied', PULL_DATA, {}, { type: PULL });
});
afterAll(cleanUp);

/** Counts the moments before and after each write, to the store or the cluster. From the chosen one, nothing gets out. */
function fuse({ ports }) {
  const state = { moment: 0, blowsAt: Infinity };
  const tick = () => {
    if (++state.moment >= state.blowsAt) throw new Error('cut off');
  };
  const fused = (target, writes) =>
    Object.fromEntries(
      Object.entries(target).map(([name, call]) => {
        if (!writes.includes(name)) return [name, call];
        return [
          name,
          async (...args) => {
            if (args.at(-1)?.dryRun || (name === 'put' && args[0].collection === 'audit')) return call(...args);
            tick();
            const result = await call(...args);
            tick();
            return result;
          },
        ];
      }),
    );
  const { connect } = ports;
  // An agent's journal is in the cluster, so there these are all its writes.
  if (!THROUGH_AGENT) ports.store = fused(ports.store, ['put']);
  ports.connect = (access) => fused(connect(access), ['create', 'patch', 'delete', 'evict', 'requestToken']);
  return state;
}

/** What a namespace holds, without backups and what differs from run to run. */
async function contents(namespace) {
  const lists = await Promise.all(
    ['Secret', 'ServiceAccount', 'Role', 'RoleBinding'].map((kind) => admin.list(kind, namespace)),
  );
  const objects = lists
    .flat()
    .filter(({ metadata: { name } }) => name !== 'default' && !name.startsWith('fleetmend-backup'));
  return objects.map(
    ({ metadata: { name, labels, annotations, managedFields }, type, data, rules, secrets, imagePullSecrets }) => {
      const isOwn = labels?.['app.kubernetes.io/managed-by'] === 'fleetmend';
      if (isOwn)
        return {
          name: name.replace(/^fleetmend:.*/, 'grant'),
          type,
          rules,
          data: name === 'copied' ? data : Object.keys(data ?? {}),
        };
      if (name === 'old-token') return { name, isRefused: decoded(data.token).endsWith(BAD_SIGNATURE) };
      return {
        name,
        labels,
        annotations,
        type,
        data,
        secrets,
        imagePullSecrets,
        managers: type && name !== 'chain' && managedFields.map(({ manager }) => manager),
      };
    },
  );
}

const FAULTS = {
  rbac: (namespace) => denial(`${namespace}/app`, 'list', 'pods', { namespace }),
  token: () => 'serviceaccount app does not have a token',
  'secret-type': (namespace) => typeErrorIn(namespace, 'cert'),
  'a copy': () => 'secret "copied" not found',
  'a self-signed pair': () => 'secret "signed" not found',
  'a token in a Secret': () => 'secret "minted" not found',
  'service-account': () => 'serviceaccount "other" not found',
  async 'secret-value'(namespace) {
    await stage.secret(namespace, 'chain', reversed, {}, { type: TLS });
    const spec = { defaultBackend: { service: { name: 'web', port: { number: 80 } } }, tls: [{ secretName: 'chain' }] };
    await admin.create({ kind: 'Ingress', metadata: { namespace, name: 'web' }, spec });
    return { kind: 'secret-value-flawed', namespace, name: 'chain', key: 'tls.crt', flaw: 'chain-order' };
  },
  async 'a refused token'(namespace) {
    await stage.refusedToken(namespace, 'old-token', 'app');
    return { kind: 'token-missing', cause: 'refused', namespace, name: 'app', secret: 'old-token' };
  },
  async 'image-pull'(namespace) {
    await stage.secret(namespace, 'login', PULL_DATA, {}, { type: PULL });
    const spec = { serviceAccountName: 'app', containers: [{ name: 'main', image: 'registry.example/web' }] };
    await admin.create({ kind: 'Pod', metadata: { namespace, name: 'web' }, spec });
    return { kind: 'pull-refused', registry: 'registry.example' };
  },
};

const EACH_KIND_OF_STEP = ['rbac', 'token', 'secret-type', 'secret-value'];

/** One repair and its undo, with `verb` cut off at a moment. Returns how many moments `verb` had, and what is left. */
async function attempt(fault, verb, blowsAt) {
  const namespace = await stage.namespace();
  await stage.account(namespace, 'app', {}, { secrets: [{ name: 'cert' }] });
  await stage.secret(namespace, 'cert', tls, { labels: { a: 'b' }, annotations: { c: 'd' } });
  const [report, before] = [await fault(namespace), await contents(namespace)];
  const shop = await workshopOn(plane, POLICY);
  const blown = fuse(shop);
  const { id, plan } = await shop.handle(report, { namespace, serviceAccount: report.registry && 'app' });
  if (verb === 'undo') await shop.decide('approve', { id, plan });
  await shop.call('POST', `/v1/incidents/${id}/${verb}`, { planHash: plan.hash });

  Object.assign(blown, { moment: 0, blowsAt });
  const pass = () =>
    shop.handlers.remediate(queueEvent({ version: 1, worker: 'remediate', collection: 'incidents', id }), {});
  do await pass();
  while ((await shop.stepAgents()) && blown.moment < blowsAt);
  const moments = blown.moment;
  blown.blowsAt = Infinity;
  shop.restart();
  await shop.settle(LEASE + 1);
  // An agent that is cut off can still say so, and its run is tried again after a pause.
  if (THROUGH_AGENT) await shop.settle(2000);
  const { state, runs } = await shop.only();
  return { moments, before, result: { state, runs: runs.length, contents: await contents(namespace) } };
}

describe.each(['approve', 'undo'])('cut off before and after each write of %s', (verb) => {
  const names = THROUGH_AGENT ? EACH_KIND_OF_STEP : Object.keys(FAULTS);
  test.each(names.filter((name) => verb === 'approve' || name !== 'a refused token'))(
    '%s ends as it would have',
    async (name) => {
      const whole = await attempt(FAULTS[name], verb, Infinity);
      expect(whole.result).toMatchObject({ state: verb === 'undo' ? 'undone' : 'repaired', runs: 1 });
      if (verb === 'undo') expect(whole.result.contents).toEqual(whole.before);
      else expect(whole.result.contents).not.toEqual(whole.before);
      expect(whole.moments).toBeGreaterThanOrEqual(10);
      for (let moment = 1; moment <= whole.moments; moment++) {
        expect({ moment, ...(await attempt(FAULTS[name], verb, moment)).result }).toEqual({ moment, ...whole.result });
      }
    },
  );
});

/** A grant that ends by replacing two pods. `beginsAt` is the moment after the grant's last journal entry. */
async function attemptRestart(web, namespace, resource, blowsAt) {
  await web.markAll('crashing');
  const [before, shop, evicted] = [await web.uids(), await workshopOn(plane, POLICY), new Set()];
  const { connect } = shop.ports;
  let beginsAt;
  shop.ports.connect = (access) => ({
    ...connect(access),
    async evict(pod, options) {
      await connect(access).evict(pod, options);
      if (options?.dryRun) return;
      evicted.add(pod.uid);
      // Two journal entries come before the first eviction.
      beginsAt ??= blown.moment - 5;
    },
  });
  const blown = fuse(shop);
  const report = denial(`${namespace}/app`, 'get', resource, { namespace, apiGroup: 'lab.example' });
  const { id, plan } = await shop.handle(report, { namespace });
  await shop.call('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash });

  Object.assign(blown, { moment: 0, blowsAt });
  const wakeUp = queueEvent({ version: 1, worker: 'remediate', collection: 'incidents', id });
  while (blown.moment < blowsAt && (await shop.only()).state !== 'repaired') {
    do await shop.handlers.remediate(wakeUp, {});
    while ((await shop.stepAgents()) && blown.moment < blowsAt);
    await web.pods();
    await web.startNew('ready');
    shop.skip(11_000);
  }
  const moments = blown.moment;
  blown.blowsAt = Infinity;
  shop.restart();
  await shop.settle(LEASE + 1);
  const { state, runs, history } = await seeThrough(shop, { id }, web, 'ready', 11_000);
  const result = {
    ...{ state, runs: runs.length, evicted: [...evicted].map((uid) => before.indexOf(uid)).sort() },
    recorded: history.filter(({ reason }) => reason.startsWith('Evicted')).length,
  };
  return { moments, beginsAt, result };
}

test('a restart that is cut off after each write evicts each old pod, and no successor', async () => {
  const namespace = await stage.namespace();
  await stage.account(namespace, 'app');
  const web = await deploy(admin, namespace, 'web', { replicas: 2, pod: { serviceAccountName: 'app' } });
  const expected = { state: 'repaired', runs: 1, evicted: [0, 1], recorded: 2 };
  const whole = await attemptRestart(web, namespace, 'things', Infinity);
  expect(whole.result).toEqual(expected);
  // The grant's own writes are tried above. Just after one write, the world is as it is just before the next.
  for (let moment = whole.beginsAt; moment <= whole.moments; moment += 2) {
    const { result } = await attemptRestart(web, namespace, `things${moment}`, moment);
    expect({ moment, ...result }).toEqual({ moment, ...expected });
  }
});

testDirect('after SIGKILL between delete and create, a restart brings the Secret back within 30 seconds', async () => {
  const namespace = await stage.namespace();
  await stage.secret(namespace, 'cert', tls, { annotations: { c: 'd' } });
  const proxy = await startFaultProxy(plane);
  const first = await enforcingDirectly(proxy);
  proxy.intercept = (request) => isRelease(request) && { after: () => first.process.stop('SIGKILL') };
  await stage.warn(namespace, typeErrorIn(namespace, 'cert'));
  await first.process.exited;
  expect(await admin.get('Secret', namespace, 'cert')).toBeUndefined();

  proxy.intercept = () => undefined;
  const restarting = enforcingDirectly(proxy, { dataDir: first.dataDir });
  const restored = await eventually(() => admin.get('Secret', namespace, 'cert'), 'the Secret to be back', 30_000);
  expect(restored).toMatchObject({ type: TLS, data: tls, metadata: { annotations: { c: 'd' } } });
  await (await restarting).incident({ namespace }, 'repaired');
});
