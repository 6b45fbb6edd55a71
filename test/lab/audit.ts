import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startControlPlane } from './control-plane';
import { ROOT, scratchFolder } from './processes';

/** A control plane that writes an audit log, by the policy that the manual gives. */
export async function auditedControlPlane(flags = [], more = {}) {
  const auditLog = join(scratchFolder(), 'audit.log');
  const plane = await startControlPlane({
    ...more,
    flags: [
      `--audit-policy-file=${join(ROOT, 'examples/audit-policy.yaml')}`,
      `--audit-log-path=${auditLog}`,
      ...flags,
    ],
  });
  return Object.assign(plane, { auditLog, auditLines: () => readFileSync(auditLog, 'utf8').split('\n') });
}
