import { collect } from '../../engine/kube';
import { counted, some } from '../../util/text';
import { isWaiting } from '../incident/incident';
import type { CorePorts } from '../ports';
import { allIncidents } from '../queries/incidents';
import { viewOf } from '../queries/view';
import type { IncidentView } from '../queries/view-schema';

export type Change = 'observe' | 'remove';

/** What a person should know before a cluster with these incidents is set to observe, or removed. */
export function warningsBefore(change: Change, cluster: string, all: IncidentView[]): string[] {
  const until = change === 'observe' ? `until ${cluster} is enforced again` : `unless ${cluster} is registered again`;
  const warning = (applies: (incident: IncidentView) => boolean, what: string): string[] => {
    const ids = all.filter(applies).map(({ id }) => id);
    return ids.length > 0 ? [`${what} That concerns ${counted(ids.length, 'incident')}: ${some(ids)}.`] : [];
  };
  const isUnrepaired = (incident: IncidentView): boolean => isWaiting(incident) && incident.evidence.length > 0;
  return [
    ...warning(({ inPlace }) => inPlace.length > 0, `Repairs that are in place stay, and undo is refused ${until}.`),
    ...warning(({ state }) => state === 'repairing', `Runs that are under way are not finished ${until}.`),
    ...(change === 'remove'
      ? warning(isUnrepaired, 'Faults that are not repaired stay so, and are no longer checked.')
      : warning(({ approval }) => approval !== undefined, 'Approvals that have not been acted on are dropped.')),
  ];
}

export async function consequencesOf(ports: CorePorts, change: Change, cluster: string): Promise<string[]> {
  const own = await collect(allIncidents(ports, { cluster }));
  return warningsBefore(
    change,
    cluster,
    own.map((incident) => viewOf(incident, { now: ports.now() })),
  );
}
