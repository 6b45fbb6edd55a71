import { some } from '../../util/text';
import type { CorePorts, Store } from '../ports';
import { collection } from '../store/collection';
import type { Policy } from './schema';
import { type ReadPolicy, readTolerantly } from './tolerant';

export interface AppliedPolicy {
  policy: Policy;
  by: string;
  at: number;
  /** Its version, from 1. */
  number?: number;
}

export const policies = collection<AppliedPolicy>('policy');
export const CURRENT = 'current';

const lastParsed = new WeakMap<Store, { version?: string; read: ReadPolicy }>();

/** It is read before every write to a cluster, and parsed only when it has changed. */
async function readStored(ports: CorePorts): Promise<ReadPolicy> {
  const { record, row } = await policies.load(ports, CURRENT);
  const last = lastParsed.get(ports.store);
  if (last && last.version === row?.version) return last.read;
  const read = readTolerantly(record?.policy);
  lastParsed.set(ports.store, { version: row?.version, read });
  return read;
}

/** Parsed again on the way out, so that a stored policy gains the defaults of keys that are added later. */
export const currentPolicy = async (ports: CorePorts): Promise<Policy> => (await readStored(ports)).policy;

/** Says so if a newer version has put anything in the policy that this one passes over. */
export async function warningsOnVersion(ports: CorePorts): Promise<string[]> {
  const { passedOver } = await readStored(ports);
  if (passedOver.length === 0) return [];
  return [
    `The stored policy is from a newer fleetmend, and this one cannot read ${some(passedOver)}. So it only observes, and repairs nothing. Upgrade it, or apply a policy that it can read.`,
  ];
}
