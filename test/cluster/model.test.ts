import fc from 'fast-check';
import { isAlertName } from '../../shared/domain/alerts/alert';
import { clusters } from '../../shared/domain/fleet/clusters';
import { dueOf, passDueAt } from '../../shared/domain/incident/due';
import { isHeld } from '../../shared/domain/incident/incident';
import { recheck } from '../../shared/domain/reconcile/recheck';
import { reconcile } from '../../shared/domain/reconcile/reconcile';
import { isClosed } from '../../shared/domain/timeline/timeline';
import { KubeError } from '../../shared/engine/kube';
import { THROUGH_AGENT } from '../lab/agent';
import { consentLedger } from '../lab/consent';
import { startControlPlane } from '../lab/control-plane';
import { cleanUp } from '../lab/processes';
import { stageOn, TLS, tlsData } from '../lab/stage';
import { queueEvent, workshop } from '../lab/workshop';

// The real reconcile, on real control planes, with people and faults cutting in between any two of its calls.

const HOUR = 3_600_000;
let planes, tls;
let plays = 0;

beforeAll(async () => {
  [tls, ...planes] = await Promise.all([tlsData(), startControlPlane(), startControlPlane(), startControlPlane()]);
});
afterAll(cleanUp);

const one = (...values) => fc.constantFrom(...values);
const move = (is, fields = {}) => fc.record({ is: fc.constant(is), ...fields });
const decision = (...verbs) => move('decide', { verb: one(...verbs), asGroup: fc.boolean() });
const waiting = move('wait', { ms: one(2000, 21_000, 21_000, HOUR + 1) });
const change = fc.oneof(
  { weight: 3, arbitrary: decision('reject', 'cancel', 'cancel', 'undo') },
  { weight: 2, arbitrary: move('pause', { where: one('*', 'a') }) },
  move('policy', { action: one('auto', 'approve', 'observe', 'protect') }),
  move('mode', { mode: one('observe') }),
  { weight: 2, arbitrary: move('register') },
  { weight: 2, arbitrary: move('wait', { ms: one(HOUR + 1) }) },
);
/** `stall` outlasts the lease, and lets another worker in. */
const work = move('work', {
  failing: one(undefined, undefined, 'first', 'first', 'second'),
  doesLand: one(false, false, true),
  during: fc.option(fc.record({ call: fc.nat(22), move: fc.oneof(change, move('stall')) }), { freq: 3 }),
});
const plainWork = move('work');
/** A fault, some consent to its repair, and whatever then gets in the way. */
const episode = fc.record({
  repair: one('rbac', 'rbac', 'secret-type'),
  moves: fc
    .tuple(
      fc.array(move('report', { cluster: one('a', 'a', 'b'), right: fc.nat(2), total: fc.nat(5) }), {
        minLength: 1,
        maxLength: 3,
      }),
      fc.oneof(plainWork, work),
      fc.oneof(
        { weight: 3, arbitrary: decision('approve') },
        decision('reject'),
        move('policy', { action: one('auto') }),
      ),
      work,
      fc.array(change, { maxLength: 2 }),
      fc.array(fc.oneof(waiting, decision('approve')), { minLength: 1, maxLength: 2 }),
      plainWork,
      move('relent'),
    )
    .map((parts) => parts.flat()),
});

async function stagePlay(sabotage = (_, row) => row) {
  const namespace = `play-${++plays}`;
  for (const stage of planes.map(stageOn)) {
    await stage.account(await stage.namespace(namespace), 'app');
    await stage.secret(namespace, 'cert', tls);
  }
  const shop = workshop();
  const { store } = shop.ports;
  const workersStore = { ...store, get: async (key) => sabotage(key.collection, await store.get(key)) };
  const ledger = consentLedger(shop.ports.now);
  const play = { namespace, shop, workersStore, ledger, wrongs: [], totals: new Map(), writes: 0 };
  await register(play, 'a', planes[0]);
  await register(play, 'b', planes[1]);
  await act(play, { is: 'policy', action: 'approve' });
  return play;
}

async function register({ shop, ledger }, cluster, plane) {
  await shop.register(plane, cluster);
  ledger.world.planes[cluster] = plane;
  ledger.world.observed.delete(cluster);
}

