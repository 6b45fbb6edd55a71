import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { type Policy, policySchema } from './schema';

export interface AppliedPolicy {
  policy: Policy;
  by: string;
  at: number;
}

export const policies = collection<AppliedPolicy>('policy');
export const CURRENT = 'current';

/** Parsed again on the way out, so that a stored policy gains the defaults of keys that are added later. */
export async function currentPolicy(ports: CorePorts): Promise<Policy> {
  return policySchema.parse((await policies.get(ports, CURRENT))?.policy ?? {});
}
