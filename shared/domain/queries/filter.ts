import { namespacesOf } from '../../engine/inspect/inspect';
import { matchesGlob, matchesLabels } from '../../util/text';
import { teamsAskedFor } from '../credentials/owners';
import { clusterLookup } from '../fleet/clusters';
import { pauseLookup } from '../fleet/pauses';
import { type Incident, isListed } from '../incident/incident';
import type { CorePorts } from '../ports';
import type { Source } from '../store/pages';
import { objectNamesOf } from '../timeline/listing';
import { STATES, type State } from '../timeline/timeline';
import { hasWords } from './search';
import { accessTo, type Viewer, visibleIn } from './visibility';

/** In `cluster`, `namespace`, `name` and a label's value, `*` matches any run of characters. */
export interface Filter {
  cluster?: string;
  /** Labels that the cluster must have. */
  label?: Record<string, string>;
  namespace?: string;
  /** The name of the target, or of an affected workload. */
  name?: string;
  /** Only those that this team sees. */
  team?: string;
  repair?: string;
  code?: string;
  fingerprint?: string;
  state?: State[];
  /** Words that must all be on its row. */
  q?: string;
  /** Also those that policy ignores. */
  ignored?: boolean;
  /** Only those first seen at this time or later. */
  since?: number;
  /** Only those that this caller may see. */
  viewer?: Viewer;
}

/** The viewer whose incidents a filter asks for. It never sees more than the caller, who can name only their own teams. */
export async function narrowestViewer(ports: CorePorts, { viewer, team }: Filter): Promise<Viewer | undefined> {
  if (team === undefined) return viewer;
  const teams = await teamsAskedFor(ports, viewer ?? { scopes: ['read'], teams: [] }, team);
  return { scopes: [], teams: teams ?? [] };
}

/** Whether a pattern matches one of some values. With no pattern, anything does. */
export const isAmong = (pattern: string | undefined, values: string[]): boolean =>
  pattern === undefined || values.some((value) => matchesGlob(pattern, value));

/** The conditions that the record alone can answer. */
const hasWantedFields = (filter: Filter, incident: Incident): boolean =>
  isAmong(filter.cluster, [incident.cluster]) &&
  isAmong(filter.namespace, namespacesOf(incident)) &&
  isAmong(filter.name?.toLowerCase(), objectNamesOf(incident)) &&
  (!filter.repair || filter.repair === incident.repair) &&
  (!filter.code || filter.code === incident.description.code) &&
  (!filter.fingerprint || filter.fingerprint === incident.fingerprint) &&
  (filter.state ?? STATES).includes(incident.state) &&
  incident.firstSeen >= (filter.since ?? 0) &&
  (filter.ignored || !incident.ignored) &&
  isListed(incident);

async function withLabels(ports: CorePorts, { label }: Filter, all: Incident[]): Promise<Incident[]> {
  if (!label) return all;
  const clusterNamed = await clusterLookup(
    ports,
    all.map(({ cluster }) => cluster),
  );
  return all.filter(({ cluster }) => matchesLabels(label, clusterNamed(cluster).labels));
}

/** It searches each incident as the caller may read it, so that a match never gives away withheld text. */
async function withWords(ports: CorePorts, { q, viewer }: Filter, all: Incident[]): Promise<Incident[]> {
  if (!q) return all;
  const access = viewer && (await accessTo(ports, viewer, all));
  const pauseOf = await pauseLookup(ports);
  return all.filter((incident) => hasWords(q, access?.shown(incident) ?? incident, pauseOf(incident.cluster)));
}

/** A source with only what a filter wants, and what `owner` may see. */
export const wantedIn =
  (ports: CorePorts, filter: Filter, owner: Viewer | undefined, source: Source<Incident>): Source<Incident> =>
  async (after, limit) => {
    const { items, next } = await visibleIn(ports, owner, source)(after, limit);
    const candidates = items.flatMap(({ record }) => (record && hasWantedFields(filter, record) ? record : []));
    const wanted = new Set(await withWords(ports, filter, await withLabels(ports, filter, candidates)));
    return { items: items.filter(({ record }) => record && wanted.has(record)), next };
  };