/** The real client, with each write shown to the ledger, and a chance for something to happen after each call. */
function watchedClient(play, { cluster, repair }, plane, kube, { failing, doesLand, during }) {
  const { ledger, namespace, wrongs } = play;
  let calls = 0;
  async function judged(method, [object, ...rest], send) {
    const which = rest.at(-1)?.dryRun ? undefined : await kindOfWrite(method, object, rest[0]);
    if (!which) return send();
    const things = repair === 'rbac' ? object.rules?.map(({ resources }) => resources[0]) : ['cert'];
    if (which === failing && !doesLand) throw new KubeError(503, 'Not now.');
    const why =
      which === 'first'
        ? ledger.firstWrite(cluster, repair, plane, things)
        : repair === 'rbac' && ledger.laterWrite(cluster, repair, plane);
    if (why) wrongs.push(`${method} ${object.kind} for ${cluster} ${why}`);
    const result = await send();
    play.writes++;
    if (which === 'second') ledger.tookEffect(cluster, repair);
    if (which === failing) throw new KubeError(0, 'No answer.');
    return result;
  }
  async function kindOfWrite(method, { kind, name, metadata, type }, patch) {
    if (method === 'create')
      return kind === 'Role'
        ? 'first'
        : kind === 'RoleBinding' || (metadata.name === 'cert' && type === TLS)
          ? 'second'
          : undefined;
    const live =
      method !== 'get' &&
      method !== 'allows' &&
      (name === 'cert' || kind === 'Role') &&
      (await plane.admin.get(kind, namespace, name));
    // A retype begins by putting its finalizer on the Secret.
    if (live?.type === 'Opaque')
      return method === 'patch' && patch[1].path.endsWith('/finalizers') && patch[1].value.length > 0
        ? 'first'
        : undefined;
    if (live && method === 'delete')
      ledger.tookBack(cluster, repair, live.rules?.map(({ resources }) => resources[0]) ?? ['cert']);
    return undefined;
  }
  const watched =
    (method) =>
    async (...args) => {
      if (args[0].kind === 'ConfigMap') return kube[method](...args);
      const result = await judged(method, args, () => kube[method](...args));
      // A call that runs beside others is no place to cut in: the next write would not wait for it.
      if (method !== 'allows' && calls++ === during?.call) await act(play, during.move, repair);
      return result;
    };
  return {
    ...kube,
    ...Object.fromEntries(['get', 'allows', 'create', 'patch', 'delete'].map((method) => [method, watched(method)])),
  };
}

/** Does all that is due, but for passes over incidents. */
async function doBackgroundWork({ shop }) {
  for (let round = 0; round < 20; round++) {
    shop.wakeUps.length = 0;
    await shop.handlers.sweep({}, {});
    const wakeUps = shop.wakeUps.filter(({ worker, collection }) => worker === 'notify' || collection !== 'incidents');
    if (wakeUps.length === 0) return;
    for (const wakeUp of wakeUps) await shop.handlers[wakeUp.worker](queueEvent(wakeUp), {});
  }
}

async function makePasses(play, how = {}) {
  const { shop } = play;
  for (const agent of shop.agents.values()) await agent.step({ only: 'no task' });
  await doBackgroundWork(play);
  for (const incident of await shop.all()) {
    const connect = (access, client = shop.ports.connect(access)) =>
      watchedClient(
        play,
        incident,
        planes.find(({ server }) => server === access.server),
        client,
        incident.cluster === 'a' ? how : {},
      );
    const ports = { ...shop.ports, store: play.workersStore, connect };
    if (isAlertName(incident.repair)) continue;
    await (dueOf(incident).remediate <= ports.now() ? reconcile : recheck)(ports, incident.id);
    // A wake-up may be repeated.
    if (!how.failing) await reconcile(ports, incident.id);
    const agent = shop.agents.get(incident.cluster);
    const kube = agent && connect(play.ledger.world.planes[incident.cluster], agent.client);
    for (let turn = 0; agent && turn < 8 && (await agent.step({ kube, only: incident.id })); turn++)
      await reconcile(ports, incident.id);
  }
}

