import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { eventually, sleep } from '../lab/processes';
import { denial, stageOn, TLS, tlsData } from '../lab/stage';
import { report, timed, timedInTurn } from './figures';
import { copyOf, seedCopies, seededFleet } from './seed';

const [CLUSTERS, GROUPS, HOUR] = [1000, 100, 3_600_000];
/** How many rechecks their cost is measured over. */
const SAMPLE = 5000;

const cpuMs = (pid) =>
  readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(' ')
    .slice(13, 15)
    .reduce((sum, ticks) => sum + 10 * ticks, 0);

async function compareQueries(large, small) {
  const sides = {
    value: await startFleetmend(['serve'], { dataDir: large }),
    baseline: await startFleetmend(['serve'], { dataDir: small }),
  };
  const page = (query) => (fleetmend) => fleetmend.call('GET', `/v1/incidents?${query}`);
  async function cli(fleetmend, ...args) {
    const { code, stderr } = await fleetmend.cli(...args);
    if (code !== 0) throw new Error(stderr);
  }
  const listGroups = (fleetmend) => cli(fleetmend, 'incident', 'list', '--group');
  const setMode = (fleetmend, round) =>
    cli(fleetmend, 'cluster', 'set', 'cluster-0', '--mode', round % 2 ? 'observe' : 'enforce', '--yes');

  const { items, next } = await page('cluster=cluster-0')(sides.value);
  report("Requests for one cluster's 100 incidents", {
    value: items.length === GROUPS && !next ? 1 : Infinity,
    baseline: 1,
    unit: 'requests',
    atMost: 1,
  });
  for (const [what, rounds, work, atMost] of [
    ["A page of one cluster's incidents", 31, page('cluster=cluster-0'), 1.5],
    ['A page of two states', 31, page('state=failed,awaiting-approval'), 1.5],
    ['incident list --group', 5, listGroups, 2],
    ['cluster set', 5, setMode, 1.5],
  ])
    report(`${what}, 100,000 incidents against 10,000`, { ...(await timedInTurn(rounds, sides, work)), atMost });
  for (const { process } of Object.values(sides)) await process.stop();
}

/** Starts a back end whose clock is ahead, so that every incident is overdue. */
async function startOverdue(dataDir) {
  const clock = `const now=Date.now;Date.now=()=>now()+${2 * HOUR}`;
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(clock)}` };
  const count = new Database(join(dataDir, 'fleetmend.db')).prepare(
    `SELECT count(*) AS due FROM records WHERE due_set = 'routine' AND due_at <= ?`,
  );
  const startedAt = Date.now() + 2 * HOUR;
  const overdue = () => count.get(startedAt).due;
  const before = overdue();
  const fleetmend = await startFleetmend(['serve'], { dataDir, env });
  const until = async (left) => {
    while (overdue() > left) await sleep(1000);
  };
  await until(before - 2000);
  const [cpu, left] = [cpuMs(fleetmend.process.pid), overdue()];
  await until(left - SAMPLE);
  return { fleetmend, overdue, until, before, cpuEach: (cpuMs(fleetmend.process.pid) - cpu) / (left - overdue()) };
}

export async function scale() {
  const plane = await startControlPlane();
  const [stage, data] = [stageOn(plane), await tlsData()];
  const { dataDir, shop, names } = await seededFleet(plane, CLUSTERS);
  const namespace = await stage.namespace();
  for (let at = 0; at < GROUPS; at++) {
    await stage.account(namespace, `app-${at}`);
    await shop.report(denial(`${namespace}/app-${at}`, 'list', 'pods', { namespace }), { namespace }, names[0]);
  }
  await shop.settle();
  const [confirmed, dueFrom] = [await shop.all(), Date.now() + HOUR];
  const seed = (clusters) => seedCopies(shop, confirmed, clusters, dueFrom);

  await seed(names.slice(0, CLUSTERS / 10));
  const small = copyOf(dataDir);
  const smallBacklog = await startOverdue(copyOf(dataDir));
  await smallBacklog.fleetmend.process.stop();
  await seed(names.slice(CLUSTERS / 10));
  await compareQueries(dataDir, small);

  const began = Date.now();
  const { fleetmend, overdue, until, before, cpuEach } = await startOverdue(dataDir);
  report('CPU for one recheck, 100,000 overdue against 10,000', {
    value: cpuEach,
    baseline: smallBacklog.cpuEach,
    unit: 'ms',
    atMost: 1.5,
  });
  const times = [];
  for (; times.length < 20; await sleep(300)) {
    const name = `cert-${times.length}`;
    await stage.secret(namespace, name, data);
    const fact = { kind: 'secret-type-mismatch', name, namespace, wantedType: TLS };
    const batch = {
      version: 1,
      clusterUid: await stage.clusterUid(),
      findings: [{ series: name, total: 1, fact, origin: { source: 'events', namespace } }],
    };
    const isRepaired = () => fleetmend.process.output.includes(`repaired: Secret ${namespace}/${name}.`);
    times.push(
      await timed(() =>
        fleetmend
          .call('POST', '/v1/findings', batch, shop.tokens.get(names.at(-1 - times.length)))
          .then(() => eventually(isRepaired, name)),
      ),
    );
  }
  report(`The slowest of 20 fresh repairs, with at least ${overdue()} overdue`, {
    value: Math.max(...times),
    baseline: 2000,
    unit: 'ms',
    atMost: 1,
  });
  await until(0);
  const { states } = await fleetmend.call('GET', '/v1/counts');
  console.log(`${before} overdue records drained in ${Math.round((Date.now() - began) / 1000)} s`);
  report('Incidents that still wait', {
    value: states['awaiting-approval'],
    baseline: CLUSTERS * GROUPS,
    unit: 'incidents',
    atLeast: 1,
    atMost: 1,
  });
}
