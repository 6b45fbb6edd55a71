import { namespacesOf } from '../../engine/inspect/inspect';
import { collect } from '../../engine/kube';
import { seesEverything } from '../access/authorize';
import { type Alert, alerts, changeAlert, isAlertName, listingOf } from '../alerts/alert';
import { Problem } from '../errors';
import { type Incident, isListed, newIncident } from '../incident/incident';
import { incidents } from '../incident/stored';
import { matchesAny } from '../policy/match';
import type { CorePorts, Page, Range } from '../ports';
import { isIndexed } from '../store/backfills';
import type { Loaded } from '../store/collection';
import { everyItem } from '../store/every-item';
import { filteredPage, inOrderOfId, inOrderOfIndex, merged, type Source } from '../store/pages';
import { byId, byTime, idIn, LISTING_INDEX, timeCursorOf } from '../timeline/listing';
import { STATES, type State, type Timeline, timelineOf } from '../timeline/timeline';
import { coverageFor } from './audiences';
import { type Viewer, visibleIn } from './visibility';

export interface Filter {
  cluster?: string;
  namespace?: string;
  repair?: string;
  fingerprint?: string;
  state?: State[];
  /** Also those that policy ignores. */
  ignored?: boolean;
  /** Only those first seen at this time or later. */
  since?: number;
  /** Only those that this caller may see. */
  viewer?: Viewer;
}

/** An alert as the API, the command line and the channels show it. */
function asIncident(alert: Alert): Incident {
  const { cluster, repair, target, ...listing } = listingOf(alert);
  const { variant, description, count, lastSeen, firstSeen } = alert;
  const blank = newIncident(cluster, { repair, target, variant }, '', firstSeen);
  return {
    ...blank,
    ...listing,
    ...timelineOf(alert),
    description,
    count,
    lastSeen,
    hold: { ...blank.hold, snooze: alert.snooze },
  };
}

/** An incident, or an alert shown as one. */
export async function findIncident(ports: CorePorts, id: string): Promise<Incident | undefined> {
  const incident = await incidents.get(ports, id);
  if (incident && !isAlertName(incident.repair)) return incident;
  const alert = await alerts.get(ports, id);
  return alert ? asIncident(alert) : incident;
}

/** Changes the timeline of what `findIncident` found. `change` returns nothing to leave it as it is. */
export async function changeTimeline(
  ports: CorePorts,
  { id, repair }: Incident,
  change: (current: Incident) => Partial<Timeline> | undefined,
): Promise<void> {
  const changed = <T extends Timeline>(record: T, shown: Incident): T => {
    const changes = change(shown);
    return changes ? { ...record, ...changes } : record;
  };
  if (isAlertName(repair)) await changeAlert(ports, id, (current) => current && changed(current, asIncident(current)));
  else await incidents.update(ports, id, (current) => current && changed(current, current));
}

async function readEither(ports: CorePorts, collection: string, ids: string[]): Promise<Map<string, Loaded<Incident>>> {
  if (collection !== alerts.name) return collection === incidents.name ? incidents.getMany(ports, ids) : new Map();
  const found = await alerts.getMany(ports, ids);
  return new Map([...found].map(([id, { record }]) => [id, { record: record && asIncident(record) }]));
}

function records(ports: CorePorts, prefix?: string): Source<Incident> {
  const ofAlerts: Source<Incident> = async (after, limit) => {
    const { items, next } = await alerts.page(ports, { prefix, after, limit });
    return { items: items.map(asIncident).map((record) => ({ cursor: record.id, record })), next };
  };
  return merged([ofAlerts, inOrderOfId(ports, incidents, ({ id }) => id, prefix)]);
}

