import { DEFAULT_LOG_SELECTORS } from '../../forwarder/config';
import { duePartitionsOf } from '../../shared/adapters/aws/table-layout';
import { requestScan } from '../../shared/domain/fleet/scans';
import { liveThrough } from '../lab/agent';
import { startControlPlane } from '../lab/control-plane';
import { denial, rule, stageOn, tlsData, typeErrorIn } from '../lab/stage';
import { queueEvent, workshop } from '../lab/workshop';
import { bill } from './bill';
import { report } from './figures';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const SOURCES = [
  'events',
  'secrets',
  'serviceaccounts',
  'status',
  'log streams',
  'logs of labelled namespaces',
  'logs of fleetmend.io/logs=true',
  ...DEFAULT_LOG_SELECTORS.map((selector) => `logs of ${selector}`),
];
const heartbeat = { intervalSeconds: 300, sources: SOURCES.map((name) => ({ name, state: 'ok' })), dropped: 0 };

/** Counts what some work asks of the ports. On AWS each of these is one call. */
export function metered(shop) {
  const { store, bus, sealer } = shop.ports;
  let used, isSweepCounted;
  const reset = () => {
    used = { storeCalls: 0, readUnits: 0, writeUnits: 0, entries: 0, wakeUps: 0, kms: 0 };
  };
  const units = (value, size) => Math.ceil((JSON.stringify(value ?? '').length + 200) / size);
  const counting =
    (call, count) =>
    async (...args) => {
      const result = await call(...args);
      count(result, ...args);
      return result;
    };
  const read = (result) =>
    Object.assign(used, { storeCalls: used.storeCalls + 1, readUnits: used.readUnits + units(result, 4096) });
  // A record with a due time also moves in the index, which is a delete and a put. A transaction costs double.
  const write = (_, { value, due = {} }, __, effects = []) => {
    const items = units(value, 1024) + effects.length;
    used.storeCalls++;
    used.writeUnits += (effects.length > 0 ? 2 : 1) * items + (Object.values(due).some(Boolean) ? 2 : 0);
  };
  Object.assign(shop.ports, {
    store: {
      ...{
        get: counting(store.get, read),
        list: counting(store.list, read),
        put: counting(store.put, write),
        // A delete is charged by the size of what it deletes.
        async remove(key, ...rest) {
          const { value } = (await store.get(key)) ?? {};
          return counting(store.remove, write)({ ...key, value }, ...rest);
        },
      },
      getMany: counting(store.getMany, (rows) => rows.map(read)),
      due: counting(store.due, (_, set) => isSweepCounted && duePartitionsOf(set).map(() => read())),
    },
    bus: {
      wake: counting(bus.wake, (_, { length }) =>
        Object.assign(used, { entries: used.entries + length, wakeUps: used.wakeUps + length }),
      ),
      publish: counting(bus.publish, (_, { length }) => Object.assign(used, { entries: used.entries + length })),
    },
    sealer: { seal: counting(sealer.seal, () => used.kms++), open: counting(sealer.open, () => used.kms++) },
  });
  reset();
  // The lab's own looks at the store are not the product's.
  const { all } = shop;
  shop.all = async () => {
    const before = { ...used };
    return all().finally(() => Object.assign(used, before));
  };
  // The sweeps that bring other work to its end are paid for anyway.
  return async (work, isSweep = false) => {
    isSweepCounted = isSweep;
    reset();
    await work();
    const result = used;
    reset();
    return result;
  };
}

async function fleetOf(plane, size) {
  const stage = stageOn(plane);
  const shop = workshop();
  const meter = metered(shop);
  const namespace = await stage.namespace();
  await stage.account(namespace, 'app');
  const names = Array.from({ length: size }, (_, at) => `cluster-${at}`);
  const beat = (name) =>
    shop.call('POST', '/v1/findings', { version: 1, findings: [], heartbeat }, shop.tokens.get(name));
  for (const name of names) await shop.register(plane, name);
  await Promise.all(
    names.map((name) =>
      beat(name).then(() =>
        shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace }, name),
      ),
    ),
  );
  await shop.settle();
  const arrived = (await shop.all()).filter(({ state, count }) => state === 'awaiting-approval' && count === 1).length;

  // The clock stands still from here, so that no waiting incident comes up for its recheck.
  await shop.settle();
  const frozen = Math.min(...(await shop.all()).map(({ schedule }) => schedule.recheckAt)) - 1;
  shop.ports.now = () => frozen;
  await stage.secret(namespace, 'cert', await tlsData());
  const sweep = await meter(() => shop.handlers.sweep({}, {}), true);
  const finding = await meter(() => shop.report(typeErrorIn(namespace, 'cert'), { namespace }, names[0]));
  const repair = await meter(() => shop.settle());
  const beats = await meter(() => beat(names[0]));

  // One waiting incident, and one cluster's health, when each is next due.
  const waiting = (await shop.all()).find(({ state }) => state === 'awaiting-approval');
  const due = (collection, id) => async () => {
    const wakeUp = { version: 1, worker: 'recheck', collection, id };
    await shop.ports.bus.wake([wakeUp]);
    await shop.handlers.recheck(queueEvent(wakeUp), {});
  };
  shop.ports.now = () => waiting.schedule.recheckAt;
  const recheck = await meter(due('incidents', waiting.id));
  shop.ports.now = () => frozen + 61 * 60_000;
  await beat(names[1]);
  const probe = await meter(due('health', names[1]));
  return { arrived, sweep, finding, repair, recheck, probe, heartbeat: beats };
}

