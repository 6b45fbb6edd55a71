import { failingSources, type Health } from '../fleet/health';
import type { Incident } from '../incident/incident';

/** Whether the forwarder has gone silent, or cannot read a source that the incident's reports came from. */
export function isUnwatched(health: Health | undefined, { evidence }: Incident, now: number): boolean {
  const { alerts, heardAt, silentAt = 0, sources } = health ?? {};
  // The forwarder of "fleetmend run" never counts as silent, because it stops only with the back end.
  if (alerts && heardAt !== undefined && silentAt <= now) return true;
  // Each source's name begins with its kind, as "log streams" and "status of ..." do.
  const blind = failingSources(sources).map(({ name }) => name.split(' ')[0] ?? name);
  return evidence.some(({ origin }) => blind.some((kind) => origin.source.startsWith(kind)));
}
