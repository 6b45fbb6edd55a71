import { namespacesIn } from '../../util/words';
import type { CorePorts, Row } from '../ports';
import { findIncident } from '../queries/incidents';
import { TooNew } from '../store/definition';
import { type AuditEntry, audit, auditTrail, faultOf } from '../timeline/audit';
import { describeReason } from '../timeline/reasons';
import type { Channel } from './channel';

/** Decisions and writes. */
export const auditChannel: Channel = {
  async post(ports, incident, changes) {
    const { id, cluster } = incident;
    for (const { action, at, by = 'policy', planHash, reason, sequence } of changes) {
      // Teams read these entries. The pause has an entry of its own, with its reason.
      const detail = describeReason(reason.code === 'approved-while-paused' ? { ...reason, why: undefined } : reason);
      const told = { detail, namespaces: namespacesIn(reason.words), reason: reason.comment };
      const entry = action && { action, by, cluster, incident: id, fault: faultOf(incident), planHash, ...told };
      if (entry) await audit(ports, entry, { at, key: `${id}-${String(sequence).padStart(6, '0')}` });
    }
  },
};

/** Names the fault in an entry that an earlier release stored, if its incident is still kept. */
export async function nameFaultInAudit(ports: CorePorts, { id, value }: Row): Promise<void> {
  const entry = (value as { record: AuditEntry }).record;
  if (!entry.incident || entry.fault) return;
  try {
    const incident = await findIncident(ports, entry.incident);
    if (incident) await auditTrail.amend(ports, id, () => ({ fault: faultOf(incident) }));
  } catch (error) {
    if (!(error instanceof TooNew)) throw error;
  }
}
