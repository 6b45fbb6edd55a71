import { failingSources, healths } from '../fleet/health';
import type { Incident } from '../incident/incident';
import type { CorePorts } from '../ports';

/** Whether the forwarder has gone silent, or cannot read a source that the incident's reports came from. */
export async function isUnwatched(ports: CorePorts, { cluster, evidence }: Incident): Promise<boolean> {
  const { alerts, heardAt, silentAt = 0, sources } = (await healths.get(ports, cluster)) ?? {};
  // The forwarder of "fleetmend run" never counts as silent, because it stops only with the back end.
  if (alerts && heardAt !== undefined && silentAt <= ports.now()) return true;
  // Each source's name begins with its kind, as "log streams" and "status of ..." do.
  const blind = failingSources(sources).map(({ name }) => name.split(' ')[0] ?? name);
  return evidence.some(({ origin }) => blind.some((kind) => origin.source.startsWith(kind)));
}
