import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { eventually, scratchFolder, sleep } from '../lab/processes';
import { denial, stageOn, TLS, tlsData } from '../lab/stage';
import { median, report, timed } from './figures';
import { seedCopies, seededFleet } from './seed';

const [CLUSTERS, GROUPS, HOUR] = [1000, 100, 3_600_000];
/** How many rechecks their cost is measured over. */
const SAMPLE = 5000;

const cpuMs = (pid) =>
  readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(' ')
    .slice(13, 15)
    .reduce((sum, ticks) => sum + 10 * ticks, 0);

async function medianOf(rounds, work) {
  const times = [];
  for (let round = -2; round < rounds; round++) times.push(await timed(() => work(round)));
  return median(times.slice(2));
}

async function measureQueries(dataDir) {
  const fleetmend = await startFleetmend(['serve'], { dataDir });
  const cli = async (...args) => {
    const { code, stderr } = await fleetmend.cli(...args);
    if (code !== 0) throw new Error(stderr);
  };
  const page = (query) => medianOf(31, () => fleetmend.call('GET', `/v1/incidents?${query}`));
  const { items, next } = await fleetmend.call('GET', '/v1/incidents?cluster=cluster-0');
  const figures = {
    requests: items.length === GROUPS && !next ? 1 : Infinity,
    byCluster: await page('cluster=cluster-0'),
    byState: await page('state=failed,awaiting-approval'),
    groups: await medianOf(5, () => cli('incident', 'list', '--group')),
    set: await medianOf(5, (round) =>
      cli('cluster', 'set', 'cluster-0', '--mode', round % 2 ? 'observe' : 'enforce', '--yes'),
    ),
  };
  await fleetmend.process.stop();
  return figures;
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

function copyOf(dataDir) {
  const copy = scratchFolder();
  cpSync(dataDir, copy, { recursive: true });
  return copy;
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
  const small = await measureQueries(copyOf(dataDir));
  const smallBacklog = await startOverdue(copyOf(dataDir));
  await smallBacklog.fleetmend.process.stop();
  await seed(names.slice(CLUSTERS / 10));
  const large = await measureQueries(dataDir);
  for (const [what, part, atMost] of [
    ["A page of one cluster's incidents", 'byCluster', 1.5],
    ['A page of two states', 'byState', 1.5],
    ['cluster set', 'set', 1.5],
    ['incident list --group', 'groups', 2],
  ])
    report(`${what}, 100,000 incidents against 10,000`, {
      value: large[part],
      baseline: small[part],
      unit: 'ms',
      atMost,
    });
  report("Requests for one cluster's 100 incidents", {
    value: large.requests,
    baseline: 1,
    unit: 'requests',
    atMost: 1,
  });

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
    const batch = { version: 1, findings: [{ series: name, total: 1, fact, origin: { source: 'events', namespace } }] };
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
