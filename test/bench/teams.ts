import { pendingTeamChanges } from '../../shared/domain/policy/recheck-requests';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend } from '../lab/fleetmend';
import { sleep } from '../lab/processes';
import { report, timed, timedInTurn } from './figures';
import { copyOf, waitingFleet, workshopOver } from './seed';

const TEAMS = 40;

/** Forty teams, and one that has so little that a search of the whole fleet would not fill its page. */
const teams = [
  { name: 'small', namespaces: ['*-0'] },
  ...Array.from({ length: TEAMS - 1 }, (_, at) => ({
    name: `team-${at + 1}`,
    namespaces: [`*-${at + 1}`, `*-${at + 41}`, `*-${at + 81}`],
  })),
];

async function indexTeams(dataDir, shop, size) {
  const fleetmend = await startFleetmend(['serve'], { dataDir });
  await fleetmend.call('PUT', '/v1/policy', {});
  const indexing = await timed(async () => {
    await fleetmend.call('PUT', '/v1/policy', { teams });
    while ((await pendingTeamChanges(shop.ports)).length > 0) await sleep(500);
  });
  // The rechecks that a new policy starts would be timed too.
  await fleetmend.process.stop();
  const { token } = await shop.call('POST', '/v1/tokens', { name: `small-${size}`, scopes: ['read'], team: 'small' });
  // A copy keeps this size to be timed, while the folder itself is filled further.
  const copy = workshopOver(copyOf(dataDir));
  const get = (path) => copy.call('GET', path, undefined, token);
  const [{ items }, { states }] = [await get('/v1/incidents'), await get('/v1/counts')];
  const isRight =
    items.length === 100 &&
    items.every(({ target }) => target.namespace === 'apps-0') &&
    states['awaiting-approval'] === size;
  return { requests: isRight ? 1 : Infinity, indexing, get };
}

export async function teamPages() {
  const { dataDir, shop, fill } = await waitingFleet(await startControlPlane());
  const withClusters = (count) => fill(count).then(() => indexTeams(dataDir, shop, count));
  const [small, large] = [await withClusters(100), await withClusters(1000)];
  report("Requests for a team's first page, among 100,000 incidents", {
    value: large.requests,
    baseline: 1,
    unit: 'requests',
    atMost: 1,
  });
  const timeOf = (path) => timedInTurn(31, { value: large, baseline: small }, ({ get }) => get(path));
  for (const [what, figure] of [
    ["A team's first page", { ...(await timeOf('/v1/incidents')), atMost: 1.5 }],
    ["A team's counts", { ...(await timeOf('/v1/counts')), atMost: 1.5 }],
    ['Indexing every incident for new teams', { value: large.indexing, baseline: small.indexing, unit: 'ms' }],
  ])
    report(`${what}, 100,000 incidents against 10,000`, figure);
}
