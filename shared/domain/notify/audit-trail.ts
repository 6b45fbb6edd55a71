import { audit } from '../timeline/audit';
import type { Channel } from './channel';

/** Decisions and writes. */
export const auditChannel: Channel = {
  async post(ports, { id, cluster }, changes) {
    for (const { action, at, by = 'policy', planHash, reason, comment, sequence } of changes) {
      const entry = action && { action, by, cluster, incident: id, planHash, detail: reason, reason: comment };
      if (entry) await audit(ports, entry, { at, key: `${id}-${String(sequence).padStart(6, '0')}` });
    }
  },
};
