import { pauseLookup } from '../fleet/pauses';
import { type Incident, newIncident } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { CorePorts } from '../ports';
import { STATES, type State } from '../timeline/timeline';
import { hasWords } from './search';
import { accessTo, type Viewer, visibleAmong } from './visibility';

interface Group extends Pick<Incident, 'fingerprint' | 'repair' | 'target' | 'scope'> {
  states: Partial<Record<State, number>>;
  parts: { id?: string }[];
}

/** Stands in for a group whose counter names no incident that can be read. It has only what the group itself says. */
function standInFor({ fingerprint, repair, target, scope, states }: Group): Incident {
  const state = STATES.find((each) => states[each]) ?? 'open';
  return { ...newIncident('', { repair, target, scope }, '', 0), id: fingerprint, state };
}

/**
 * The groups whose row has all the words. A row takes its headline from one of the few incidents that the group's counter
 * names, so only those are read, however many clusters have the fault.
 */
export async function groupsWithWords<G extends Group>(
  ports: CorePorts,
  groups: G[],
  search: string,
  viewer: Viewer = { scopes: ['read'], teams: [] },
): Promise<G[]> {
  const idsOf = ({ parts }: Group): string[] => parts.flatMap(({ id }) => id ?? []);
  const loaded = await incidents.getMany(ports, groups.flatMap(idsOf));
  const visible = await visibleAmong(
    ports,
    viewer,
    [...loaded.values()].flatMap(({ record }) => record ?? []),
  );
  const access = await accessTo(ports, viewer, visible);
  const shown = new Map(visible.map((incident) => [incident.id, access.shown(incident)]));
  const pauseOf = await pauseLookup(ports);
  const matches = (incident: Incident): boolean => hasWords(search, incident, pauseOf(incident.cluster));
  return groups.filter((group) => {
    const samples = idsOf(group).flatMap((id) => shown.get(id) ?? []);
    return (samples.length > 0 ? samples : [standInFor(group)]).some(matches);
  });
}
