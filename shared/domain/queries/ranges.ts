import { matchesGlob } from '../../util/text';
import { seesEverything } from '../access/authorize';
import { isAlertName } from '../alerts/alert';
import { Problem } from '../errors';
import { clusters } from '../fleet/clusters';
import type { Incident } from '../incident/incident';
import { matchesAny, matchesCluster } from '../policy/match';
import type { CorePorts } from '../ports';
import { hasLookups, isIndexed } from '../store/backfills';
import { filteredPage, type Source } from '../store/pages';
import { byId, byTime, idIn, LISTING_INDEX, MANY_NAMES, nameKeyOf } from '../timeline/listing';
import { coverageFor } from './audiences';
import type { Filter } from './filter';
import { indexedUnder, recordsUnder } from './records';
import { wordsIn } from './search';
import { type Viewer, visibleIn } from './visibility';

// A range only makes the search shorter. It must hold all that the filter wants, and it may hold more.

/** The most ranges that are read side by side. A pattern or a label that has more is not narrow. */
const MAX_RANGES = 10;
/** A larger fleet is not read to find out which clusters have a label. */
const MAX_CLUSTERS_READ = 1000;

export const isPattern = (text: string): boolean => text.includes('*');

/** The ranges for the values of a facet that begin as a pattern does. Nothing if there are too many. */
async function rangesLike(
  ports: CorePorts,
  facet: 'cluster' | 'namespace' | 'name',
  pattern: string | undefined,
): Promise<string[] | undefined> {
  if (pattern === undefined) return undefined;
  const [start = ''] = pattern.split('*');
  const key = facet === 'name' ? nameKeyOf(start) : start;
  if (!isPattern(pattern)) return [byId(facet, key)];
  if (!key) return undefined;
  const [prefix, ranges] = [`${facet}/${key}`, [] as string[]];
  // Each read finds one value, and the next read starts after all the entries of that value.
  let after: string | undefined;
  for (let reads = 0; reads <= MAX_RANGES; reads++) {
    const { items, next } = await ports.store.list(LISTING_INDEX, { prefix, after, limit: 1 });
    if (!items[0]) return next ? undefined : ranges;
    const value = items[0].id.split('/')[1] ?? '';
    if (facet === 'name' || matchesGlob(pattern, value)) ranges.push(byId(facet, value));
    after = `${byId(facet, value)}~`;
  }
  return undefined;
}

async function rangesOfName(ports: CorePorts, { name }: Filter): Promise<string[] | undefined> {
  const ranges = name && (await hasLookups(ports)) ? await rangesLike(ports, 'name', name) : undefined;
  return ranges && [...ranges, byId('name', MANY_NAMES)];
}

async function rangesOfLabel(ports: CorePorts, { label }: Filter): Promise<string[] | undefined> {
  if (!label) return undefined;
  const { items, next } = await clusters.page(ports, { limit: MAX_CLUSTERS_READ });
  const labelled = items.filter((cluster) => matchesCluster({ clusterLabels: label }, cluster));
  return next || labelled.length > MAX_RANGES ? undefined : labelled.map(({ name }) => byId('cluster', name));
}

async function rangesOfTeams(
  ports: CorePorts,
  { viewer, state }: Filter,
  by: typeof byId,
): Promise<string[] | undefined> {
  const coverage = await coverageFor(ports, viewer);
  if (typeof coverage === 'string') return undefined;
  const ofAudience = (key: string): string[] =>
    state?.map((each) => by('team-state', `${key}/${each}`)) ?? [by('team', key)];
  return [...coverage.audiences.flatMap(ofAudience), ...coverage.relabelled.map((name) => by('cluster', name))];
}

/** A team reads no range that is mostly about others, because paging through that would tell how much is in it. */
async function rangesForTeam(ports: CorePorts, filter: Filter, { teams }: Viewer): Promise<string[] | undefined> {
  const { namespace } = filter;
  if (!namespace || isPattern(namespace)) return rangesOfTeams(ports, filter, byId);
  return teams.some((team) => matchesAny(team.namespaces, namespace)) ? [byId('namespace', namespace)] : [];
}

async function rangesForFleet(ports: CorePorts, filter: Filter): Promise<string[] | undefined> {
  const { cluster, namespace, repair, code, state } = filter;
  const narrow =
    (await rangesOfName(ports, filter)) ??
    (await rangesLike(ports, 'namespace', namespace)) ??
    (await rangesLike(ports, 'cluster', cluster)) ??
    (await rangesOfLabel(ports, filter));
  if (narrow) return narrow;
  if (code && (await hasLookups(ports))) return [byId('code', code)];
  return repair && (!state || isAlertName(repair)) ? [byId('repair', repair)] : undefined;
}

/** An ordinary word can have the form of a fingerprint, so it counts as one only if the viewer sees a record that has it. */
export async function fingerprintSearchedFor(
  ports: CorePorts,
  { q = '', viewer }: Filter,
): Promise<string | undefined> {
  const [id] = wordsIn(q).filter((word) => /^[a-z0-9]{12}(?:-[a-z0-9]{8})?$/.test(word));
  if (!id) return undefined;
  const { items } = await filteredPage(visibleIn(ports, viewer, recordsUnder(ports, id)), { limit: 1 }, () => true);
  return items[0]?.fingerprint;
}

/** The narrowest source in order of id. A cursor is an id, whatever the range. */
export async function sourceById(ports: CorePorts, filter: Filter): Promise<Source<Incident>> {
  const { viewer, state } = filter;
  const cluster = filter.cluster && !isPattern(filter.cluster) ? filter.cluster : undefined;
  const fingerprint = filter.fingerprint ?? (await fingerprintSearchedFor(ports, filter));
  if (fingerprint) return recordsUnder(ports, cluster ? idIn(cluster, fingerprint) : fingerprint);
  if (!(await isIndexed(ports))) return recordsUnder(ports);
  if (cluster) return indexedUnder(ports, [byId('cluster', cluster)]);
  const isTeam = viewer && !seesEverything(viewer);
  const narrow = await (isTeam ? rangesForTeam(ports, filter, viewer) : rangesForFleet(ports, filter));
  const ranges = narrow ?? state?.map((each) => byId('state', each));
  return ranges ? indexedUnder(ports, ranges) : recordsUnder(ports);
}

/** The narrowest source that has the newest first. */
export async function sourceByTime(ports: CorePorts, filter: Filter): Promise<Source<Incident>> {
  const { cluster, fingerprint, state } = filter;
  if (!(await isIndexed(ports)))
    throw new Problem(
      503,
      'Incidents cannot be listed by time until the stored ones have been indexed. Try again in a few minutes.',
    );
  if (cluster && !isPattern(cluster)) return indexedUnder(ports, [byTime('cluster', cluster)]);
  if (fingerprint) return indexedUnder(ports, [byTime('fingerprint', fingerprint)]);
  const own = await rangesOfTeams(ports, filter, byTime);
  return indexedUnder(ports, own ?? state?.map((each) => byTime('state', each)) ?? [byTime()]);
}
