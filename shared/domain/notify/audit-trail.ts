import { namespacesIn } from '../../util/words';
import { audit } from '../timeline/audit';
import { describeReason } from '../timeline/reasons';
import type { Channel } from './channel';

/** Decisions and writes. */
export const auditChannel: Channel = {
  async post(ports, { id, cluster }, changes) {
    for (const { action, at, by = 'policy', planHash, reason, sequence } of changes) {
      // Teams read these entries. The pause has an entry of its own, with its reason.
      const detail = describeReason(reason.code === 'approved-while-paused' ? { ...reason, why: undefined } : reason);
      const told = { detail, namespaces: namespacesIn(reason.words), reason: reason.comment };
      const entry = action && { action, by, cluster, incident: id, planHash, ...told };
      if (entry) await audit(ports, entry, { at, key: `${id}-${String(sequence).padStart(6, '0')}` });
    }
  },
};
