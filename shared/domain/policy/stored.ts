import { some } from '../../util/text';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import type { Policy } from './schema';
import type { ReadPolicy } from './tolerant';
import { readTolerantly } from './tolerant';

export interface AppliedPolicy {
  policy: Policy;
  by: string;
  at: number;
  /** Its version, from 1. */
  number?: number;
}

export const policies = collection<AppliedPolicy>('policy');
export const CURRENT = 'current';

const readStored = async (ports: CorePorts): Promise<ReadPolicy> =>
  readTolerantly((await policies.get(ports, CURRENT))?.policy);

/** Parsed again on the way out, so that a stored policy gains the defaults of keys that are added later. */
export const currentPolicy = async (ports: CorePorts): Promise<Policy> => (await readStored(ports)).policy;

/** Says so if a newer version has put anything in the policy that this one passes over. */
export async function warningsOnVersion(ports: CorePorts): Promise<string[]> {
  const { passedOver } = await readStored(ports);
  if (passedOver.length === 0) return [];
  return [
    `The stored policy is from a newer fleetmend, and this one cannot read ${some(passedOver)}. "fleetmend policy show" gives what is in force.`,
  ];
}
