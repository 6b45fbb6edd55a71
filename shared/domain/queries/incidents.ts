import { collect } from '../../engine/kube';
import { alerts, changeAlert, isAlertName } from '../alerts/alert';
import { Problem } from '../errors';
import type { Incident } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { CorePorts, Page, Range } from '../ports';
import { everyItem } from '../store/every-item';
import { filteredPage } from '../store/pages';
import { timeCursorOf } from '../timeline/listing';
import type { Timeline } from '../timeline/timeline';
import { type Filter, narrowestViewer, wantedIn } from './filter';
import { sourceById, sourceByTime } from './ranges';
import { asIncident } from './records';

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

export const ORDERS = ['id', 'newest'] as const;
type Order = (typeof ORDERS)[number];

/** One page of incidents and alerts. It reads a bounded number, so a page may be short and still have a next. */
export async function incidentPage(
  ports: CorePorts,
  filter: Filter,
  range: Range,
  order: Order = 'id',
): Promise<Page<Incident>> {
  if (range.after && range.after.includes('/') !== (order === 'newest'))
    throw new Problem(400, 'The "after" is not the "next" of a list in this order. Start again without it.');
  const viewer = await narrowestViewer(ports, filter);
  const source = await (order === 'newest' ? sourceByTime : sourceById)(ports, { ...filter, viewer });
  const { items, next } = await filteredPage(wantedIn(ports, filter, viewer, source), range, () => true);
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
