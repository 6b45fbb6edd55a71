import type { Description } from '../../engine/repairs/repair';
import { canonical } from '../../util/text';
import { HOUR } from '../../util/time';
import { incidentId, incidents, isClosed, newIncident, type Subject } from '../incidents/incident';
import { transition } from '../incidents/transition';
import type { CorePorts } from '../ports';

/** Incidents about fleetmend's own sight and reach. They have no repair, and are listed and announced like any other. */
export const ALERT_NAMES = [
  'unreachable-cluster',
  'silent-cluster',
  'blind-source',
  'dropped-findings',
  'flood',
  'budget',
  'credentials',
  'slack',
] as const;
export type AlertName = (typeof ALERT_NAMES)[number];

export interface Alert {
  name: AlertName;
  /** `*` for the whole fleet. */
  cluster: string;
  variant?: string;
}

const subjectOf = ({ name, cluster, variant }: Alert): Subject => ({
  repair: name,
  target: { kind: 'Cluster', name: cluster },
  variant,
});

/** Raising an alert that stands already tells nobody again. With `lasts`, it clears by itself. */
export async function raise(ports: CorePorts, alert: Alert, description: Description, lasts?: number): Promise<void> {
  const subject = subjectOf(alert);
  await incidents.update(ports, incidentId(alert.cluster, subject), (current) => {
    const now = ports.now();
    const until = lasts && now + lasts;
    const stands = current && !isClosed(current) && canonical(current.description) === canonical(description);
    if (stands && (!lasts || (current.recheckAt ?? 0) > now + lasts / 2)) return current;
    return transition(
      current ?? newIncident(alert.cluster, subject, description.summary, now),
      { type: 'raised', description, until },
      now,
    );
  });
}

export async function clear(ports: CorePorts, alert: Alert, reason: string): Promise<void> {
  const id = incidentId(alert.cluster, subjectOf(alert));
  await incidents.update(
    ports,
    id,
    (current) => current && transition(current, { type: 'cleared', reason }, ports.now()),
  );
}

export function raiseFlood(ports: CorePorts, cluster: string, namespace: string | undefined): Promise<void> {
  const description = {
    summary: `${namespace ? `The namespace ${namespace}` : 'The cluster'} reports more distinct faults than its hourly limit.`,
    advice:
      'The rest wait their turn, and other namespaces are not affected. Look for one pod that fails in many ways.',
  };
  return raise(ports, { name: 'flood', cluster, variant: namespace }, description, HOUR);
}