async function renewal(plane) {
  const stage = stageOn(plane);
  await stage.account('default', 'renews');
  await stage.grant('default/renews', 'default', [rule('', 'serviceaccounts/token', 'create')]);
  const shop = workshop();
  const meter = metered(shop);
  await shop.register({ ...plane, token: await plane.admin.token('default', 'renews', { expirationSeconds: 600 }) });
  return meter(() => shop.settle(200_000));
}

/** Two quiet hours of a cluster with an agent, apart from its forwarder. */
async function quietAgent(plane) {
  const shop = workshop();
  const meter = metered(shop);
  await shop.registerAgent(plane);
  await shop.settle();
  const agent = shop.agents.get('lab');
  let [requests, minutes] = [0, 0];
  const used = await meter(async () => {
    for (; minutes < 120; minutes += agent.pollAfterMs / 60_000, requests++) {
      shop.skip(agent.pollAfterMs);
      await agent.step();
    }
  });
  return { ...used, requests, minutes };
}

/** One scan, and with an agent all its polls until it is at the quiet pace again. */
async function oneScan(plane, register) {
  const shop = workshop();
  const meter = metered(shop);
  await shop[register](plane);
  await shop.settle();
  await requestScan(shop.ports, 'lab');
  const agent = shop.agents.get('lab');
  let requests = 0;
  if (agent) agent.beforeSending = () => requests++;
  const used = await meter(async () => {
    await shop.deliver();
    do {
      await agent?.step();
      shop.skip(agent?.pollAfterMs ?? 0);
      await shop.handlers.sweep({}, {});
      await shop.deliver();
    } while (agent?.pollAfterMs < 55_000);
  });
  return { ...used, requests };
}

/**
 * A day of one cluster with an agent and some denials that are days old, with all of its polls. They were reported over
 * three days, and their due times are those that the back end has given them. Clusters share nothing, so a fleet's cost is a multiple.
 */
async function dayWithAgent(plane, denials, { areApproved = false } = {}) {
  const [stage, shop] = [stageOn(plane), workshop()];
  const meter = metered(shop);
  shop.stopClock();
  await shop.registerAgent(plane);
  const agent = shop.agents.get('lab');
  const namespaces = await Promise.all(Array.from({ length: denials }, () => stage.namespace()));
  const deny = (namespace) => shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace });
  for (const [at, namespace] of namespaces.entries()) {
    await stage.account(namespace, 'app');
    await deny(namespace);
    shop.skip((3 * DAY) / denials);
    if (at % 20 === 0) await shop.settle();
  }
  await shop.settle();
  if (areApproved) for (const incident of await shop.all()) await shop.decide('approve', incident);
  // A fault that nothing reports for a week is closed.
  else for (const namespace of namespaces) await deny(namespace);
  await shop.settle(3 * DAY);
  await liveThrough(shop, agent, 12 * HOUR);

  let [requests, answers] = [0, 0];
  agent.beforeSending = ({ type }) => {
    requests++;
    if (type === 'answer') answers++;
  };
  const used = await meter(() => liveThrough(shop, agent, DAY));
  const expected = areApproved ? 'repaired' : 'awaiting-approval';
  const standing = (await shop.all()).filter(({ state }) => state === expected).length;
  if (standing !== denials || answers < denials)
    throw new Error(`Of ${denials} incidents, ${standing} are ${expected}, and the agent gave ${answers} answers.`);
  return { ...used, requests, answers };
}

export async function fleet() {
  const plane = await startControlPlane();
  const [small, large] = [await fleetOf(plane, 100), await fleetOf(plane, 1000)];
  for (const [what, part] of [
    ['taking in one finding', 'finding'],
    ['its whole repair', 'repair'],
    ['an idle sweep', 'sweep'],
  ]) {
    report(`Store calls for ${what}, 1,000 clusters against 100`, {
      value: large[part].storeCalls,
      baseline: small[part].storeCalls,
      unit: 'calls',
      atMost: 1,
    });
  }
  report('Faults confirmed, of those sent', {
    value: small.arrived + large.arrived,
    baseline: 1100,
    unit: 'incidents',
    atLeast: 1,
  });
  const [scan, agentScan] = [await oneScan(plane, 'registerDirect'), await oneScan(plane, 'registerAgent')];
  const agentDays = {
    idle: await dayWithAgent(plane, 0),
    waiting: await dayWithAgent(plane, 100),
    patch: await dayWithAgent(plane, 1, { areApproved: true }),
  };
  bill({ ...large, scan, agentScan, agentDays, renewal: await renewal(plane), agent: await quietAgent(plane) });
}
