import { areTeamsBeingIndexed } from '../../shared/domain/store/recheck-requests';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { sleep } from '../lab/processes';
import { denial, stageOn } from '../lab/stage';
import { median, report, timed } from './figures';
import { seedCopy, seededFleet } from './seed';

const [CLUSTERS, GROUPS, TEAMS, HOUR] = [1000, 100, 40, 3_600_000];

/** Forty teams, and one that has so little that a search of the whole fleet would not fill its page. */
const teams = [
  { name: 'small', namespaces: ['*-0'] },
  ...Array.from({ length: TEAMS - 1 }, (_, at) => ({
    name: `team-${at + 1}`,
    namespaces: [`*-${at + 1}`, `*-${at + 41}`, `*-${at + 81}`],
  })),
];

async function measure(dataDir, shop, size) {
  const fleetmend = await startFleetmend(['serve'], { dataDir });
  await fleetmend.call('PUT', '/v1/policy', {});
  const indexing = await timed(async () => {
    await fleetmend.call('PUT', '/v1/policy', { teams });
    while (await areTeamsBeingIndexed(shop.ports)) await sleep(500);
  });
  // The rechecks that a new policy starts would be timed too.
  await fleetmend.process.stop();
  const { token } = await shop.call('POST', '/v1/tokens', { name: `small-${size}`, scopes: ['read'], team: 'small' });
  const get = (path) => shop.call('GET', path, undefined, token);
  async function medianFor(path) {
    const times = [];
    for (let round = 0; round < 31; round++) times.push(await timed(() => get(path)));
    return median(times);
  }
  const [{ items }, { states }] = [await get('/v1/incidents'), await get('/v1/counts')];
  const isRight =
    items.length === 100 &&
    items.every(({ target }) => target.namespace === 'apps-0') &&
    states['awaiting-approval'] === size;
  return {
    requests: isRight ? 1 : Infinity,
    indexing,
    page: await medianFor('/v1/incidents'),
    counts: await medianFor('/v1/counts'),
  };
}

export async function teamPages() {
  const plane = await startControlPlane();
  const stage = stageOn(plane);
  const { dataDir, shop, names } = await seededFleet(plane, CLUSTERS);
  for (let at = 0; at < GROUPS; at++) {
    const namespace = await stage.namespace(`apps-${at}`);
    await stage.account(namespace, 'app');
    await shop.report(denial(`${namespace}/app`, 'list', 'pods', { namespace }), { namespace }, names[0]);
  }
  await shop.settle();
  const confirmed = await shop.all();
  async function withClusters(from, to) {
    for (const cluster of names.slice(from, to))
      for (const incident of confirmed) await seedCopy(shop, incident, cluster, Date.now() + HOUR);
    return measure(dataDir, shop, to);
  }
  const [small, large] = [await withClusters(0, CLUSTERS / 10), await withClusters(CLUSTERS / 10, CLUSTERS)];
  report("Requests for a team's first page, among 100,000 incidents", {
    value: large.requests,
    baseline: 1,
    unit: 'requests',
    atMost: 1,
  });
  for (const [what, part, atMost] of [
    ["A team's first page", 'page', 1.5],
    ["A team's counts", 'counts', 1.5],
    ['Indexing every incident for new teams', 'indexing'],
  ])
    report(`${what}, 100,000 incidents against 10,000`, {
      value: large[part],
      baseline: small[part],
      unit: 'ms',
      atMost,
    });
}
