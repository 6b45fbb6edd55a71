import * as z from 'zod';
import { randomId } from '../../util/text';
import { DAY, iso } from '../../util/time';
import type { CorePorts } from '../ports';
import { collection } from './collection';

export const AUDIT_RETENTION = 400 * DAY;

export const auditEntrySchema = z.object({
  id: z.string().describe('Begins with the time, so entries sort by it'),
  at: z.iso.datetime(),
  action: z.string(),
  by: z.string().describe("A token's name, slack:<member id>, or policy"),
  cluster: z.string().optional(),
  incident: z.string().optional(),
  planHash: z.string().optional(),
  detail: z.string().optional(),
});

export type AuditEntry = z.infer<typeof auditEntrySchema>;

export const auditTrail = collection<AuditEntry>('audit', { expiresAt: ({ at }) => Date.parse(at) + AUDIT_RETENTION });

/** With the same time and `key`, a repeat is kept once. */
export async function audit(
  ports: CorePorts,
  entry: Omit<AuditEntry, 'id' | 'at'>,
  { at, key }: { at: number; key: string } = { at: ports.now(), key: randomId() },
): Promise<void> {
  const id = `${iso(at)}-${key}`;
  await auditTrail.create(ports, id, { id, at: iso(at), ...entry });
}