/** Reads the narrowest range that holds all that a filter wants. In order of id, a cursor is an id whatever the range. */
async function sourceFor(ports: CorePorts, filter: Filter, order: Order): Promise<Source<Incident>> {
  const { cluster, namespace, repair, fingerprint, state } = filter;
  const indexed = (...prefixes: string[]): Source<Incident> =>
    merged(
      prefixes.map((prefix) => inOrderOfIndex(ports, LISTING_INDEX, prefix, (...what) => readEither(ports, ...what))),
    );
  async function ofTeams(by: typeof byId): Promise<Source<Incident> | undefined> {
    const coverage = await coverageFor(ports, filter.viewer);
    if (typeof coverage === 'string') return undefined;
    const ofAudience = (key: string) => state?.map((each) => by('team-state', `${key}/${each}`)) ?? by('team', key);
    const relabelled = coverage.relabelled.map((name) => by('cluster', name));
    return indexed(...coverage.audiences.flatMap(ofAudience), ...relabelled);
  }
  if (order === 'newest') {
    if (!(await isIndexed(ports)))
      throw new Problem(
        503,
        'Incidents cannot be listed by time until the stored ones have been indexed. Try again in a few minutes.',
      );
    if (cluster) return indexed(byTime('cluster', cluster));
    if (fingerprint) return indexed(byTime('fingerprint', fingerprint));
    return (await ofTeams(byTime)) ?? indexed(...(state?.map((each) => byTime('state', each)) ?? [byTime()]));
  }
  if (fingerprint) return records(ports, cluster ? idIn(cluster, fingerprint) : fingerprint);
  if (!(await isIndexed(ports))) return records(ports);
  if (cluster) return indexed(byId('cluster', cluster));
  // Paging through another's namespace would tell how much is in it.
  const { viewer } = filter;
  const isAnothers =
    namespace &&
    viewer &&
    !seesEverything(viewer) &&
    !viewer.teams.some((team) => matchesAny(team.namespaces, namespace));
  if (namespace) return isAnothers ? indexed() : indexed(byId('namespace', namespace));
  const own = await ofTeams(byId);
  if (own) return own;
  if (repair && (!state || isAlertName(repair))) return indexed(byId('repair', repair));
  return state ? indexed(...state.map((each) => byId('state', each))) : records(ports);
}

export const ORDERS = ['id', 'newest'] as const;
type Order = (typeof ORDERS)[number];

const isWanted = (filter: Filter, incident: Incident): boolean =>
  (['cluster', 'repair', 'fingerprint'] as const).every(
    (field) => incident[field] === (filter[field] ?? incident[field]),
  ) &&
  (!filter.namespace || namespacesOf(incident).includes(filter.namespace)) &&
  (filter.state ?? STATES).includes(incident.state) &&
  incident.firstSeen >= (filter.since ?? 0) &&
  (filter.ignored || !incident.ignored) &&
  isListed(incident);

/** One page of incidents and alerts. */
export async function incidentPage(
  ports: CorePorts,
  filter: Filter,
  range: Range,
  order: Order = 'id',
): Promise<Page<Incident>> {
  if (range.after && range.after.includes('/') !== (order === 'newest'))
    throw new Problem(400, 'The "after" is not the "next" of a list in this order. Start again without it.');
  const source = visibleIn(ports, filter.viewer, await sourceFor(ports, filter, order));
  const { items, next } = await filteredPage(source, range, (each) => isWanted(filter, each));
  const isPastSince =
    order === 'newest' && filter.since && next && next >= timeCursorOf({ firstSeen: filter.since - 1, id: '' });
  return { items, next: isPastSince ? undefined : next };
}

/** All that a filter wants, and those that policy ignores too. */
export const allIncidents = (ports: CorePorts, filter: Filter): AsyncGenerator<Incident> =>
  everyItem((after) => incidentPage(ports, { ...filter, ignored: true }, { after, limit: 500 }));

/** One fault's incidents in every cluster, by the cluster's name. */
export async function groupOf(ports: CorePorts, fingerprint: string): Promise<Incident[]> {
  const members = await collect(allIncidents(ports, { fingerprint }));
  return members.sort((a, b) => a.cluster.localeCompare(b.cluster));
}
