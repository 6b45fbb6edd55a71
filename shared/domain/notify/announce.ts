import { iso } from '../../util/time';
import { type Change, type Incident, incidents } from '../incidents/incident';
import type { CorePorts, StateChanged } from '../ports';
import { audit } from '../store/audit';
import { tellSlack } from './slack/threads';

function eventOf(incident: Incident, { sequence, at, from, to, reason, by, planHash }: Change): StateChanged {
  const { id, cluster, fingerprint, repair, target, description } = incident;
  return {
    version: 1,
    incident: id,
    sequence,
    at: iso(at),
    cluster,
    fingerprint,
    repair,
    target,
    from,
    to,
    reason,
    summary: description.summary,
    by,
    planHash,
  };
}

/** Hands an incident's new history to the audit trail, Slack and the bus. Each may get an entry twice, never not at all. */
export async function announce(ports: CorePorts, id: string): Promise<void> {
  const incident = await incidents.get(ports, id);
  const changes = incident?.history.filter(({ sequence }) => sequence > incident.announced) ?? [];
  const last = changes.at(-1);
  if (!incident || !last) return;

  for (const { action, at, by = 'policy', planHash, reason, sequence } of changes) {
    const entry = action && { action, by, cluster: incident.cluster, incident: id, planHash, detail: reason };
    if (entry) await audit(ports, entry, { at, key: `${id}-${String(sequence).padStart(6, '0')}` });
  }

  const noteworthy = changes.filter(({ notifyLevel }) => notifyLevel !== 'silent');
  if (noteworthy.length > 0) await tellSlack(ports, incident, noteworthy);

  await ports.bus.publish(changes.filter(({ from, to }) => from !== to).map((change) => eventOf(incident, change)));
  await incidents.update(ports, id, (current) =>
    current && current.announced < last.sequence ? { ...current, announced: last.sequence } : current,
  );
}
