import type * as z from 'zod';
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

type Fields = Record<PropertyKey, unknown>;

const partAt = (policy: Fields, path: PropertyKey[]): Fields => path.reduce((part, key) => part[key] as Fields, policy);

/** Takes out one thing that this version does not know, so that no more is automatic than the policy allows. */
function passOver(policy: Fields, issue: z.core.$ZodIssue): void {
  const { path } = issue;
  const listDepth = path.findLastIndex((key) => typeof key === 'number');
  const isKey = issue.code === 'unrecognized_keys' && path[0] !== 'secretSources';
  const rule = path[0] === 'rules' && path.length > 1 ? partAt(policy, path.slice(0, 2)) : undefined;
  if (isKey) {
    for (const key of issue.keys) delete partAt(policy, path)[key];
    // Without one of its conditions, the rule matches more than it was meant to.
    if (rule?.action === 'auto') rule.action = 'approve';
  } else if (rule && path[2] === 'action') rule.action = 'observe';
  else if (listDepth > 0)
    (partAt(policy, path.slice(0, listDepth)) as unknown as unknown[]).splice(path[listDepth] as number, 1);
  else delete partAt(policy, path.slice(0, -1))[path.at(-1) ?? ''];
}

/**
 * Parsed again on the way out, so that a stored policy gains the defaults of keys that are added later, and loses what a
 * newer version has put in it.
 */
export async function currentPolicy(ports: CorePorts): Promise<Policy> {
  const stored: Fields = { ...(await policies.get(ports, CURRENT))?.policy };
  for (;;) {
    const { data, error } = policySchema.safeParse(stored);
    if (!error) return data;
    const before = JSON.stringify(stored);
    if (error.issues[0]) passOver(stored, error.issues[0]);
    if (JSON.stringify(stored) === before) throw error;
  }
}