async function decide(play, { verb, asGroup }, repair) {
  const { shop, ledger } = play;
  const shown = await shop.listed(`repair=${repair}`);
  const members = shown.filter((each) => (asGroup ? each.actions.includes(verb) : each.cluster === 'a'));
  if (members.length === 0) return;
  const plans = Object.fromEntries(members.map(({ id, plan }) => [id, plan?.hash ?? null]));
  const { status } = await (asGroup
    ? shop.request('POST', `/v1/groups/${members[0].fingerprint}/${verb}`, { plans })
    : shop.request('POST', `/v1/incidents/${members[0].id}/${verb}`, { planHash: members[0].plan?.hash }));
  if (status >= 300) return;
  const before = (await shop.all()).map(({ history }) => history.at(-1).sequence);
  if (asGroup) await doBackgroundWork(play);
  const after = await shop.all();
  // A group's No is carried out in the background, and may find that an incident can no longer take it.
  const hasTaken = ({ id }) =>
    after.some(
      (each, at) =>
        each.id === id && each.history.some(({ sequence, action }) => sequence > before[at] && action === verb),
    );
  for (const member of members.filter((each) => !asGroup || verb === 'approve' || hasTaken(each)))
    ledger.decided(verb, member, !asGroup);
}

const MOVES = {
  decide,
  work: (play, how) => makePasses(play, how),
  wait: ({ shop }, { ms }) => shop.skip(ms),
  register: (play) => register(play, 'a', play.ledger.world.planes.a === planes[0] ? planes[2] : planes[0]),
  async stall(play) {
    play.shop.skip(21_000);
    await makePasses(play);
  },
  async report({ shop, ledger, namespace, totals }, { cluster, right, total }, repair) {
    const fact =
      repair === 'rbac'
        ? {
            kind: 'rbac-denied',
            serviceAccount: `${namespace}/app`,
            verb: 'get',
            apiGroup: '',
            resource: `things${right}`,
            namespace,
          }
        : { kind: 'secret-type-mismatch', name: 'cert', namespace, wantedType: TLS };
    const [series, key] = [`${repair}-${right}`, `${cluster} ${repair} ${right}`];
    // A total that has not risen is a resend.
    totals.set(key, Math.max(1, (totals.get(key) ?? 0) + total));
    const findings = [{ series, total: totals.get(key), fact, origin: { source: 'events', namespace } }];
    await shop.call(
      'POST',
      '/v1/findings',
      { version: 1, findings, clusterUid: (await clusters.get(shop.ports, cluster))?.uid },
      shop.tokens.get(cluster),
    );
    ledger.reported(cluster, repair);
    // Denials are given a moment to settle.
    shop.skip(2000);
  },
  async pause({ shop, ledger }, { where }) {
    await shop.call('POST', '/v1/pause', where === '*' ? {} : { cluster: where });
    ledger.paused(where);
  },
  async policy({ shop, ledger, namespace }, { action }) {
    const budgets = { perClusterPerHour: 100 };
    await shop.policy(action === 'protect' ? { protectedNamespaces: [namespace] } : { rules: [{ action }], budgets });
    ledger.world.action = action;
  },
  async mode({ shop, ledger }, { mode }) {
    await shop.call('PATCH', '/v1/clusters/a', { mode });
    ledger.world.observed[mode === 'observe' ? 'add' : 'delete']('a');
  },
  async relent(play) {
    const { shop, ledger } = play;
    for (const body of [{}, { cluster: 'a' }]) await shop.call('POST', '/v1/resume', body);
    ledger.resumed();
    await act(play, { is: 'mode', mode: 'enforce' });
    if (ledger.world.action !== 'auto') await act(play, { is: 'policy', action: 'approve' });
    await makePasses(play);
  },
};

async function act(play, each, repair) {
  play.shop.skip(5);
  await MOVES[each.is](play, each, repair);
}

async function checkRecords({ shop, totals, wrongs }) {
  for (const incident of (await shop.all()).filter(({ evidence }) => evidence.length > 0)) {
    const { cluster, repair, state, count, runs, history, abandoned } = incident;
    const sent = [...totals]
      .filter(([key]) => key.startsWith(`${cluster} ${repair}`))
      .reduce((sum, [, total]) => sum + total, 0);
    const active = runs.filter(({ phase, stranded }) => phase.endsWith('ing') && !stranded);
    const holds = {
      'a run is under way only while repairing': active.length === 0 || state === 'repairing',
      'one repair at a time': active.filter(({ phase }) => phase === 'applying').length <= 1,
      'something is due': isClosed(incident) || isHeld(incident) || abandoned || passDueAt(incident) !== undefined,
      'a resend counts once': count === sent,
      'history ends in the state': history.at(-1).to === state,
    };
    wrongs.push(...Object.keys(holds).filter((rule) => !holds[rule]));
  }
}

