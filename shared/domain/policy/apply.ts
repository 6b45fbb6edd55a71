import { canonical, digest } from '../../util/text';
import type { CorePorts } from '../ports';
import { audit } from '../store/audit';
import { requestRecheck } from '../store/recheck-requests';
import type { Policy } from './schema';
import { CURRENT, currentPolicy, policies } from './stored';

export async function applyPolicy(ports: CorePorts, policy: Policy, by: string): Promise<Policy> {
  if (canonical(policy) === canonical(await currentPolicy(ports))) return policy;
  await policies.update(ports, CURRENT, () => ({ policy, by, at: ports.now() }));
  await audit(ports, {
    action: 'apply-policy',
    by,
    detail: `Policy ${digest(policy, 12)}: ${canonical(policy).slice(0, 20_000)}`,
  });
  await requestRecheck(ports);
  return policy;
}
