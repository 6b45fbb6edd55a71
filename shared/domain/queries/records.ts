import { type Alert, alerts, listingOf } from '../alerts/alert';
import { type Incident, newIncident } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { CorePorts } from '../ports';
import type { Loaded } from '../store/collection';
import { inOrderOfId, inOrderOfIndex, merged, type Source } from '../store/pages';
import { LISTING_INDEX } from '../timeline/listing';
import { timelineOf } from '../timeline/timeline';

/** An alert as the API, the command line and the channels show it. */
export function asIncident(alert: Alert): Incident {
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

async function readEither(ports: CorePorts, collection: string, ids: string[]): Promise<Map<string, Loaded<Incident>>> {
  if (collection !== alerts.name) return collection === incidents.name ? incidents.getMany(ports, ids) : new Map();
  const found = await alerts.getMany(ports, ids);
  return new Map([...found].map(([id, { record }]) => [id, { record: record && asIncident(record) }]));
}

/** The incidents and alerts whose ids begin with `prefix`, in order of id. */
export function recordsUnder(ports: CorePorts, prefix?: string): Source<Incident> {
  const ofAlerts: Source<Incident> = async (after, limit) => {
    const { items, next } = await alerts.page(ports, { prefix, after, limit });
    return { items: items.map(asIncident).map((record) => ({ cursor: record.id, record })), next };
  };
  return merged([ofAlerts, inOrderOfId(ports, incidents, ({ id }) => id, prefix)]);
}

/** The incidents and alerts in some ranges of the index, as one source. */
export const indexedUnder = (ports: CorePorts, prefixes: string[]): Source<Incident> =>
  merged(
    prefixes.map((prefix) => inOrderOfIndex(ports, LISTING_INDEX, prefix, (...what) => readEither(ports, ...what))),
  );