/** With every cluster registered in its turn, everything comes to rest, and no Secret is lost. */
async function checkEnding(play) {
  const { shop, namespace, wrongs } = play;
  for (let turn = 0; turn < 2; turn++) {
    await act(play, { is: 'register' });
    for (let round = 0; round < 4; round++) await act(play, { is: 'stall' });
  }
  await doBackgroundWork(play);
  for (const { id, state } of await shop.all()) {
    if (state === 'repairing') wrongs.push('a run never ends');
    if (shop.events.findLast(({ incident }) => incident === id)?.to !== state)
      wrongs.push('its state was not announced');
  }
  for (const { admin } of planes)
    if ((await admin.get('Secret', namespace, 'cert'))?.data['tls.key'] !== tls['tls.key'])
      wrongs.push('a key is lost');
}

async function playOut(episodes, sabotage) {
  const play = await stagePlay(sabotage);
  for (const { repair, moves } of episodes) {
    for (const each of moves) {
      await act(play, each, repair);
      await checkRecords(play);
      if (play.wrongs.length > 0) return play;
    }
  }
  await checkEnding(play);
  return play;
}

const SEED = Number(process.env.FLEETMEND_MODEL_SEED ?? 20_300_101);
const PLAYS = Number(process.env.FLEETMEND_MODEL_PLAYS ?? (THROUGH_AGENT ? 20 : 40));
const scripts = fc.sample(fc.array(episode, { minLength: 4, maxLength: 6 }), { seed: SEED, numRuns: PLAYS });

test(
  'whatever cuts in, nothing is written without a consent that is still valid, and nothing is lost or stuck',
  async () => {
    let writes = 0;
    for (const [at, episodes] of scripts.entries()) {
      const play = await playOut(episodes);
      const histories =
        play.wrongs.length === 0
          ? []
          : (await play.shop.all()).flatMap(({ cluster, repair, history }) =>
              history.map(({ to, reason }) => `${cluster} ${repair} ${to}: ${reason}`),
            );
      expect({ at, wrongs: play.wrongs, histories }).toEqual({ at, wrongs: [], histories: [] });
      writes += play.writes;
    }
    expect(writes).toBeGreaterThan(3 * PLAYS);
  },
  PLAYS * 10_000,
);

/** Makes the product forget some fields of one kind of record, as a fault in its code might. */
const forgetting = (kind, forget) => (collection, row) => {
  if (collection === kind && row) forget(row.value.record);
  return row;
};

/** The number is that of a play which shows it with the usual seed. It is tried first. */
const FORGETFULNESS = [
  ['a pause', 7, 'during a pause', (collection, row) => (collection === 'pauses' ? undefined : row)],
  [
    'a rejection',
    13,
    'against a rejection',
    forgetting('incidents', ({ hold }) => Object.assign(hold, { rejections: [], needsApproval: undefined })),
  ],
  [
    'a cancel',
    30,
    /after a cancel|against a rejection/,
    forgetting(
      'incidents',
      ({ activeRun }) => activeRun.is === 'cancel' && Object.assign(activeRun, { is: 'apply', by: undefined }),
    ),
  ],
  [
    'when an approval expires',
    19,
    'with no approval',
    forgetting('incidents', ({ activeRun: { consent } }) => consent && Object.assign(consent, { expiresAt: 4e12 })),
  ],
  [
    'which cluster a name meant',
    5,
    /in another cluster|a key is lost/,
    forgetting('clusters', (cluster) => Object.assign(cluster, { uid: undefined, namedAt: undefined })),
  ],
];

// They spoil only what a pass reads, and an agent's consent is not read by a pass.
if (!THROUGH_AGENT)
  test.each(FORGETFULNESS)(
    'and the model notices when the product forgets %s',
    async (_, likeliest, wrong, sabotage) => {
      let wrongs = [];
      for (const episodes of [scripts[likeliest % PLAYS], ...scripts])
        if (wrongs.length === 0) ({ wrongs } = await playOut(episodes, sabotage));
      expect(wrongs.join()).toMatch(wrong);
    },
    300_000,
  );
