import { collect } from '../../engine/kube';
import { FLEET } from '../alerts/alert';
import { pauses } from '../fleet/pauses';
import type { Incident } from '../incident/incident';
import { statusOf } from '../incident/status';
import type { CorePorts } from '../ports';
import type { Buckets } from '../store/counters';
import { bucketOfStatus } from '../timeline/listing';
import type { State } from '../timeline/timeline';
import { type Filter, isAmong } from './filter';
import { incidentPage } from './incidents';
import { STARTS_BY_ITSELF } from './next';

// The counters follow the records, and a record learns of a pause only when its repair would start. So counts are
// corrected as they are read, to agree with what each incident's own page says.

/** Beyond these, an incident is counted as paused only once its repair would have started. */
const MOST_CLUSTERS = 20;
const MOST_INCIDENTS = 1000;

const WAITING_STATES: State[] = ['open', 'awaiting-approval'];

/** The incidents whose repair would start by itself, but for a pause. While the fleet is paused, that is all of them. */
export type Held = Incident[] | 'all';

export async function heldByPause(ports: CorePorts, filter: Filter): Promise<Held> {
  const paused = (await collect(pauses.all(ports))).map(({ cluster }) => cluster);
  if (paused.includes(FLEET)) return 'all';
  const clusters = paused.filter((name) => isAmong(filter.cluster, [name])).slice(0, MOST_CLUSTERS);
  const range = { limit: Math.floor(MOST_INCIDENTS / clusters.length) };
  const pages = await Promise.all(
    clusters.map((cluster) => incidentPage(ports, { ...filter, cluster, state: WAITING_STATES }, range)),
  );
  return pages.flatMap(({ items }) => items).filter((incident) => STARTS_BY_ITSELF.includes(statusOf(incident)));
}

/** The buckets of a counter, with the held incidents moved to "paused". Give a fingerprint for a group's counter. */
export function withHeldAsPaused(counted: Buckets, held: Held, fingerprint?: string): Buckets {
  const buckets = { ...counted };
  function move(state: State, from: string, count: number): void {
    const to = bucketOfStatus(state, 'paused');
    buckets[from] = (buckets[from] ?? 0) - count;
    buckets[to] = (buckets[to] ?? 0) + count;
  }
  if (held === 'all') {
    for (const state of WAITING_STATES)
      for (const from of STARTS_BY_ITSELF.map((status) => bucketOfStatus(state, status)))
        move(state, from, counted[from] ?? 0);
    return buckets;
  }
  for (const incident of held)
    if (incident.statusBucket && (!fingerprint || fingerprint === incident.fingerprint))
      move(incident.state, incident.statusBucket, 1);
  return buckets;
}
