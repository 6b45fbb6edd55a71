import { naming, textOf } from '../../util/words';
import { incidents } from '../incident/stored';
import { withMentions } from '../migrations/timeline';
import type { CorePorts } from '../ports';
import type { Source } from '../store/pages';
import type { AuditEntry } from '../timeline/audit';
import { accessTo, type Viewer } from './visibility';

/** The audit trail as a team reads it: the entries of its own incidents, for as long as those are kept. */
export const ownEntries =
  (ports: CorePorts, viewer: Viewer, source: Source<AuditEntry>): Source<AuditEntry> =>
  async (after, limit) => {
    const { items, next } = await source(after, limit);
    const ids = items.flatMap(({ record }) => record?.incident ?? []);
    const loaded = await incidents.getMany(ports, ids);
    const found = [...loaded.values()].flatMap(({ record }) => record ?? []);
    const access = await accessTo(ports, viewer, found);
    const own = items.flatMap(({ cursor, record: entry }) => {
      const incident = loaded.get(entry?.incident ?? '')?.record;
      if (!entry || !incident || access.verdict(incident, 'read') !== 'allowed') return [];
      const { detail = '', namespaces } = entry;
      const words = namespaces ? naming(namespaces, detail) : withMentions(detail, incident.mentions);
      return { cursor, record: { ...entry, detail: entry.detail && textOf(access.readable(incident, words)) } };
    });
    return { items: own, next };
  };
